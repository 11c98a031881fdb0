"""The file survives git, editors, crashes, full disks and other kernels."""

import subprocess
import sys
from pathlib import Path

import pytest

import acp_magic as acp
from acp_magic.recordings.file import RecordFile

SAMPLES = Path(__file__).parent


@pytest.fixture
def file(folder):
    path = folder / "answers.jsonl"
    for key in "ab":
        RecordFile(path).append({"key": key, "text": "é\u2028"})
    return path


def keys(path):
    records = RecordFile(path)
    records.refresh()
    return [line.head.key for line in records.lines]


def test_a_conversation_of_version_1_replays(client, folder):
    with client.recording(SAMPLES / "version-1.jsonl", "replay"):
        first = client.ask("demo", "write a.txt: hello", isolate=True, check="test -e a.txt")
        second = first.session.ask("What did I ask?")
    assert (first.passed, first.tool_calls[0].decided_by) == (True, "--isolate")
    assert second.text == "You asked:\n\n1. `write a.txt: hello`"
    first.apply()
    assert (folder / "a.txt").read_text() == "hello\n"


def test_a_stored_sub_agent_is_still_nested(ask, file):
    file.unlink()
    prompt = "tool('task'); tool('inner', _meta={'parentToolCallId': 'task'})"
    for mode in ("auto", "replay"):
        assert [call.parent for call in ask(prompt, mode).tool_calls] == [None, "task"]


@pytest.mark.parametrize(
    "mangle",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: b"\n" + data.replace(b"\n", b"\r"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b": 2,", b": 2.0,"),
    ],
    ids=["crlf", "cr", "bom", "blank lines", "mixed endings", "no last newline", "through pandas"],
)
def test_as_git_and_editors_leave_it(file, mangle):
    file.write_bytes(mangle(file.read_bytes()))
    RecordFile(file).append({"key": "c"})
    assert keys(file) == ["a", "b", "c"]


def test_a_write_cut_at_any_byte_loses_no_earlier_turn(file):
    whole = file.read_bytes()
    for size in range(whole.index(b"\n") + 1, len(whole) - 1):
        file.write_bytes(whole[:size])
        assert keys(file) == ["a"]
        RecordFile(file).append({"key": "c"})
        assert keys(file) == ["a", "c"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("<<<<<<< HEAD", "merge conflict"),
        ('{"version": 99}', "version 99.*Upgrade"),
        ('{"version": 1, "key": "c", oops', "not one whole JSON object"),
        pytest.param("[" * 100_000, "not one whole JSON object", id="nested without end"),
        ('{"name": "other data"}', "not a record"),
    ],
)
def test_a_faulty_line_is_named_and_the_file_is_left_alone(client, file, line, cause):
    damaged = file.read_text() + line + "\n"
    file.write_text(damaged)
    with pytest.raises(acp.BadInput, match=f"line 3: .*{cause}"):
        client.recording(file)
    assert file.read_text() == damaged


def test_a_full_disk_loses_neither_the_file_nor_the_answer(file):
    script = f"""
import resource, acp_magic as acp
resource.setrlimit(resource.RLIMIT_FSIZE, ({file.stat().st_size + 50},) * 2)
with acp.recording("answers.jsonl"):
    print(acp.ask("demo:brief", "ls").text)
"""
    before = file.read_bytes()
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert "answers.jsonl" in done.stdout
    assert "could not be recorded" in done.stderr
    assert file.read_bytes() == before


def test_kernels_share_a_file_while_one_prunes(file):
    script = """
import sys
from pathlib import Path
from acp_magic.recordings.file import RecordFile
file = RecordFile(Path("answers.jsonl"))
for n in range(60):
    file.append({"key": f"{sys.argv[1]}{n}", "text": "x" * 9000})
    if n % 20 == 0:
        file.keep_only(lambda: [line for line in file.lines if line.head.key not in "ab"])
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, who]) for who in "pqr"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(keys(file)) == 180


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"status": "ok"', '"status": "ok\\" onclick=\\"x"'),
        ('"event": "end"', '"event": "ready"'),
        ('"title": ', '"title": 7, "name": '),
        ('"title": ', '"revision": '),
        ('"recorded": ', '"recorded": [], "_": '),
    ],
)
def test_an_edited_turn_is_replayed_only_if_it_is_still_one(client, old, new, folder):
    text = (SAMPLES / "version-1.jsonl").read_text()
    assert old in text
    (folder / "edited.jsonl").write_text(text.replace(old, new))
    refusal = pytest.raises(acp.BadInput, match="line 1: its turn is damaged")
    with client.recording("edited.jsonl", "replay"), refusal:
        client.ask("demo", "write a.txt: hello", isolate=True, check="test -e a.txt")


# The sample of this cell was recorded by acp-magic 0.1.0 on Python 3.11.
CLASSES = """
import dataclasses, enum, typing, pydantic
class Level(enum.Enum):
    EASY = 1
class Limits(typing.NamedTuple):
    level: Level
class Answer(pydantic.BaseModel):
    text: str
@dataclasses.dataclass
class Judge:
    limits: Limits
    def grade(self, reply: acp.Reply) -> bool:
        return f"{self.limits.level!r}" not in Answer(text=reply.text).text
reply = acp.ask("demo:brief", "ls", isolate=True, check=Judge(Limits(Level.EASY)).grade)
print(reply.passed, reply.replayed)
"""


def test_a_check_that_was_recorded_on_python_3_11_replays(kernel):
    kernel.run(f"%acp_record '{SAMPLES / 'version-1-classes.jsonl'}' --mode replay")
    assert kernel.run(CLASSES).text == "True True\n"


@pytest.mark.parametrize(
    ("new", "cause"), [(b'"caf\xe9"', "not UTF-8"), (b"oops", "not one whole JSON object")]
)
def test_damage_inside_a_turn_is_named_when_that_is_wanted(ask, file, new, cause):
    file.unlink()
    ask("say('a')")
    file.write_bytes(file.read_bytes().replace(b'"a"', new))
    with pytest.raises(acp.BadInput, match=f"line 1: it is {cause}"):
        ask("say('a')")
