"""How a turn's events become its reply, and the ways in which it ends."""

import time

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.core.events import Ended, Text
from tests.support.helpers import eventually


def cancel_on_text(session):
    return lambda event: isinstance(event, Text) and session.cancel()


def test_text_arrives_while_the_turn_runs(session, folder):
    events = []

    def on_event(event):
        events.append(event)
        (folder / "go").touch()

    reply = session.ask("say('ha'); wait_for('go'); say('ha')", on_event=on_event)
    assert events == reply.events == [Text("ha"), Text("ha"), Ended("ok")]
    assert str(reply) == "haha"


def test_speech_around_a_tool_call_is_two_paragraphs(session):
    reply = session.ask("say('Looking.'); tool(); think('hm'); say('Found', ' it.')")
    assert reply.text == "Looking.\n\nFound it."


def test_tool_updates_merge_and_plans_replace(session):
    reply = session.ask("""
update("plan", entries=[{"content": "old", "status": "pending"}])
tool(kind="edit", content=[{"type": "diff", "path": "/a", "oldText": "x\\n", "newText": "y\\n"}])
update("tool_call_update", toolCallId="t", status="completed")
update("plan", entries=[{"content": "new", "status": "completed"}])
""")
    [call] = reply.tool_calls
    assert (call.title, call.status, call.decision) == ("A tool", "completed", "unasked")
    assert call.diffs == [("/a", "@@ -1 +1 @@\n-x\n+y")]
    assert reply.plan == [("new", "completed")]
    assert reply.metrics["files_changed"] == 1
    assert "unasked" in reply._repr_mimebundle_()["text/html"]


def test_late_text_amends_its_own_reply(session, folder):
    first = session.ask("say('early'); end(); wait_for('go'); say(' late')")
    assert first.text == "early"
    (folder / "go").touch()
    eventually(lambda: first.text == "early late")
    assert session.ask("say('next')").text == "next"


def test_a_request_between_turns_is_denied(session, folder):
    reply = session.ask("say('a'); end(); wait_for('go'); say(ask())", allow_all=True)
    (folder / "go").touch()
    assert eventually(lambda: reply.text.split()[1:]) == ["z"]


@pytest.mark.parametrize(("stop", "status"), [("max_tokens", "truncated"), ("refusal", "refused")])
def test_stop_reasons(session, stop, status):
    assert session.ask(f"say('a'); end({stop!r})").status == status


def test_a_cancel_answered_with_end_turn_is_still_cancelled(session):
    pid = session.pid
    reply = session.ask(
        "tool(); say('part'); cancelled.wait(); end()", on_event=cancel_on_text(session)
    )
    assert (reply.status, reply.text) == ("cancelled", "part")
    assert reply.tool_calls[0].status == "cancelled"
    assert session.ask("say('on')").text == "on"
    assert session.pid == pid


def test_an_agent_that_ignores_cancel_is_ended(session):
    pid = session.pid
    script = "while True: say('bla '); time.sleep(0.01)"
    assert session.ask(script, on_event=cancel_on_text(session)).status == "cancelled"
    assert session.ask("say('clean')").text == "clean"
    assert session.pid != pid


def test_no_answer_is_a_failure(session):
    with pytest.raises(acp.AgentFailed, match="without an answer"):
        session.ask("think('hm')")


def test_a_failure_keeps_what_arrived_and_can_be_returned(session):
    script = (
        "say('half'); fail({'code': -32603, 'message': 'Internal', 'data': {'details': 'why'}})"
    )
    reply = session.ask(script, no_raise_error=True)
    assert (reply.status, reply.text) == ("failed", "half")
    assert str(reply.error) == "fake failed: Internal: why"
    assert reply.error.reply is reply


def test_an_error_dressed_as_an_answer(fake):
    fake(error_pattern="Error: ", status_pattern="Info: ")
    session = acp.manager.spawn("fake")
    with pytest.raises(acp.AgentFailed, match="failed: 400 no"):
        session.ask("say('Error: 400 no')")
    assert session.ask("say('Error: x', ' means y')").text == "Error: x means y"
    assert session.ask("say('Error: x'); end(usage={'outputTokens': 3})").text == "Error: x"
    assert session.ask("say('Info: noise', 'See ', 'Info: this')").text == "See Info: this"


def test_silence_times_out_and_keeps_the_session(session):
    with pytest.raises(acp.AgentTimeout, match=r"silent for 0\.3 s.*--stall-timeout") as caught:
        session.ask("say('a'); cancelled.wait()", stall_timeout=0.3)
    assert (caught.value.reply.status, caught.value.reply.text) == ("timeout", "a")
    assert session.alive


def test_a_running_tool_is_not_silence(session):
    script = "tool(); time.sleep(1.5); tool(status='completed')"
    assert session.ask(script, stall_timeout=1).status == "ok"


def test_a_talkative_turn_meets_the_overall_limit(session):
    with pytest.raises(acp.AgentTimeout, match="raise --timeout"):
        session.ask("while not cancelled.is_set(): say('a')", timeout=0.3)


def test_waiting_for_the_user_counts_towards_no_limit(session):
    def ponder(_):
        time.sleep(1.5)
        return True

    reply = session.ask("run('ls')", timeout=1, stall_timeout=1, on_permission=ponder)
    assert reply.text == "allowed"
    assert reply.metrics["waiting_s"] >= 1.5
    assert [type(e).__name__ for e in reply.events[1:3]] == ["PermissionRequest", "Decision"]


def test_figures_are_per_turn_and_unknown_is_not_zero(session):
    cost = "update('usage_update', used=9999, size=1, cost={'amount': %s, 'currency': 'USD'}); "
    session.ask(cost % 0.10 + "say('a'); end(usage={'inputTokens': 5, 'outputTokens': 2})")
    session.ask(cost % 0.25 + "say('a')")
    session.ask("say('a')")
    table = acp.metrics()
    assert table.cost_usd.tolist() == [0.10, 0.15, pd.NA]
    assert table.input_tokens.tolist() == [5, pd.NA, pd.NA]
    assert " ".join(table.columns) == (
        "session agent model status startup_s first_token_s duration_s waiting_s input_tokens "
        "output_tokens cached_tokens cost_usd tool_calls files_changed passed replayed prompt"
    )


@pytest.mark.parametrize(("given", "total"), [(100, 110), (10, 110)])
def test_input_tokens_include_the_cached_ones_under_either_convention(session, given, total):
    usage = {"inputTokens": given, "outputTokens": 10, "cachedReadTokens": 90, "totalTokens": total}
    figures = session.ask(f"say('a'); end(usage={usage})").metrics
    assert (figures["input_tokens"], figures["cached_tokens"]) == (100, 90)


def test_submitted_prompts_run_in_order(session):
    futures = [session.submit(f"time.sleep({0.05 * (3 - n)}); say('{n}')") for n in range(4)]
    assert [future.result().text for future in futures] == list("0123")
    assert [reply.text for reply in session.replies] == list("0123")


def test_a_failing_callback_does_not_wedge_the_session(session):
    with pytest.raises(ZeroDivisionError):
        session.ask("say('a'); cancelled.wait()", on_event=lambda _: 1 / 0)
    assert session.ask("say('b')").text == "b"
