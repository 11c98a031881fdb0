"""Turns that share the loop do not hold each other up, and a future can cancel its turn."""

import threading
from concurrent.futures import CancelledError, wait

import pytest

import acp_magic as acp
from tests.support.helpers import SCRIPTED, eventually


@pytest.fixture
def rivals(client):
    """`quick` starts up only once `slow` has the user's code busy."""
    client.register_agent(acp.Agent("slow", SCRIPTED, env={"SLOW": "1"}))
    client.register_agent(acp.Agent("quick", SCRIPTED, env={"BEFORE": "wait_for('busy')"}))


def test_a_slow_permission_callback_adds_nothing_to_another_agents_time(client, rivals, folder):
    threads = []

    def on_permission(_):
        threads.append(threading.current_thread())
        (folder / "busy").touch()
        return bool(eventually(lambda: client.manager.replies))

    script = "run('rm x' if 'SLOW' in os.environ else 'ls')"
    race = client.compare("slow,quick", script, allow="shell(ls)", on_permission=on_permission)
    assert [reply.text for reply in race.values()] == ["allowed"] * 2
    assert client.manager.replies == [race["quick"], race["slow"]]
    assert race["quick"].metrics["duration_s"] < race["slow"].metrics["duration_s"]
    assert race["quick"].metrics["waiting_s"] == 0
    assert threads == [threading.main_thread()]


def test_a_slow_tool_holds_up_no_other_agent(client, folder):
    def train() -> bool:
        (folder / "busy").touch()
        return bool(eventually(lambda: client.manager.replies))

    before = """
wait_for("busy")
HELLO["agentCapabilities"] = {"mcpCapabilities": {"http": True}}
def turn(*_):
    say("Done"), end()
"""
    client.register_agent(acp.Agent("quick", SCRIPTED, env={"BEFORE": before}))
    race = client.compare("demo:brief,quick", "call train()", tools=[train])
    assert (race["demo"].tool_calls[0].output, race["quick"].text) == ("true", "Done")


def test_cancelling_a_future_cancels_its_turn(session, folder):
    running = session.submit("say('half'); open('begun', 'w'); cancelled.wait()")
    queued = session.submit("open('sent', 'w'); say('never')")
    eventually((folder / "begun").exists)
    assert running.running()
    assert (queued.cancel(), running.cancel()) == (True, True)
    assert not wait([running, queued], 30).not_done
    with pytest.raises(CancelledError):
        running.result()
    outcomes = sorted((reply.status, reply.text) for reply in session.replies)
    assert outcomes == [("cancelled", ""), ("cancelled", "half")]
    finished = session.submit("say(str(os.path.exists('sent')))")
    assert (finished.result().text, finished.cancel()) == ("False", False)


def test_the_future_of_a_background_cell_cancels_it_too(kernel, folder):
    kernel.run("%acp fake --bg --out job open('begun', 'w'); cancelled.wait()")
    eventually((folder / "begun").exists)
    assert kernel.value("job.cancel()")
    eventually(lambda: kernel.value("acp.metrics().status.tolist()") == ["cancelled"])
