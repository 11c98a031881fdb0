import sys

import pytest

import acp_magic as acp
from acp_magic.core.events import Notice, Text
from tests.support.helpers import eventually, is_running
from tests.test_pty import REPL


def spawn(marker="", ready=None, before=""):
    command = [sys.executable, "-S", REPL, "plain", marker]
    acp.register_agent(acp.Agent("plain", command, "stdio", ready=ready, env={"BEFORE": before}))
    return acp.manager.spawn("plain")


def test_with_no_marker_the_turn_ends_on_silence_once_it_has_spoken():
    session = spawn(before="print('A banner', flush=True)")
    reply = session.ask("run sleep(2.2); say('One, '); sleep(0.5); say('two')")
    assert reply.text == "One, two"


@pytest.mark.parametrize(("marker", "ready"), [("? ", r"\? $"), ("END\n", "^END$")])
def test_with_a_marker_a_pause_ends_nothing(marker, ready):
    session = spawn(marker, ready)
    assert session.ask("run say('One\\n'); sleep(2.2); say('two')").text == "One\ntwo"
    reply = session.ask("a\tb\nc\n")
    assert reply.text == "Got " + repr("a\tb\\nc")
    assert any(isinstance(event, Notice) for event in reply.events)


def test_a_marker_that_comes_only_after_answers():
    code = "import sys\nfor line in sys.stdin: print(line.upper() + 'END', flush=True)"
    acp.register_agent(acp.Agent("up", [sys.executable, "-c", code], "stdio", ready="END\n"))
    session = acp.manager.spawn("up")
    assert [session.ask(word).text for word in ("one", "two")] == ["ONE", "TWO"]


def test_a_slow_start_is_not_taken_for_an_answer():
    session = spawn("? ", r"\? $", before="time.sleep(2.3)")
    assert session.ask("run sleep(0.3); say('Here')").text == "Here"


def test_much_in_both_directions_and_on_stderr():
    session = spawn("? ", r"\? $")
    assert session.ask("x" * 5_000_000).text == f"Got '{'x' * 5_000_000}'"
    assert session.ask("run sys.stderr.write('e' * 50_000_000); say('Done')").text == "Done"
    assert 0 < len(session.stderr) < 100_000
    assert session.ask("run [say('x') for _ in range(50_000)]").text == "x" * 50_000


def test_raw_input_and_late_text_amend_the_last_reply():
    session = spawn("? ", r"\? $")
    first = session.ask("One")
    session.write("Raw\n")
    eventually(lambda: first.text == "Got 'One'\nGot 'Raw'")


def test_cancel_ends_the_process_and_the_conversation_goes_on():
    session = spawn("? ", r"\? $")
    pid, code = session.pid, "run say('Begun\\n'); sleep(100)"
    reply = session.ask(code, on_event=lambda e: isinstance(e, Text) and session.cancel())
    assert (reply.status, reply.text, is_running(pid)) == ("cancelled", "Begun", False)
    assert "earlier_turns" in session.ask("Next").text


def test_an_exit_in_mid_answer():
    with pytest.raises(acp.AgentExited, match=r"(?s)code 1.*Broken") as caught:
        spawn("? ", r"\? $").ask("run say('Half'); sys.exit('Broken')")
    assert caught.value.reply.text == "Half"
