"""No agent, and nothing that it started, is ever left behind."""

import signal
import threading
import time

import psutil
import pytest

import acp_magic as acp
from tests.support.helpers import eventually, is_running, make_program


def test_a_start_that_fails_leaves_no_session(client, fake):
    fake("sys.exit('bad config')")
    with pytest.raises(acp.AgentExited, match="bad config"):
        client.manager.spawn("fake")
    assert client.manager.sessions() == []


def test_a_program_that_cannot_be_run(client, folder):
    program = make_program(folder / "broken", "")
    program.write_text("#!/no/such/interpreter\n")
    client.register_agent(acp.Agent("broken", [program]))
    with pytest.raises(acp.AgentExited, match="Cannot run"):
        client.ask("broken", "hi")


def test_sigterm_comes_first_and_sigkill_follows(client, fake, folder):
    fake("signal.signal(signal.SIGTERM, lambda *_: open('warned', 'w').close())")
    session = client.manager.spawn("fake")
    codes = []
    stop = client.manager.on("exit", lambda _, code: codes.append(code))
    session.kill()
    stop()
    assert (folder / "warned").exists()
    assert codes == [-signal.SIGKILL]


def test_an_agent_does_not_survive_its_guard(session):
    psutil.Process(session.pid).parent().kill()
    eventually(lambda: not session.alive and not is_running(session.pid))


def test_a_session_outlives_the_thread_that_started_it(client, fake):
    starter = threading.Thread(target=client.manager.spawn, args=["fake"])
    starter.start()
    starter.join()
    time.sleep(0.1)
    assert client.manager.sessions()[0].alive
