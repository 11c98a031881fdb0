"""The shapes of the ACP frames that we read."""

from acp_magic.transports.shapes import NAMED, SCHEMA, Kinds, rpc_frames

_CONTENT = {"type?": Kinds(resource={"resource": dict})}
_VALUES = [({"value": str}, {"options": [{"value": str}]})]
_CONFIG = [{"id": str, "options?": _VALUES}]
_CALL = {
    "toolCallId?": str,
    "rawInput?": ({"commands?": list}, str, list),
    "content?": [{"type?": Kinds(diff={"path": str, "oldText?": str, "newText?": str})}],
    "_meta?": {"terminal_output_delta?": {"data": str}},
}
_CHUNK = {"content": _CONTENT, "messageId?": str}
_UPDATE = Kinds(
    agent_message_chunk=_CHUNK,
    agent_thought_chunk=_CHUNK,
    tool_call={**_CALL, "toolCallId": str},
    tool_call_update={**_CALL, "toolCallId": str},
    plan={"entries": [{"content": str}]},
    notice={"title": str, "description?": str},
    usage_update={"cost?": dict},
    available_commands_update={"availableCommands": NAMED},
    config_option_update={"configOptions": _CONFIG},
    current_mode_update={"currentModeId": str},
    compaction_update={"status": str},
)
_PARAMS = {
    "session/update": {"update": {"sessionUpdate": _UPDATE}},
    "session/request_permission": {
        "options": [{"optionId": str, "kind?": str}],
        "toolCall?": {**_CALL, "toolCallId": str},
    },
    "elicitation/create": {"message": str, "requestedSchema": SCHEMA},
}
FRAMES = rpc_frames(_PARAMS)

_SESSION = {
    "configOptions?": _CONFIG,
    "modes?": {"availableModes": [{"id": str, "name": str}]},
    "models?": {"availableModels": [{"modelId": str, "name": str}]},
}
_ABLE = dict.fromkeys(("promptCapabilities?", "sessionCapabilities?", "mcpCapabilities?"), dict)
#: By the method that was called.
RESULTS = {
    "initialize?": {"agentCapabilities?": _ABLE, "authMethods?": [{"id": str}]},
    "session/new?": {"sessionId": str, **_SESSION},
    "session/load?": _SESSION,
    "session/resume?": _SESSION,
    "session/list?": {"sessions": [{"sessionId": str, "cwd": str, "updatedAt?": str}]},
    "*": dict,
}
