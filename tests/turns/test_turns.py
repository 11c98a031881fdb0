"""How a turn's events become its reply, and the ways in which it ends."""

import pytest

import acp_magic as acp
from acp_magic.core.events import Ended, Text
from acp_magic.turns.pending import Choice
from acp_magic.turns.run import Run
from tests.support.helpers import SCRIPTED
from tests.support.stage import Stage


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


@pytest.mark.parametrize(("stop", "status"), [("max_tokens", "truncated"), ("refusal", "refused")])
def test_stop_reasons(session, stop, status):
    assert session.ask(f"say('a'); end({stop!r})").status == status


def test_a_failure_keeps_what_arrived_and_can_be_returned(session):
    script = (
        "say('half'); fail({'code': -32603, 'message': 'Internal', 'data': {'details': 'why'}})"
    )
    reply = session.ask(script, no_raise_error=True)
    assert (reply.status, reply.text) == ("failed", "half")
    assert str(reply.error) == "fake failed: Internal: why"
    assert reply.error.reply is reply


def test_an_error_dressed_as_an_answer(client, fake):
    fake(error_pattern="Error: ", status_pattern="Info: ")
    session = client.manager.spawn("fake")
    with pytest.raises(acp.AgentFailed, match="failed: 400 no"):
        session.ask("say('Error: 400 no')")
    assert session.ask("say('Error: x', ' means y')").text == "Error: x means y"
    assert session.ask("say('Error: x'); end(usage={'outputTokens': 3})").text == "Error: x"
    assert session.ask("say('Info: noise', 'See ', 'Info: this')").text == "See Info: this"


def test_silence_times_out_and_keeps_the_session(session, monkeypatch):
    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 60)
    with pytest.raises(acp.AgentTimeout, match=r"silent for 0\.3 s.*--stall-timeout") as caught:
        session.ask("say('a'); cancelled.wait()", stall_timeout=0.3)
    assert (caught.value.reply.status, caught.value.reply.text) == ("timeout", "a")
    assert session.alive


def test_a_running_tool_is_not_silence():
    with Stage("acp", stall_timeout=10) as stage:
        stage.begin().agent.tool()
        stage.step()
        stage.clock.advance(100)
        stage.step()
        stage.print(stage.agent.outcome() + stage.agent.ending())
        assert stage.finish().status == "ok"


def test_a_talkative_turn_meets_the_overall_limit(session):
    with pytest.raises(acp.AgentTimeout, match="raise --timeout"):
        session.ask("while not cancelled.is_set(): say('a')", timeout=0.3)


def test_waiting_for_the_user_counts_towards_no_limit():
    with Stage("acp", timeout=10, stall_timeout=10) as stage:
        stage.begin().print(stage.agent.asking("ls"))
        stage.step()
        stage.clock.advance(100)
        stage.step()
        stage.answer(Choice.ONCE)
        stage.step()
        stage.agent.end()
        reply = stage.finish()
    assert (reply.status, reply.metrics["waiting_s"]) == ("ok", pytest.approx(100))
    assert [type(e).__name__ for e in reply.events[2:4]] == ["PermissionRequest", "Decision"]


@pytest.mark.parametrize(("given", "total"), [(100, 110), (10, 110)])
def test_input_tokens_include_the_cached_ones_under_either_convention(session, given, total):
    usage = {"inputTokens": given, "outputTokens": 10, "cachedReadTokens": 90, "totalTokens": total}
    figures = session.ask(f"say('a'); end(usage={usage})").metrics
    assert (figures["input_tokens"], figures["cached_tokens"]) == (100, 90)


def test_a_turn_that_breaks_off_leaves_nothing_for_the_next(session, monkeypatch):
    add = Run.add

    def breaking(run, event):
        if getattr(event, "text", "") == "first":
            raise MemoryError
        add(run, event)

    monkeypatch.setattr(Run, "add", breaking)
    with pytest.raises(MemoryError):
        session.ask("say('first'); time.sleep(0.3); say('stale')")
    assert session.ask("time.sleep(0.5); say('new')").text == "new"


def test_waiting_for_the_old_process_is_not_the_start_up_of_the_new(client):
    slow_to_end = {"BEFORE": "signal.signal(15, signal.SIG_IGN)", "AFTER": "time.sleep(20)"}
    env = {"DIALECT": "codex", **slow_to_end}
    client.register_agent(acp.Agent("slow", SCRIPTED, transport="codex", env=env))
    session = client.ask("slow", "say('a')").session
    assert session.ask("say('b')", env={"X": "1"}, stall_timeout=3).text == "b"


def test_submitted_prompts_run_in_order(session):
    futures = [session.submit(f"time.sleep({0.05 * (3 - n)}); say('{n}')") for n in range(4)]
    assert [future.result().text for future in futures] == list("0123")
    assert [reply.text for reply in session.replies] == list("0123")


def test_a_failing_callback_does_not_wedge_the_session(session):
    with pytest.raises(ZeroDivisionError):
        session.ask("say('a'); cancelled.wait()", on_event=lambda _: 1 / 0)
    assert session.ask("say('b')").text == "b"


def test_the_columns_of_the_metrics(client, session):
    session.ask("say('a')")
    assert " ".join(client.metrics().columns) == (
        "session turn agent model status startup_s first_token_s duration_s waiting_s working_s "
        "input_tokens output_tokens cached_tokens cost_usd estimated_cost_usd tool_calls "
        "files_changed passed score sandboxed replayed prompt"
    )


def test_thought_alone_is_no_answer(session):
    with pytest.raises(acp.AgentFailed, match="without an answer"):
        session.ask("think('hm')")


def test_a_cancel_leaves_no_tool_running(session):
    reply = session.ask("tool(); cancelled.wait(); end()", on_event=lambda _: session.cancel())
    assert reply.tool_calls[0].status == "cancelled"


def test_late_text_keeps_its_order_while_the_turn_is_being_put_away(monkeypatch):
    with Stage("acp") as stage:
        stage.begin().agent.say("a")
        stage.agent.end()
        stage.agent.say("b")
        monkeypatch.setattr(stage.client.manager, "turn_ended", lambda *_: stage.agent.say("c"))
        assert stage.finish().text == "abc"


def test_a_drip_of_late_text_is_recorded_seldom_and_whole(client, folder):
    with client.recording("answers.jsonl"), Stage("acp", client=client) as stage:
        stage.begin().print(stage.agent.chunk("a") + stage.agent.ending())
        stage.finish()
        for _ in range(3000):
            stage.agent.say("b")
            stage.clock.advance(0.02)
    records = (folder / "answers.jsonl").read_text().splitlines()
    assert len(records) < 20
    assert "".join(records).count("bb") < 1600
    with client.recording("answers.jsonl"), Stage("acp", client=client) as stage:
        assert stage.finish().text == "a" + "b" * 3000
