"""No agent, and nothing that it started, is ever left behind."""

import signal
import threading
import time

import psutil
import pytest

import acp_magic as acp
from tests.support.helpers import eventually, is_running, make_program


def test_a_start_that_fails_leaves_no_session(fake):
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


def test_a_session_outlives_the_thread_that_started_it(fake):
    starter = threading.Thread(target=acp.manager.spawn, args=["fake"])
    starter.start()
    starter.join()
    time.sleep(0.1)
    assert acp.manager.sessions()[0].alive
