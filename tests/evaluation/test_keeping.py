"""A batch that is saved, loaded, scored again and compared with another."""

import os
import shutil
from base64 import b64decode
from pathlib import Path

import pandas as pd
import pytest

import acp_magic as acp
from tests.support.histories import CHECK, FIX_NEG, FIX_SUB, begin, fix_signs, runs
from tests.workspaces.test_copies import sh

SAMPLE = Path(__file__).with_name("saved-batch-1.jsonl")


@pytest.fixture
def stranger():
    """A client that has none of the agents."""
    with acp.Client() as made:
        yield made


@pytest.fixture
def mined(client):
    begin()
    fix_signs()
    agents = runs(client, good=f"{FIX_SUB}; {FIX_NEG}; pwd", half=FIX_SUB)
    return client.batch(client.tasks_from_git(), agents)


def test_it_loads_whole_in_another_clone_and_is_scored_there(mined, stranger, folder, tmp_path):
    text = mined.save("jan.jsonl").read_text()
    assert str(tmp_path) not in text
    assert "acp-magic-copies" not in text
    sh(f"git clone -q . {tmp_path}/clone; git -C {tmp_path}/clone checkout -q HEAD~1")
    os.chdir(tmp_path / "clone")
    loaded = stranger.load(folder / "jan.jsonl")
    same = [name for name in mined.metrics if name != "text" and not name.endswith("_s")]
    assert loaded.metrics[same].to_dict("list") == mined.metrics[same].to_dict("list")
    assert loaded.summary().attrs == mined.summary().attrs
    assert loaded.replies[0].task["solution"] == mined.replies[0].task["solution"]
    again = loaded.rescore({"tests": f"{CHECK} -k 'not neg'", "quiet": lambda r: r.text == "Done."})
    assert again.metrics[["tests", "quiet"]].to_numpy().tolist() == [[1, 0], [1, 1]]
    assert loaded.metrics.score.tolist() == [1, 0.5]
    assert stranger.load(again.save("again.jsonl")).metrics.passed.tolist() == [False, True]
    assert again.replies[1].apply() == ["calc.py"]
    assert stranger.metrics().empty


def test_with_no_repository_only_the_text_can_be_scored(mined, stranger, tmp_path, folder):
    path = mined.save(tmp_path / "jan.jsonl")
    (tmp_path / "empty").mkdir()
    os.chdir(tmp_path / "empty")
    loaded = stranger.load(path)
    assert loaded.rescore(lambda r: r.text == "Done.").metrics.passed.tolist() == [False, True]
    for check in ("true", lambda reply: os.path.exists(reply.session.cwd)):
        table = loaded.rescore(check).metrics
        assert table.passed.isna().all()
        assert "pass cwd=" in table.error[0]
    assert loaded.rescore(CHECK, cwd=folder).metrics.score.tolist() == [1, 0.5]


def test_a_patch_is_not_scored_on_code_that_has_changed_since(client, folder):
    begin()
    result = client.batch(["Mend it"], runs(client, idle="true"), check="grep -q 'a - b' calc.py")
    (folder / "tests/test_new.py").touch()
    assert result.rescore("test -e tests/test_new.py").replies[0].passed is True
    sh(FIX_SUB)
    [reply] = result.rescore("grep -q 'a - b' calc.py").replies
    assert reply.passed is None
    assert "is not what the agent started from" in reply.outcome["error"]


def test_secrets_stay_out_and_the_variables_are_asked_for_again(client, fake, stranger):
    env = {"MY_TOKEN": "hunter2hunter2"}
    tasks = pd.DataFrame({"prompt": ["say(os.environ['MY_TOKEN'])"], "note": "hunter2hunter2"})
    result = client.batch(tasks, "fake", env=env, isolate=True)
    assert result.rescore('test -n "$MY_TOKEN"').replies[0].passed
    assert "hunter2" not in result.save("a.jsonl").read_text()
    with pytest.raises(acp.BadInput, match="MY_TOKEN"):
        stranger.load("a.jsonl").rescore("true")


def test_what_saving_has_changed_fails_no_answer(client, fake):
    tasks = pd.DataFrame({"prompt": ["say('ghp_' + 'a1' * 18)", "say('x')"], "pair": [(1,), (2,)]})
    result = client.batch(tasks, "fake")
    loaded = client.load(result.save("a.jsonl"))
    for check, again in (
        (lambda reply: "redacted" not in reply.text, [None, True]),
        (lambda reply: reply.task["pair"] in [(1,), (2,)], [None, None]),
    ):
        assert [reply.passed for reply in result.rescore(check).replies] == [True, True]
        assert [reply.passed for reply in loaded.rescore(check).replies] == again


