"""Task tables as people save them."""

from pathlib import Path

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.evaluation.tasks import Task, read_tasks

CLEAN = 'task,prompt,ref,size\nsum,"Add 1, 2\nand é",0123456,3\nNA,None,,4\n'
TASKS = [
    Task("sum", "Add 1, 2\nand é", ref="0123456", extra={"size": 3}),
    Task("NA", "None", extra={"size": 4}),
]


def read(folder, data):
    (folder / "tasks.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_tasks("tasks.csv", str(folder))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("task,prompt,ref", '"Task", PROMPT ,Ref'),
        "My tasks,,,\n,,,\n" + CLEAN + ",,,\n\n",
        CLEAN.replace("size", "size,,").replace("3\n", "3,,\n"),
        'sep=;\ntask;prompt;ref;size\nsum;"Add 1, 2\nand é";0123456;3\nNA;None;;4',
        'task\tprompt\tref\tsize\nsum\t"Add 1, 2\nand é"\t0123456\t3\nNA\tNone\t\t4',
    ],
)
def test_however_it_was_saved_the_tasks_are_the_same(folder, saved):
    assert read(folder, saved) == TASKS


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        ("prompt\nAdd 1, 2\n", "line 2: it has more cells"),
        ('prompt\nfine\n"never closed\nnext\n', "line 3: unexpected end"),
        ("task,question\na,b\n", "no `prompt` column. It begins 'task,question'"),
        ("prompt,Prompt\na,b\n", "two columns 'prompt'"),
        ("task,prompt\na,\n", "Task 'a': its prompt is empty"),
        ("prompt,cwd\na,missing\n", "`cwd` must be a folder"),
        ("prompt\n", "no prompts"),
        ("", "It is empty"),
    ],
)
def test_a_faulty_file_names_the_cause(folder, saved, cause):
    with pytest.raises(acp.BadInput, match=cause):
        read(folder, saved)


def test_a_path_or_a_bare_csv_name_is_a_file_and_a_sentence_is_a_prompt(folder):
    for name in ("missing.CSV", Path("my tasks.txt")):
        with pytest.raises(acp.BadInput, match="cannot be read: No such file"):
            read_tasks(name, ".")
    assert read_tasks("Describe sales.csv", ".") == [Task(0, "Describe sales.csv")]


def test_what_only_looks_like_a_number_is_kept_as_typed(folder):
    (folder / "t.csv").write_text("task,prompt,python,level\n1.1,a,3.10,1\n1.10,b,3.9,2.5\n")
    assert [(t.name, *t.extra.values()) for t in read_tasks("t.csv", ".")] == [
        ("1.1", "3.10", 1),
        ("1.10", "3.9", 2.5),
    ]


def test_a_task_without_a_name_is_called_by_its_row():
    frame = pd.DataFrame({"Task": ["a", None, " "], "prompt": ["x", "y", "z"]})
    assert [task.name for task in read_tasks(frame, ".")] == ["a", "row 2", "row 3"]


@pytest.mark.parametrize("isolate", [False, True])
def test_each_task_has_its_own_folder_and_attachments(client, fake, folder, isolate):
    for name in "ab":
        (folder / name).mkdir()
        (folder / name / "which").write_text(name)
        (folder / f"{name}.txt").write_text(name)
    look = "say(open('which').read()) #"
    (folder / "tasks.csv").write_text(f'prompt,cwd\n"{look}",a\n"{look}",b\n"{look}",a\n')
    result = client.batch("tasks.csv", "fake", workers=1, isolate=isolate)
    assert result.metrics.text.tolist() == ["a", "b", "a"]
    tasks = pd.DataFrame({"prompt": "Hello", "attach": ["a.txt, b.txt", None]})
    replies = client.batch(tasks, "demo", isolate=isolate).replies
    assert [[a.name for a in reply.attachments] for reply in replies] == [["a.txt", "b.txt"], []]
