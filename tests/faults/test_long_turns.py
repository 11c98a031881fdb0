"""Sub-agents, retries and silence, in each protocol's own words."""

import os
import signal

import pytest

import acp_magic as acp
from acp_magic.core.events import Retracted, Text
from tests.support.helpers import in_runs
from tests.support.routes import FRAMED
from tests.support.stage import Stage

on = pytest.mark.on

RETRY = {
    "claude": "raw(system('api_retry', error_status=529))",
    "codex": "raw(news('error', willRetry=True, error={'message': 'Cut'}))",
    "hooked": "raw(tell(model_call='retried'))",
}
NEW_CALL = {
    "claude": "raw(message('assistant', {'type': 'text', 'text': 'First.'}))",
    "codex": "raw(news('item/started', item={'type': 'agentMessage', 'id': 'm'}))",
    "hooked": "raw(tell(model_call='new'))",
}


@on(*RETRY)
def test_text_that_is_taken_back_is_in_no_answer_card_or_recording(
    client, route, folder, transport
):
    script = f"""
say('First.'); {NEW_CALL[transport]}
say('draft', ' words'); think('Hm'); say(' more'); {RETRY[transport]}
say('Second.')
"""
    live, again = in_runs(client, lambda _: route.ask(script, new=True))
    assert live.text.replace("\n", "") == "First.Second."
    assert (again.replayed, again.text) == (True, live.text)
    assert "words" not in "".join(route.shown(live).values())
    assert '"text": "draft' not in (folder / "answers.jsonl").read_text()

    followed = ""
    for event in live.events:
        if isinstance(event, Text):
            followed += event.text
        elif isinstance(event, Retracted):
            followed = followed[: -event.length]
    assert followed == live.text


@on("acp")
def test_a_new_message_is_not_glued_to_a_code_block(route):
    reply = route.ask(r"""
for name, text in ("a", "```python\nx ="), ("a", " 1\n```"), ("b", "Done."), (None, " Really."):
    block = {"type": "text", "text": text}
    update("agent_message_chunk", content=block, messageId=name, _meta=None)
""")
    assert (reply.text, reply.code) == ("```python\nx = 1\n```\n\nDone. Really.", "x = 1")


@on("acp")
@pytest.mark.parametrize(
    ("raw", "output"),
    [
        ({"stdout": "out", "stderr": "err", "exit_code": 1}, "out\nerr"),
        ({"content": [{"type": "text", "text": "found"}]}, "found"),
        ({"rows": 3}, '{"rows": 3}'),
        ([{"result": "a"}, {"error": "b"}], "a\nb"),
    ],
)
def test_raw_output_of_any_shape_is_kept(route, raw, output):
    assert route.ask(f"tool(rawOutput={raw!r}, _meta=None)").tool_calls[0].output == output


@on("acp")
def test_a_sub_agents_calls_are_nested_and_do_not_split_the_answer(client, route):
    script = """
tool("task", title="Delegate")
say("One sen")
under = {"parentToolCallId": "task"}
update("agent_message_chunk", content={"type": "text", "text": "Chatter"}, _meta=under)
tool("inner", title="Look <here>", status="completed", _meta=under)
tool("deeper", title="Deeper", status="completed", _meta={"parentToolCallId": "inner"})
say("tence.")
"""
    with client.recording("answers.jsonl"):
        replies = [route.ask(script, new=True) for _ in range(2)]
    for reply in replies:
        assert reply.text == "One sentence."
        assert [call.parent for call in reply.tool_calls] == [None, "task", "inner"]
        assert "Delegate\n  ↳ ✓ Look <here>\n  ↳ ✓ Deeper" in route.shown(reply)["text/plain"]
        assert "Look &lt;here&gt;" in route.shown(reply)["text/html"]


@on("acp")
def test_a_call_moves_under_a_parent_that_is_named_late(route):
    reply = route.ask("""
tool("task", title="Delegate")
say("One sen")
tool("inner", title="Look", _meta=None)
tool("deeper", title="Deeper", status="completed", _meta={"parentToolCallId": "inner"})
say("tence.")
tool("inner", title="Look", status="completed", _meta={"parentToolCallId": "task"})
tool("task", title="Delegate", _meta={"parentToolCallId": "deeper"})
""")
    shown = route.shown(reply)
    assert reply.text == "One sentence."
    assert "Delegate\n  ↳ ✓ Look\n  ↳ ✓ Deeper" in shown["text/plain"]
    assert [form.count("Look") for form in (shown["text/plain"], shown["text/html"])] == [1, 1]


