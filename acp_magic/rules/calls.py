"""What a tool call says beyond its kind."""

import os

from acp_magic.core.turn import ToolCall
from acp_magic.rules.paths import as_path

READING_KINDS = frozenset({"read", "search"})
_FOLDER_KEYS = ("cwd", "workdir", "dir_path", "directory")


def mcp_name(call: ToolCall) -> str | None:
    """`SERVER__TOOL`, if the call is to an MCP server."""
    return call.name[5:] if call.name and call.name.startswith("mcp__") else None


def folder_of(call: ToolCall, cwd: str) -> str:
    """Where its command runs."""
    given = call.input if isinstance(call.input, dict) else {}
    named = (given[key] for key in _FOLDER_KEYS if isinstance(given.get(key), str))
    return os.path.join(cwd, as_path(next(named, "")))
