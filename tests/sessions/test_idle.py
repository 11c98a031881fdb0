"""However many calls there have been, few processes and copies are kept, and no call pays more."""

import os
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.helpers import eventually

pytestmark = pytest.mark.usefixtures("fake")


def test_isolated_calls_in_a_loop_keep_a_few_copies_and_all_can_go_on(
    client, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("acp_magic.sessions.store.MAX_IDLE", 2)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary := tmp_path / "temporary"))
    temporary.mkdir()
    (folder / "data").write_text("the same for all")
    (folder / "link").symlink_to("data")
    us, replies = psutil.Process(), []

    def ask(count):
        for number in range(len(replies), len(replies) + count):
            (folder / "version").write_text(str(number))
            replies.append(client.ask("fake", f"open('{number}', 'w'); say('a')", isolate=True))

    def held():
        client.manager.wait_for_clean_up()
        return len(us.children()), us.num_fds(), len(list(temporary.rglob("data")))

    ask(3)
    few = held()
    ask(6)
    # A guard ends a moment after its agent.
    eventually(lambda: all(now <= before for now, before in zip(held(), few, strict=True)))
    first, place = replies[0], replies[0].turn.cwd
    assert not Path(place).exists()
    assert first.apply() == ["0"]

    look = "open('more', 'w'); say(repr([open(name).read() for name in ('version', 'link', '0')]))"
    later = first.session.ask(look)
    assert later.text == "['0', 'the same for all', '']"
    assert (later.turn.cwd, later.changes.files) == (place, ["0", "more"])
    assert "rebuilt from its patch" in later._repr_mimebundle_()["text/plain"]
    client.manager.kill_all()
    eventually(lambda: not list(temporary.iterdir()))


def test_equal_files_stay_apart_in_a_rebuilt_copy(client, folder, monkeypatch):
    monkeypatch.setattr("acp_magic.sessions.store.MAX_IDLE", 1)
    for name in "ab":
        (folder / name).touch()
        os.utime(folder / name, (1, 1))
    first = client.ask("fake", "say('a')", isolate=True)
    client.ask("fake", "say('b')", isolate=True)
    client.manager.wait_for_clean_up()
    assert not Path(first.turn.cwd).exists()
    assert first.session.ask("open('a', 'w').write('x'); say('a')").changes.files == ["a"]


def test_a_call_does_no_more_work_after_many_others(client):
    def python_calls_in_one_ask():
        calls = []
        sys.setprofile(lambda *_: calls.append(None))
        try:
            assert client.ask("fake", "say('a')").replayed
        finally:
            sys.setprofile(None)
        return len(calls)

    with client.recording("answers.jsonl"):
        client.ask("fake", "say('a')")
    line = Path("answers.jsonl").read_text()
    numbered = (line.replace('"by"', f'"nth": {n}, "by"') for n in range(1003))
    Path("answers.jsonl").write_text("".join(numbered))
    with client.recording("answers.jsonl"):
        python_calls_in_one_ask()
        early = python_calls_in_one_ask()
        for _ in range(1000):
            client.ask("fake", "say('a')")
        assert python_calls_in_one_ask() < early + 200