@on("claude", "codex")
def test_a_quota_warning_comes_once_and_does_not_split_a_passage(route):
    reply = route.ask("say('`a'); raw(quota(0.85) + quota(0.86)); say('b`')")
    page = route.shown(reply)["text/html"]
    assert (page.count("of your five-hour usage limit"), ">ab</code>" in page) == (1, True)


@on("claude")
def test_a_model_that_takes_over_from_one_that_refused_has_the_whole_answer(route):
    reply = route.ask("""
said = {"id": agent.pending, "content": [{"type": "text", "text": "Stopped"}]}
say("Stopped"); raw(json.dumps({"type": "assistant", "uuid": "u", "message": said}) + "\\n")
raw(system("model_refusal_fallback", fallback_model="other", retracted_message_uuids=["u"]))
say("Whole.")
""")
    assert (reply.status, reply.text, reply.metrics["model"]) == ("ok", "Whole.", "other")


@on("acp")
def test_thoughts_are_added_to_the_output_only_where_the_total_leaves_them_out(route):
    def written(total):
        usage = {"inputTokens": 10, "outputTokens": 7, "thoughtTokens": 5, "totalTokens": total}
        return route.ask(f"say('a'); end(usage={usage})").metrics["output_tokens"]

    assert (written(17), written(22)) == (7, 12)


SIGNS_IN = """
HELLO["authMethods"] = METHODS
def answer(message, usual=answer):
    chosen = [m["params"]["methodId"] for m in received if m["method"] == "authenticate"]
    if message["method"] == "session/new" and not chosen:
        raw(frame(id=message["id"], error={"code": -32000, "message": ERROR}))
    else:
        globals()["chosen"] = chosen
        usual(message)
"""
STORED, OTHER = {"id": "stored", "name": "Stored"}, {"id": "other", "name": "Other"}


@on("acp")
@pytest.mark.parametrize(
    ("methods", "error", "fields", "chosen"),
    [
        ([STORED], "Authentication required", {}, "stored"),
        ([OTHER, STORED], "Call authenticate() with methodId 'stored'", {}, "stored"),
        ([OTHER, STORED], "Authentication required", {"auth_method": "stored"}, "stored"),
        ([OTHER, STORED], "Authentication required", {}, None),
        ([{**STORED, "type": "terminal"}], "Authentication required", {}, None),
        ([{**STORED, "_meta": {"terminal-auth": {}}}], "Authentication required", {}, None),
    ],
)
def test_it_is_told_to_use_its_stored_sign_in(route, fake, methods, error, fields, chosen):
    fake(f"METHODS, ERROR = {methods!r}, {error!r}" + SIGNS_IN, **fields)
    if chosen:
        assert route.ask("say(*chosen)").text == chosen
    else:
        with pytest.raises(acp.LoginRequired):
            route.ask("say('Never.')")


def wait(stage, seconds, *, alive):
    for _ in range(seconds // 10):
        stage.clock.advance(10)
        stage.step()
        if alive:
            stage.listen()


@on(*FRAMED)
@pytest.mark.parametrize("alive", [True, False])
def test_silence_ends_a_turn_only_if_the_agent_gives_no_sign_of_life(transport, alive):
    with Stage(transport) as stage:
        stage.begin().agent.say("Thinking")
        wait(stage, 110, alive=alive)
        assert stage.run.is_running
        wait(stage, 900, alive=alive)
        if alive:
            assert stage.run.quiet_s == pytest.approx(1010, abs=1)
            stage.agent.end()
        assert stage.finish().status == ("ok" if alive else "timeout")


@on("pty", "stdio")
def test_a_plain_program_may_be_quiet_but_not_suspended(route, monkeypatch):
    monkeypatch.setattr("acp_magic.turns.driver.PING_S", 0.1)
    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 0.1)
    reply = route.ask("time.sleep(0.6); say('At last.')")
    assert reply.text == "At last."
    os.kill(reply.session.pid, signal.SIGSTOP)
    with pytest.raises(acp.AgentTimeout, match="no sign of life"):
        route.ask("say('Never.')")
