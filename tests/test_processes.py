"""No agent, and nothing that it started, is ever left behind."""

import json
import os
import signal
import threading
import time

import psutil
import pytest

import acp_magic as acp
from tests.support.helpers import eventually, is_running, make_program

# It outlives its input, and starts a child, a child in its own session, and a daemon.
FAMILY = """
os.environ["AFTER"] = "time.sleep(120)"
child = subprocess.Popen(["sleep", "120"])
detached = subprocess.Popen(["sleep", "120"], start_new_session=True)
orphan = "sleep 120 >/dev/null & echo $!"
daemon = subprocess.check_output(orphan, shell=True, start_new_session=True)
say(json.dumps([os.getpid(), child.pid, detached.pid, int(daemon)]))
"""


def test_an_exit_is_reported_at_once_although_a_grandchild_holds_stdout(session):
    script = "subprocess.Popen(['sleep', '600']); say('half'); os.write(2, b'boom'); os._exit(7)"
    with pytest.raises(acp.AgentExited, match=r"code 7\. It printed:\n  boom") as caught:
        session.ask(script)
    assert (caught.value.exit_code, caught.value.reply.text) == (7, "half")
    assert session.ask("say('again')").text == "again"


def test_an_exit_during_start_up(fake):
    fake("sys.exit('bad config')")
    with pytest.raises(acp.AgentExited, match="bad config"):
        acp.manager.spawn("fake")
    assert acp.manager.sessions() == []


def test_a_program_that_cannot_be_run(folder):
    program = make_program(folder / "broken", "")
    program.write_text("#!/no/such/interpreter\n")
    acp.register_agent(acp.Agent("broken", [program]))
    with pytest.raises(acp.AgentExited, match="Cannot run"):
        acp.ask("broken", "hi")


def test_an_agent_that_waits_for_a_login_code(fake):
    fake("raw('Paste the code: '); time.sleep(120)", login="fake login")
    with pytest.raises(acp.AgentTimeout, match=r"(?s)did not start.*Paste the code:.*fake login"):
        acp.ask("fake", "hi", stall_timeout=1.5)


def test_kill_ends_every_descendant(session):
    pids = json.loads(session.ask(FAMILY).text)
    assert all(map(is_running, pids))
    session.kill()
    assert not any(map(is_running, pids))


def test_sigterm_comes_first_and_sigkill_follows(fake, folder):
    fake("signal.signal(signal.SIGTERM, lambda *_: open('warned', 'w').close())")
    session = acp.manager.spawn("fake")
    codes = []
    stop = acp.manager.on("exit", lambda _, code: codes.append(code))
    session.kill()
    stop()
    assert (folder / "warned").exists()
    assert codes == [-signal.SIGKILL]


def test_an_agent_does_not_survive_its_guard(session):
    psutil.Process(session.pid).parent().kill()
    eventually(lambda: not session.alive and not is_running(session.pid))


@pytest.mark.parametrize("ending", ["shutdown", "restart", "sigkill", "sigkill with a worker"])
def test_nothing_outlives_the_kernel(kernel, ending):
    pids = json.loads(kernel.value(f"acp.ask('fake', {FAMILY!r}).text"))
    kernel.run("import os, time, warnings; warnings.filterwarnings('ignore', '.*use of fork')")
    worker = "worker" in ending and kernel.value("os.fork() or time.sleep(120) or os._exit(0)")
    assert all(map(is_running, pids))
    try:
        if ending == "shutdown":
            kernel.manager.shutdown_kernel()
        elif ending == "restart":
            kernel.manager.restart_kernel(now=True)
        else:
            os.kill(kernel.value("os.getpid()"), signal.SIGKILL)
        eventually(lambda: not any(map(is_running, pids)))
    finally:
        if worker:
            os.kill(worker, signal.SIGKILL)


def test_a_session_outlives_the_thread_that_started_it(fake):
    starter = threading.Thread(target=acp.manager.spawn, args=["fake"])
    starter.start()
    starter.join()
    time.sleep(0.1)
    assert acp.manager.sessions()[0].alive


def test_timeouts_and_crashes_leak_nothing(fake):
    me = psutil.Process()

    def held():
        return threading.active_count(), me.num_fds(), len(me.children())

    before = held()
    for script in ["cancelled.wait()", "os._exit(1)"] * 15:
        assert acp.ask("fake", script, timeout=0.1, no_raise_error=True).error
    acp.manager.kill_all()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))
