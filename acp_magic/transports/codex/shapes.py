"""The shapes of the Codex frames that we read."""

from acp_magic.transports.shapes import ID, QUESTIONS, SCHEMA, Kinds, rpc_frames

_CHANGE = {"path": str, "diff": str, "kind": {"type": str, "move_path?": str}}
_MESSAGE = {"text": str, "questions?": [{"title": str, "options?": [str]}]}
_ITEM = Kinds(
    agentMessage=_MESSAGE,
    plan=_MESSAGE,
    commandExecution={"command": str},
    fileChange={"changes": [_CHANGE]},
    mcpToolCall={"server": str, "tool": str, "result?": {"content?": [{"text?": str}]}},
    imageView={"path": str},
    sleep={"durationMs": int},
    dynamicToolCall={"tool": str},
    collabAgentToolCall={"tool": str, "status": str, "receiverThreadIds": [str]},
    subAgentActivity={"kind": str, "agentPath": str, "agentThreadId": str},
)
_ITEM_UPDATE = {"threadId": str, "item": {"id": str, "type": _ITEM, "status?": str}}
_DELTA = {"itemId": str, "delta": str}
_TOKENS = dict.fromkeys(("inputTokens", "outputTokens", "cachedInputTokens"), int)
_WINDOW = {"usedPercent": int | float, "windowDurationMins?": int}
_PARAMS = {
    "item/started": _ITEM_UPDATE,
    "item/completed": _ITEM_UPDATE,
    "item/agentMessage/delta": _DELTA,
    "item/commandExecution/outputDelta": _DELTA,
    "item/reasoning/summaryTextDelta": _DELTA,
    "item/reasoning/textDelta": _DELTA,
    "item/reasoning/summaryPartAdded": {"summaryIndex": int},
    "turn/started": {"threadId": str, "turn": {"id": str}},
    "turn/completed": {"threadId": str, "turn": {"status": str}},
    "turn/plan/updated": {"plan": [{"step": str, "status": str}]},
    "thread/tokenUsage/updated": {
        "threadId": str,
        "turnId": str,
        "tokenUsage": {"total": dict, "last": _TOKENS},
    },
    "serverRequest/resolved": {"requestId": ID},
    "hook/completed": {"run": {"id": str, "status": str, "entries": [{"text": str}]}},
    "mcpServer/startupStatus/updated": {"name": str, "status": str, "error?": str},
    "account/rateLimits/updated": {"rateLimits": {"primary?": _WINDOW, "secondary?": _WINDOW}},
    "model/rerouted": {"toModel": str},
    "warning": {"message": str},
    "error": {"error": dict},
    "item/commandExecution/requestApproval": {"itemId": str, "command?": str},
    "item/fileChange/requestApproval": {"itemId": str},
    "item/permissions/requestApproval": {"itemId": str, "permissions": dict},
    "item/tool/requestUserInput": {"questions": QUESTIONS},
    "mcpServer/elicitation/request": {
        "serverName": str,
        "message": str,
        "mode": Kinds(form={"requestedSchema": SCHEMA}),
        "_meta?": dict,
    },
}
FRAMES = rpc_frames(_PARAMS)

_THREAD = {"thread": {"id": str}, "model": str, "sandbox": {"type": str}}
#: By the method that was called.
RESULTS = {
    "model/list?": {"data": [{"id": str}]},
    "hooks/list?": {"data": [{"hooks": [dict]}]},
    "thread/list?": {"data": [{"id": str}]},
    "thread/start?": _THREAD,
    "thread/resume?": _THREAD,
    "config/read?": {"config": {"sandbox_workspace_write?": dict}},
    "*": dict,
}
