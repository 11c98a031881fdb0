"""Nothing needs Linux: with its own calls taken away, agents still run, and still end."""

import json
import sys

import pytest

from acp_magic.processes import guard
from tests.support.helpers import LOAD, SUPPORT, eventually, is_running
from tests.support.platforms import outputs, run_cells

PLATFORM = "freebsd14"
# The guard is a Python of its own, and so needs a disguise of its own.
DISGUISED_GUARD = f"""
import runpy, sys
sys.path.append({str(SUPPORT)!r})
from disguise import disguise
disguise({PLATFORM!r})
runpy.run_path({guard.__file__!r}, run_name="acp_magic.guard")["main"]()
"""
# It outlives its input, and starts a child, a child in its own session, and an orphan.
FAMILY = """%%acp fake --quiet --out family
os.environ["AFTER"] = "time.sleep(120)"
child = subprocess.Popen(["sleep", "120"])
detached = subprocess.Popen(["sleep", "120"], start_new_session=True)
orphan = subprocess.check_output("sleep 120 >/dev/null & echo $!", shell=True)
say(json.dumps([os.getpid(), child.pid, detached.pid, int(orphan)]))
"""


@pytest.fixture
def on_bsd():
    swap = f"import acp_magic.processes.process as p; p._RUN_GUARD = {DISGUISED_GUARD!r}"
    return lambda *cells: outputs(run_cells(PLATFORM, [LOAD, swap, *cells]))[2:]


@pytest.mark.parametrize("kernel_exits", [False, True])
def test_an_agents_family_ends_without_a_subreaper(on_bsd, kernel_exits):
    _, pids, adopted, *_ = on_bsd(
        FAMILY,
        "print(family)",
        "import psutil; agent, *_, orphan = map(psutil.Process, eval(family.text))\n"
        "print(orphan.ppid() == agent.ppid())",
        "import atexit; atexit._clear()" if kernel_exits else "%acp_kill --all",
    )
    assert adopted == "False\n"
    eventually(lambda: not any(map(is_running, json.loads(pids))))


def test_an_agent_on_a_terminal(on_bsd):
    agent = f"acp.Agent('py', [{sys.executable!r}, '-i'], 'pty', ready='>>> $')"
    assert on_bsd(f"acp.register_agent({agent}); print(acp.ask('py', '6 * 7'))") == ["42\n"]


def test_private_copies_checks_and_recordings(on_bsd, folder):
    (folder / "kept.txt").write_text("kept\n")
    *_, passed, _ = on_bsd(
        "%acp_record answers.jsonl",
        "%%acp demo:brief,demo:thorough --isolate --check 'grep kept kept.txt' --out race\n"
        "write new.txt: hello",
        "print(race.metrics.passed.tolist()); race['demo:brief'].apply()",
        "%acp_sessions",
    )
    assert passed.startswith("[True, True]")
    assert (folder / "new.txt").read_text() == "hello\n"
    assert "write new.txt" in (folder / "answers.jsonl").read_text()
