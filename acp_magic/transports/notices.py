"""Notices that apply to any agent, worded the same for all of them."""

from acp_magic.core.text import one_line

COMPACTED = "The conversation was summarised to make room, so details may have been lost."
QUOTA_WARNING_PERCENT = 80


def retrying(cause: object) -> str:
    return f"The model call failed ({one_line(str(cause or 'no response'), 200)}); retrying."


def rerouted(model: str) -> str:
    return f"The provider passed this turn to another model: {model}."


def quota(percent: float | None, window: str) -> str:
    used = "Nearly all" if percent is None else f"{percent:.0f}%"
    return f"{used} of your {window} usage limit is used."


def server_failed(name: str, cause: str | None = None) -> str:
    why = f" ({one_line(cause, 200)})" if cause else ""
    return f"The MCP server {name} failed to start{why}, so its tools are missing."


def unasked(agent_name: str, text: str) -> str:
    return f"After its background work, {agent_name} said: {text.strip()}"
