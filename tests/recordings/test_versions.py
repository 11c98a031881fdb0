"""What an earlier release recorded replays as it did. Those of version 1 are from Python 3.11."""

import json
import re
import shutil
from pathlib import Path

import pytest

import acp_magic as acp
from acp_magic.recordings.file import VERSION
from tests.recordings import samples

SAMPLES = Path(__file__).parent


@pytest.fixture
def old(folder, monkeypatch):
    for name, value in samples.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    return shutil.copy(SAMPLES / "version-1-calls.jsonl", folder / "answers.jsonl")


@pytest.mark.parametrize("mode", ["replay", "auto"])
@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_kind_of_call_gives_the_card_that_it_gave(client, old, version, mode):
    shutil.copy(sample := SAMPLES / f"version-{version}-calls.jsonl", old)
    with client.recording(old, mode):
        replies = list(samples.replies(client))
    assert [reply.replayed for reply in replies] == [True] * 18
    # The first release gave no note on a denied request.
    note = re.compile(r"\(A request was denied when .*\n\n")
    then = json.loads(sample.with_suffix(".cards.json").read_text())
    assert [note.sub("", samples.card(reply)) for reply in replies] == [
        note.sub("", c) for c in then
    ]
    assert old.read_bytes().startswith(sample.read_bytes())
    assert replies[0].apply() == ["a.txt"]


def test_an_old_turn_is_scored_again_and_can_be_asked_again(client, old):
    def ask(mode="auto", **options):
        with client.recording(old, mode):
            return client.ask("demo", "write a.txt: hello", isolate=True, **options)

    with client.recording(old):
        list(samples.replies(client))
    for mode in ("auto", "replay"):
        again = ask(mode, check="grep bye a.txt")
        assert (again.replayed, again.passed) == (True, False)
    fresh = ask(fresh=True)
    assert samples.card(ask("replay")) == samples.card(fresh)


def test_an_old_turn_is_not_replayed_on_other_files(client, old, folder):
    with client.recording(old):
        list(samples.replies(client))
    (folder / "new.py").touch()
    with client.recording(old, "replay"), pytest.raises(acp.ReplayMiss, match="starting files"):
        client.ask("demo", "write a.txt: hello", isolate=True, check="test -e a.txt")


def test_pruning_spares_old_turns_as_their_notebook_is_not_known(old, kernel):
    kernel.run("import os; os.mkdir('data')\n%acp_record answers.jsonl\n%acp demo --cwd data ls")
    assert "Dropped 0 turns from answers.jsonl. Kept 16" in kernel.run("%acp_record --prune").text
    assert "Dropped 16 turns" in kernel.run("%acp_record --prune --all").text
    kernel.run("%acp_record --mode replay")
    assert not kernel.run("%acp demo --new --cwd data ls").error
