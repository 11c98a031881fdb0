"""Reading ACP tool calls into the fields of `ToolCall`.

Rules match on a call's kind, command and paths. Agents that leave those out of the standard
fields still give them in the tool's raw input, so that is read too.
"""

import os
import shlex
from io import StringIO
from typing import Any

from acp_magic.agents.launch import Launch
from acp_magic.core.events import Diff
from acp_magic.transports import diffs
from acp_magic.transports.jsonlines import Json

_STATUSES = ("pending", "in_progress", "completed", "failed")
_PATH_KEYS = ("path", "file_path", "filePath")
_SMALL_OUTPUT = 1 << 16


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _first(arguments: Json, *keys: str) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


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
    if isinstance(command, list):
        return shlex.join(map(str, command))
    several = arguments.get("commands")
    if command is None and isinstance(several, list) and all(map(_text, several)):
        return "\n".join(several) or None
    return _text(command)


def _edits_in(arguments: Json, cwd: str) -> list[Diff]:
    if envelope := _first(arguments, "input", "patchText"):
        return diffs.from_envelope(envelope)
    path = _first(arguments, *_PATH_KEYS)
    old = _first(arguments, "before", "old_text", "old_string", "oldString")
    new = _first(arguments, "after", "new_text", "new_string", "newString", "content")
    if path is None or new is None:
        return []
    whole = old is None and arguments.get("insert_line") is None
    return [
        diffs.overwriting(os.path.join(cwd, path), new) if whole else diffs.between(path, old, new)
    ]


def _output(call: Json) -> str | None:
    blocks = _objects([item.get("content") for item in _objects(call.get("content"))])
    results = [
        str(r.get("result") or r.get("error") or "") for r in _objects(call.get("rawOutput"))
    ]
    return "\n".join(list(map(content_text, blocks)) or results) or _text(call.get("rawOutput"))


class _GrowingOutput:
    """An update holds all the output so far, so one for each piece of much would be quadratic."""

    def __init__(self) -> None:
        self._text, self._told = StringIO(newline=""), 0

    def add(self, piece: str) -> str | None:
        self._text.write(piece)
        due = self._told < _SMALL_OUTPUT or self._text.tell() > self._told * 9 / 8
        return self.news() if due else None

    def news(self) -> str | None:
        before, self._told = self._told, self._text.tell()
        return self._text.getvalue() if self._told > before else None


class ToolReader:
    """For one turn: later messages about a call lean on the earlier ones."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._kinds: dict[object, str] = {}
        self._known_kinds: dict[object, str] = {}
        self._first_titles: dict[object, str] = {}
        self._printed: dict[object, _GrowingOutput] = {}
        self._with_diffs: set[object] = set()

    def _name(self, call: Json) -> str | None:
        """MCP tools get the same name, mcp__SERVER__TOOL, on every agent."""
        meta: Any = call.get("_meta") or {}
        if mcp := meta.get("gemini-cli", {}).get("mcp"):
            return f"mcp__{mcp['server_name']}__{mcp['tool_name']}"
        name = _text(meta.get("goose", {}).get("toolCall", {}).get("toolName"))
        if name:
            return f"mcp__{name}" if "__" in name else name
        name = _text(meta.get("claudeCode", meta).get("toolName")) or _text(call.get("name"))
        # A title may be the model's own words, so it names a tool only if the kind agrees.
        first_title = self._first_titles.setdefault(call["toolCallId"], str(call.get("title")))
        label = name or first_title
        if call.get("kind") == "other" and " " not in label:
            for server in sorted(self._launch.mcp_servers, key=len, reverse=True):
                if label.startswith((f"{server}-", f"{server}_")):
                    return f"mcp__{server}__{label[len(server) + 1 :]}"
        return name

    def _kind(self, call: Json, name: str | None) -> str:
        """The latest word counts: Copilot guesses a kind from a tool's name, then corrects it."""
        call_id = call["toolCallId"]
        label = name or str(call.get("title")).partition(":")[0]
        if known := self._launch.agent.tool_kinds.get(label):
            self._known_kinds[call_id] = known
        if stated := _text(call.get("kind")):
            self._kinds[call_id] = stated
        return self._known_kinds.get(call_id) or self._kinds.get(call_id, "other")

    def untold_outputs(self) -> dict[object, str]:
        """By call, for when the turn ends in the middle of them."""
        return {call: text for call, output in self._printed.items() if (text := output.news())}

    def fields(self, call: Json) -> Json:
        """None stands for a field that this message does not mention."""
        agent, call_id, name = self._launch.agent, call["toolCallId"], self._name(call)
        kind = self._kind(call, name)
        arguments = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
        fields = {
            "title": _text(call.get("title")),
            "kind": kind,
            "status": call.get("status") if call.get("status") in _STATUSES else None,
            "name": name,
            "input": call.get("rawInput") or None,
            "output": _output(call),
        }
        if delta := (call.get("_meta") or {}).get("terminal_output_delta"):
            growing = self._printed.setdefault(call_id, _GrowingOutput())
            fields["output"] = growing.add(delta["data"])
        if call_id in self._printed and (not delta or fields["status"] in _STATUSES[2:]):
            rest = self._printed[call_id].news()
            fields["output"] = fields["output"] or rest
        if kind == "execute":
            in_title = fields["title"] if agent.command_in_title else None
            return {**fields, "command": _command(arguments) or in_title}
        if kind == "fetch":
            return {**fields, "url": _text(arguments.get("url"))}
        edits = [item for item in _objects(call.get("content")) if item.get("type") == "diff"]
        changes = [diffs.between(e["path"], e.get("oldText"), e.get("newText")) for e in edits]
        # Once the edit is made, what it replaced is no longer on the disk.
        if kind == "edit" and not changes and call_id not in self._with_diffs:
            changes = _edits_in(arguments, self._launch.cwd)
        if changes:
            self._with_diffs.add(call_id)
        places = _objects(call.get("locations"))
        if kind != "other":
            places += [arguments, *_objects(arguments.get("files"))]
        paths = dict.fromkeys(filter(None, (_first(place, *_PATH_KEYS) for place in places)))
        return {**fields, "paths": list(paths) or None, "diffs": changes or None}
