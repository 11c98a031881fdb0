"""Reading an ACP tool call into the fields of `ToolCall`."""

import shlex

from acp_magic.transports import diffs
from acp_magic.transports.jsonlines import Json

_STATUSES = ("pending", "in_progress", "completed", "failed")


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def content_text(block: Json) -> str:
    """A content block as Markdown."""
    match block.get("type"):
        case "text":
            return _text(block.get("text")) or ""
        case "resource_link":
            return f"[{block.get('name')}]({block.get('uri')})"
        case "resource":
            return _text(block["resource"].get("text")) or ""
        case "image" | "audio" as kind:
            return f"[{kind}]"
    return ""


def _command(arguments: Json) -> str | None:
    command = arguments.get("command") or arguments.get("cmd")
    return shlex.join(map(str, command)) if isinstance(command, list) else _text(command)


def tool_fields(call: Json) -> Json:
    """None stands for a field that this message does not mention."""
    arguments = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
    content = _objects(call.get("content"))
    texts = [content_text(item) for item in _objects([c.get("content") for c in content])]
    edits = [item for item in content if item.get("type") == "diff"]
    return {
        "title": _text(call.get("title")),
        "kind": _text(call.get("kind")),
        "status": call.get("status") if call.get("status") in _STATUSES else None,
        "name": _text(call.get("name")) or _text((call.get("_meta") or {}).get("toolName")),
        "command": _command(arguments),
        "url": _text(arguments.get("url")),
        "paths": [str(place.get("path")) for place in _objects(call.get("locations"))] or None,
        "diffs": [diffs.between(e["path"], e.get("oldText"), e.get("newText")) for e in edits]
        or None,
        "input": call.get("rawInput") or None,
        "output": "\n".join(texts) or _text(call.get("rawOutput")),
    }
