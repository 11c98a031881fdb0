"""Every kind of frame that an agent sends, and ways to get one part of it wrong."""

import json

from acp_magic.core import codec
from acp_magic.render import html, plain
from acp_magic.turns.pending import Choice, PendingPermission
from tests.support.stage import Stage

WRONG = [None, True, -1, 1e999, "", "a\0b", [], [None], [[]], {}, {"a": []}]
QUESTION = {"id": "q", "question": "Which?", "options": [{"label": "A", "description": "a"}]}
SCHEMA = {"properties": {"p": {"type": "string", "title": "P", "enum": ["a"]}}, "required": ["p"]}
SERVER = {"name": "zoo", "status": "failed"}
ASYNC = {"text": "Which?", "questions": [{"title": "Which?", "options": ["A"]}]}
WIDER = {"itemId": "p", "permissions": {"network": {"enabled": True}}, "reason": "To fetch"}


def _peculiar_to(transport, agent):
    if transport == "acp":
        todos = [{"id": "1", "content": "Do", "status": "pending"}]
        text = [{"type": "content", "content": {"type": "text", "text": "out"}}]
        edit = {"toolCallId": "w", "kind": "edit", "locations": [{"path": "a"}], "content": text}
        meta = {"parentToolCallId": "t", "usage": {"inputTokens": 1}}
        requests = {
            "elicitation/create": {"message": "Say", "requestedSchema": SCHEMA},
            "cursor/create_plan": {"toolCallId": "p", "plan": "Plan", "todos": todos},
            "session/request_permission": {
                "options": agent.OPTIONS[1:2],
                "toolCall": {**edit, "rawInput": {"path": "a", "content": "new"}},
            },
        }
        return [
            *(agent.frame(id=9, method=name, params=params) for name, params in requests.items()),
            agent.update_frame("notice", title="Mind", description="this"),
            agent.update_frame("current_mode_update", currentModeId="plan"),
            agent.update_frame("config_option_update", configOptions=[{"id": "m"}]),
            agent.update_frame(
                "tool_call", toolCallId="d", _meta={"terminal_output_delta": {"data": "more"}}
            ),
            agent.update_frame("compaction_update", compactionId="c", status="completed"),
            agent.update_frame(
                "agent_message_chunk", content=text[0]["content"], messageId="m", _meta=meta
            ),
            agent.update_frame(
                "tool_call", toolCallId="r", rawOutput={"stdout": "out"}, _meta=meta, content=[]
            ),
        ]
    if transport == "claude":
        write = {"file_path": "a", "content": "new"}
        call = {"tool_name": "Write", "tool_use_id": "w"}
        asking = {"tool_name": "AskUserQuestion", "input": {"questions": [QUESTION]}}
        return [
            agent.control("h", subtype="hook_callback", input={**call, "tool_input": write}),
            agent.control("w", subtype="can_use_tool", **call, input=write),
            agent.control("q", subtype="can_use_tool", **asking),
            agent.control("e", subtype="elicitation", message="Say", requested_schema=SCHEMA),
            agent.use("f", "WebFetch", url="http://localhost/"),
            agent.system("init", session_id="s", model="m", mcp_servers=[SERVER]),
            agent.system("api_retry", error_status=500, attempt=1),
            agent.system("task_started", task_id="a", tool_use_id="t", task_type="local_agent"),
            agent.system("task_notification", task_id="a", status="completed", summary="Done"),
            agent.system("background_tasks_changed", tasks=[{"task_id": "b", "task_type": "x"}]),
            agent.system("informational", level="warning", content="Mind"),
            agent.system(
                "model_refusal_fallback", fallback_model="m", retracted_message_uuids=["u"]
            ),
            agent.quota(0.9),
        ]
    if transport == "codex":
        call = {"type": "mcpToolCall", "id": "c", "server": "s", "tool": "t", "arguments": {}}
        form = {"mode": "form", "message": "Say", "requestedSchema": SCHEMA}
        return [
            agent.news("item/started", item=call),
            agent.news("item/completed", item={"type": "agentMessage", "id": "n", "text": "Hi"}),
            agent.news("warning", message="Mind"),
            agent.news("item/completed", item={"type": "agentMessage", "id": "q", **ASYNC}),
            agent.news("item/commandExecution/outputDelta", itemId="t", delta="more"),
            agent.news("model/rerouted", toModel="m"),
            agent.news("mcpServer/startupStatus/updated", **SERVER, error="No"),
            agent.quota(0.9),
            agent.frame(id=9, method="item/permissions/requestApproval", params=WIDER),
            agent.news("error", willRetry=True, error={"message": "Busy"}),
            agent.frame(id=9, method="mcpServer/elicitation/request", params=form),
            agent.frame(
                id=9, method="item/tool/requestUserInput", params={"questions": [QUESTION]}
            ),
        ]
    edit = {"call": {"kind": "edit", "paths": ["a"]}, "change": ["a", "old", "new"]}
    return [agent.tell(notice="Mind"), agent.tell(model="m"), agent.tell(ask=5, **edit)]


def frames(transport, agent):
    """As data: those from the middle of a turn, and those that end one."""
    turn = agent.pending
    texts = [agent.chunk("Hello"), agent.thought("Hm"), agent.asking("ls"), agent.outcome("t", "x")]
    if transport != "hooked":
        texts += [agent.plan("Step"), agent.edit("a", "new", "e")]
    *figures, success = agent.spending(1, 2, 0.5).splitlines()
    agent.pending = turn
    failure = agent.failure("No").splitlines()[-1]
    agent.pending = turn
    lines = "\n".join([*texts, *_peculiar_to(transport, agent), *figures]).split("\n")
    return [json.loads(line) for line in lines if line], [json.loads(success), json.loads(failure)]


def play(transport, spoil):
    """A turn in which `spoil(frames, endings)` is sent, shown in every way and stored."""
    with Stage(transport, deny="shell(rm),write(.env)") as stage:
        run, turn = stage.begin().run, stage.agent.pending
        for frame in spoil(*frames(transport, stage.agent)):
            stage.print(frame if isinstance(frame, bytes) else json.dumps(frame) + "\n")
            stage.step()
            while waiting := run.waiting:
                if isinstance(waiting, PendingPermission):
                    html.question(waiting.call, list(map(str, waiting.grants)), run.turn)
                else:
                    list(map(plain.field_text, waiting.form.fields))
                stage.answer(Choice.ONCE)
                stage.step()
        stage.agent.pending = turn
        stage.print("\n" + stage.agent.chunk("Still here.") + stage.agent.ending())
        reply = stage.finish()
        assert run.done
    stored = json.loads(json.dumps(codec.encode(reply.turn)))
    assert codec.decode(stored, "fake", "", "").text == reply.text
    assert all([reply._repr_mimebundle_(), reply.metrics, repr(reply.tool_rows)])
    return reply


def places(value):
    """The path to each part of a value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (key,)
            yield from ((key, *path) for path in places(value[key]))


def replaced(value, path, other):
    if not path:
        return other
    copy = type(value)(value)
    copy[path[0]] = replaced(value[path[0]], path[1:], other)
    return copy