def test_a_saved_batch_is_kept_from_agents_and_spares_other_files(client, folder):
    result = client.batch(["help"], "demo")
    for _ in range(2):
        result.save("jan.jsonl")
    assert "jan" not in client.ask("demo", "ls", isolate=True).text
    (folder / "answers.jsonl").write_text("my data")
    with pytest.raises(acp.BadInput, match="something else"):
        result.save("answers.jsonl")


@pytest.mark.parametrize(
    "change", [lambda t: t, lambda t: "\ufeff" + t.replace("\n", "\r\n\r\n"), str.strip]
)
def test_the_first_format_opens(client, folder, change):
    (folder / "old.jsonl").write_text(change(SAMPLE.read_text()), newline="")
    table = client.load("old.jsonl").metrics
    assert table[["task", "target", "size", "there", "judge"]].to_numpy().tolist() == [
        ["one", "demo:brief", 3, 1, 0.5],
        ["one", "long", 3, 1, 0.5],
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[:-40], "Line 3 of old.jsonl is damaged"),
        (lambda t: t.rpartition("\n{")[0], "has 1 lines of runs"),
        (lambda t: t.replace('"version": 1', '"version": 2'), "Upgrade"),
        (lambda t: t.replace('"events"', '"other"'), "damaged"),
        (lambda t: '{"version": 2, "key": "a"}', "not a batch"),
    ],
)
def test_a_damaged_file_names_its_fault(client, folder, change, message):
    shutil.copy(SAMPLE, "old.jsonl")
    (folder / "old.jsonl").write_text(change(SAMPLE.read_text()))
    with pytest.raises(acp.BadInput, match=message):
        client.load("old.jsonl")


def month(client, passing, prompts=range(10), **options):
    tasks = [f"say('{n}')" for n in prompts]
    return client.batch(tasks, "fake", check=lambda r: int(r.text) in passing, **options)


def test_against_pairs_the_tasks_and_lists_those_that_flipped(client, fake, stranger):
    old = stranger.load(month(client, {0, 1}).save("dec.jsonl"))
    change = month(client, {1, 2, 3, 11}, [11, *range(10)]).against(old)
    assert change.flipped[["task", "change"]].to_numpy().tolist() == [[1, -1], [3, 1], [4, 1]]
    assert change.verdict.startswith("fake is better, but not clearly: from 20% to 30%, over 10")
    assert "more tasks would settle it" in change.verdict
    assert "0 old and 1 new tasks" in repr(change)
    assert month(client, range(10)).against(old).summary.clear.tolist() == [True]
    assert "is level" in old.against(old).verdict
    assert "check differs" not in repr(change)
    assert "check differs for 10 tasks" in repr(old.rescore(lambda r: False).against(old))
    assert "clearly worse" in old.against(month(client, range(10))).verdict
    with pytest.raises(acp.BadInput, match="share no task"):
        month(client, {}, [20]).against(old)


def test_a_change_that_rests_on_missing_runs_is_not_clear(client, fake, monkeypatch):
    tasks = [f"fail('usage limit') if 'DOWN' in os.environ else say('{n}')" for n in range(8)]
    new = client.batch(tasks, "fake", check=lambda reply: True)
    old = client.batch(tasks, "fake", check=lambda reply: True, env={"DOWN": "1"})
    assert "clearly better" not in new.against(old).verdict


def test_the_display_and_the_export_lead_with_the_verdict_a_plot_and_a_grid(mined):
    for page in (mined._repr_mimebundle_()["text/html"], mined.export("a.html").read_text()):
        page = page.rpartition("<body")[2]
        marks = (
            "good leads, but not clearly",
            "data:image/svg+xml",
            ">0.50<",
            "return a - b",
            "FAILED",
        )
        places = [page.index(marks[0]), page.index(marks[1]), *map(page.rindex, marks[2:])]
        assert places[0] < places[1] < min(places[2:])
        image = b64decode(page.partition("base64,")[2].partition('"')[0]).decode()
        assert image.count("<circle") == 4


def test_a_large_batch_is_shown_in_part(client, fake):
    result = month(client, {0}, range(60))
    shown = result._repr_mimebundle_()
    assert shown["text/html"].count("acp-card ") == 50
    assert "50 of 60 tasks are shown" in shown["text/plain"]
