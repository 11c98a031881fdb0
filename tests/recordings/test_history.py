"""Nothing that was paid for is lost, with no recording asked for."""

import os
import random
import stat
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.recordings import history
from tests.support.helpers import SCRIPTED
from tests.support.projects import BROKEN, FIX, MENDED, PYTEST, does, make_project
from tests.workspaces.test_copies import write

RANDOM = "say(os.urandom(4).hex())"
pytestmark = pytest.mark.usefixtures("fake")


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state" / "acp-magic"


def test_a_loaded_batch_is_the_batch(client, folder, state):
    make_project(folder)
    tasks = pd.DataFrame(
        {"prompt": [does(FIX), "os._exit(1)"], "level": [1.5, None], "ref": "HEAD"},
        index=[("a", 1), ("b", 2)],
    )
    live = client.batch(tasks, "fake,demo", check=PYTEST)
    write(folder, {"calc.py": "# Mine\n" + BROKEN})
    loaded = acp.Client().load()
    pd.testing.assert_frame_equal(loaded.metrics, live.metrics, atol=0.002)
    assert (loaded.notes, loaded.replies[0].apply()) == (live.notes, ["calc.py"])
    assert (folder / "calc.py").read_text() == "# Mine\n" + MENDED
    assert "calc.py" in loaded.export("report.md").read_text()
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (state, *state.rglob("*"))}
    assert modes == {0o700, 0o600}


def test_it_is_the_latest_batch_of_this_folder(client, folder, monkeypatch):
    for word in "ab":
        client.batch([f"say('{word}')"], "fake")
    assert client.load().replies[0].text == "b"
    monkeypatch.chdir(folder.parent)
    with pytest.raises(acp.BadInput, match="has no batch that was run in"):
        client.load()


KILLED = f"""
import os, acp_magic as acp
acp.set_custom_agents(acp.Agent(name, {SCRIPTED!r}) for name in "ab")
tasks = ["time.sleep(0.02); say(os.urandom(4).hex(), ' word' * 9000)"] * 20
def check(reply):
    return bool(os.write(1, f"{{reply.text[:8]}}\\n".encode()))
acp.batch(tasks, "a,b", repeats=2, continue_=True, check=check)
"""


def test_kill_9_at_random_moments_loses_no_finished_turn(client):
    chance, seen, rows = random.Random(13), set(), {}
    for _ in range(6):
        with subprocess.Popen([sys.executable, "-c", KILLED], stdout=-1, text=True) as kernel:
            wanted = len(seen) + chance.randrange(1, 8)
            while len(seen) < wanted and (line := kernel.stdout.readline()):
                seen.add(line.strip())
            time.sleep(chance.random() * 0.03)
            kernel.kill()
            seen.update(kernel.stdout.read().split())
        table = client.load().metrics
        now = dict(zip(zip(table.task, table.target, table.repeat), table.text.str[:8]))  # noqa: B905
        assert seen <= set(now.values())
        assert rows.items() <= now.items()
        rows = now
    assert subprocess.run([sys.executable, "-c", KILLED], stdout=-1).returncode == 0
    whole = client.load().metrics
    assert (len(whole), whole.passed.sum(), whole.replayed.sum()) == (80, 80, len(rows))


def test_continuing_runs_errors_again_and_says_so(client, folder):
    tasks = {"good": RANDOM, "bad": "say('x') if os.path.exists('mended') else os._exit(1)"}
    first = client.batch(tasks, "fake").metrics
    client.batch(["say('Another batch')"], "fake")
    (folder / "mended").touch()
    more = client.batch({"new": RANDOM + " "} | tasks, "fake", repeats=2, continue_=True).metrics
    assert more.replayed.tolist() == [False, True, False, False, False, False]
    assert (more.text[1], more.status[2], more.retried[2]) == (first.text[0], "ok", 1)


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"prompts": {"t": does("cat a.csv; true")}},
        lambda: {"effort": "high", "no_raise_error": True},
        lambda: {"attach": {"n": 2}},
        lambda: write(Path.cwd(), {"code.py": "changed"}),
        lambda: write(Path.cwd(), {"a.csv": "changed"}),
    ],
    ids=["prompt", "option", "attachment", "code", "data"],
)
def test_a_row_is_kept_only_if_it_is_still_true(client, folder, change):
    write(folder, {"code.py": "", "a.csv": ""})
    given = {"prompts": {"t": does("cat a.csv")}, "agents": "fake", "attach": {"n": 1}}
    client.batch(**given, check="true")
    write(folder, {"results.csv": "saved"})
    [kept] = client.batch(**given, check="false", continue_=True).replies
    assert (kept.replayed, kept.passed) == (True, False)
    assert (
        not client.batch(**given | (change() or {}), check="true", continue_=True)
        .replies[0]
        .replayed
    )


def test_what_is_continued_reaches_a_recording(client, file, replay):
    live = client.batch([RANDOM], "fake", check="true").replies[0].text
    with client.recording(file):
        client.batch([RANDOM], "fake", check="true", continue_=True)
    with replay():
        assert client.batch([RANDOM], "fake", check="true").replies[0].text == live


def test_a_cell_is_continued_and_single_turns_are_kept(kernel):
    kernel.run("%acp fake --check true say('one')")
    kernel.run("%acp demo:brief,demo:thorough ls")
    kernel.run(f"%acp fake -n 2 {RANDOM}")
    kernel.run(f"%acp fake -n 3 --continue --out more {RANDOM}")
    assert kernel.value("more.metrics.replayed.tolist()") == [True, True, False]
    turns = [(reply.turn.prompt, reply.passed) for reply in acp.Client().history()]
    assert turns == [("say('one')", True), ("ls", None), ("ls", None)]


@pytest.fixture
def kernel(state, kernel):
    return kernel


def test_it_can_be_turned_off(kernel, state, monkeypatch):
    kernel.run("%config AcpMagics.history = False")
    kernel.run("%acp demo ls")
    assert "turned off" in kernel.run("acp.batch(['ls'], 'demo', continue_=True)").error
    monkeypatch.setenv("ACP_MAGIC_HISTORY", "0")
    with acp.Client() as client:
        client.batch(["ls"], "demo")
    assert not state.exists()


def test_the_oldest_go_when_it_is_full(client, state, monkeypatch):
    monkeypatch.setattr(history, "MAX_BYTES", 100_000)
    for number in range(6):
        client.batch([f"say('{number}' * 30_000)"], "fake")
    assert client.load().replies[0].text[0] == "5"
    with pytest.warns(UserWarning, match="history cannot keep this"):
        assert len(client.batch(["say('x' * 30_000)"], "fake", repeats=5)) == 5
    assert sum(path.stat().st_size for path in state.rglob("*.jsonl")) <= 100_000


def test_a_folder_that_cannot_be_written_costs_no_turn(client, state):
    state.parent.write_text("A file is in the way.")
    with pytest.warns(UserWarning, match="history cannot keep this"):
        assert client.ask("fake", "say('x')").text == "x"


def test_a_part_a_new_order_or_a_false_start_loses_no_row(client):
    def replayed(prompts):
        return client.batch(prompts, "fake", continue_=True).metrics.replayed.tolist()

    prompts = [f"{RANDOM} # {n}" for n in range(3)]
    assert (replayed(prompts), replayed(prompts[:1])) == ([False] * 3, [True])
    [latest, _] = history.files("batch", os.getcwd())
    latest.with_stem(latest.stem + "1").write_text(latest.read_text().splitlines()[1])
    assert replayed(prompts[::-1]) == [True] * 3
