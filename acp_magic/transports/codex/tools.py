"""Reading the items of a Codex turn into the fields of `ToolCall`."""

import os

from acp_magic.core.events import Diff
from acp_magic.rules import words
from acp_magic.transports import diffs
from acp_magic.transports.jsonlines import Json, error_text

_STATUSES = {"inProgress": "in_progress", "declined": "failed"}


def unwrapped(command: str) -> str:
    """The model's command, without the login shell that Codex runs it in."""
    parts = words.split(command)
    if parts is None or len(parts) != 3:
        return command
    shell, flag, script = (part.text for part in parts)
    folder, name = os.path.split(shell)
    standard = folder in ("/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin")
    return (
        script if standard and name in ("bash", "zsh", "sh") and flag in ("-lc", "-c") else command
    )


def _diff(change: Json) -> Diff:
    match change["kind"]["type"]:
        case "add":
            return diffs.overwriting(change["path"], change["diff"])
        case "delete":
            return diffs.between(change["path"], change["diff"], None)
    return Diff(change["path"], change["diff"].rstrip("\n"))


def tool_fields(item: Json, *, finished: bool) -> Json | None:
    """None if the item is not a tool call."""
    fields: Json
    match item["type"]:
        case "commandExecution":
            command = unwrapped(item["command"])
            fields = {"kind": "execute", "title": command, "command": command}
            fields |= {"input": {"cwd": item.get("cwd")}, "output": item.get("aggregatedOutput")}
        case "fileChange":
            changes = item["changes"]
            paths = [p for c in changes for p in (c["path"], c["kind"].get("move_path")) if p]
            fields = {"kind": "edit", "title": f"Edit {', '.join(paths)}", "paths": paths}
            # Once the edit is made, what it replaced is no longer on the disk.
            fields["diffs"] = None if finished else [_diff(change) for change in changes]
        case "mcpToolCall":
            parts = (item.get("result") or {}).get("content") or []
            fields = {
                "name": f"mcp__{item['server']}__{item['tool']}",
                "title": f"{item['server']}: {item['tool']}",
                "input": item.get("arguments"),
                "output": error_text(item.get("error") or "")
                or "\n".join(part.get("text", "") for part in parts),
            }
        case "webSearch":
            fields = {"kind": "fetch", "title": f"Search the web: {item.get('query', '')}"}
        case "imageView":
            fields = {"kind": "read", "title": f"View {item['path']}", "paths": [item["path"]]}
        case "sleep":
            fields = {"kind": "think", "title": f"Sleep for {item['durationMs'] / 1000:g} s"}
        case "collabAgentToolCall" if item["tool"] == "spawnAgent" and item["status"] != "failed":
            return None  # The sub-agent has a row of its own.
        case "collabAgentToolCall" | "dynamicToolCall":
            fields = {"title": str(item["tool"])}
        case _:
            return None
    status = item.get("status") or ("completed" if finished else "inProgress")
    return {**fields, "status": _STATUSES.get(status, status)}
