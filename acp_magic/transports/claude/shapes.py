"""The shapes of the Claude Code frames that we read."""

from acp_magic.transports.shapes import ID, NAMED, QUESTIONS, SCHEMA, Kinds

_EDIT = dict.fromkeys(("old_string?", "new_string?", "new_source?"), str)
_ARGUMENTS = {
    **dict.fromkeys(("file_path?", "notebook_path?", "path?", "content?", "plan?"), str),
    **_EDIT,
    "edits?": [_EDIT],
    "todos?": [{"content": str, "status": str}],
    "questions?": QUESTIONS,
}
_BLOCK = Kinds(
    text={"text": str},
    tool_use={"id": str, "name": str, "input": _ARGUMENTS},
    tool_result={"tool_use_id": str, "content?": ([{"text?": str}], str)},
)
_STREAM_EVENT = Kinds(
    message_start={"message": {"id": str}},
    content_block_delta={
        "delta": {"type": Kinds(text_delta={"text": str}, thinking_delta={"thinking": str})}
    },
)
_CALL = {"tool_name": str, "tool_use_id": str}
_REQUEST = Kinds(
    hook_callback={"input": {**_CALL, "tool_input": _ARGUMENTS, "agent_id?": str}},
    can_use_tool={
        "tool_name": Kinds(AskUserQuestion={"input": {"questions": QUESTIONS}}),
        "input": _ARGUMENTS,
    },
    elicitation={"message": str, "requested_schema?": SCHEMA},
)
_SYSTEM = Kinds(
    init={"session_id": str, "model": str, "mcp_servers?": [{"name": str, "status": str}]},
    api_retry={"attempt": int},
    session_state_changed={"state": str},
    background_tasks_changed={"tasks": [{"task_id": str, "task_type": str}]},
    task_started={"task_id": str},
    task_notification={"task_id": str, "status": str},
    model_refusal_fallback={"fallback_model": str, "retracted_message_uuids?": [str]},
    informational={"content": str},
)
_ABOUT = {
    "models?": [{"value": str, "supportedEffortLevels?": [str]}],
    "commands?": NAMED,
    "account?": dict,
}
_TYPES = Kinds(
    stream_event={"event": {"type": _STREAM_EVENT}},
    assistant={
        "message": {"id?": str, "content": [{"type": _BLOCK}]},
        "uuid?": str,
        "supersedes?": [str],
    },
    user={"message": {"content": ([{"type": _BLOCK}], str)}, "tool_use_result?": (dict, str)},
    system={"subtype": _SYSTEM},
    command_lifecycle={"command_uuid": str, "state": str},
    rate_limit_event={"rate_limit_info": {"status": str, "rateLimitType?": str}},
    control_request={"request_id": ID, "request": {"subtype": _REQUEST}},
    control_cancel_request={"request_id": ID},
    control_response={"response": {"request_id": str, "subtype": str, "response?": _ABOUT}},
)
FRAMES = {"type": _TYPES}
