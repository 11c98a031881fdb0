"""Reading ACP tool calls into the fields of `ToolCall`.

Rules match on a call's kind, command and paths. Agents that leave those out of the standard
fields still give them in the tool's raw input, so that is read too.
"""

import json
import os
import shlex

from acp_magic.core.events import Diff
from acp_magic.processes.launch import Launch
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.outputs import GrowingOutputs
from acp_magic.transports.sizes import Malformed, size_of_json
lazy from acp_magic.transports import diffs

_STATUSES = ("pending", "in_progress", "completed", "failed")
_PATH_KEYS = ("path", "file_path", "filePath")
_OUTPUT_KEYS = (
    "stdout",
    "stderr",
    "output",
    "formatted_output",
    "content",
    "result",
    "error",
    "message",
)


def text_or_none(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _first(arguments: Json, *keys: str) -> str | None:
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str)), None)


def content_text(block: Json) -> str:
    """A content block as Markdown."""
    match block.get("type"):
        case "text" if isinstance(text := block.get("text"), str | None):
            return text or ""
        case "text":
            raise Malformed("a block of text holds something else")
        case "resource_link":
            return f"[{block.get('name')}]({block.get('uri')})"
        case "resource":
            return text_or_none(block["resource"].get("text")) or ""
        case "image" | "audio" as kind:
            return f"[{kind}]"
    return ""


def _command(arguments: Json) -> str | None:
    command = arguments.get("command") or arguments.get("cmd")
    if isinstance(command, list):
        return shlex.join(map(str, command))
    several = arguments.get("commands")
    if command is None and isinstance(several, list) and all(map(text_or_none, several)):
        return "\n".join(several) or None
    return text_or_none(command)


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


def meta_of(part: Json, *path: str) -> Json:
    """Its `_meta`, or an object inside that. Any of them may be null."""
    found = part.get("_meta")
    if found is None:
        return {}
    for key in path:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _raw_text(raw: object) -> str:
    """The text in a tool's raw output; or if none can be told, its JSON."""
    if isinstance(raw, list):
        return "\n".join(map(_raw_text, raw))
    if isinstance(raw, dict):
        if raw.get("type") == "text":
            return content_text(raw)
        if printed := [raw[key] for key in _OUTPUT_KEYS if raw.get(key) is not None]:
            return "\n".join(filter(None, map(_raw_text, printed)))
    if isinstance(raw, str):
        return raw
    return "" if raw in (None, {}) else json.dumps(raw, ensure_ascii=False)


def _output(call: Json) -> str | None:
    if content := call.get("content"):
        blocks = _objects([item.get("content") for item in _objects(content)])
        return "\n".join(map(content_text, blocks)) or None
    raw = call.get("rawOutput")
    if raw is None or isinstance(raw, str):
        return raw or None
    size_of_json(raw)  # Refuses what is nested too deeply to read.
    return _raw_text(raw) or None


class ToolReader:
    """Lasts one turn, as later messages about a call leave out what earlier ones said."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._kinds: dict[object, str] = {}
        self._known_kinds: dict[object, str] = {}
        self._first_titles: dict[object, str] = {}
        self.printed = GrowingOutputs()
        self._with_diffs: set[object] = set()

    def _name(self, call: Json, name: str | None) -> str | None:
        """MCP tools get the same name, mcp__SERVER__TOOL, on every agent."""
        name = name or text_or_none(call.get("name"))
        if name and name.startswith("mcp__"):
            return name
        # A title may be the model's own words, so it names a tool only if the kind agrees.
        first_title = self._first_titles.setdefault(call["toolCallId"], str(call.get("title")))
        label = name or first_title
        if call.get("kind") == "other" and " " not in label:
            for server in sorted(self._launch.mcp_servers, key=len, reverse=True):
                if label.startswith((f"{server}-", f"{server}_")):
                    return f"mcp__{server}__{label[len(server) + 1 :]}"
        return name

    def _kind(self, call: Json, name: str | None) -> str:
        """The latest kind counts, as an agent may guess one from the name and then correct it."""
        call_id = call["toolCallId"]
        label = name or str(call.get("title")).partition(":")[0]
        if known := self._launch.agent.tool_kinds.get(label):
            self._known_kinds[call_id] = known
        if stated := text_or_none(call.get("kind")):
            self._kinds[call_id] = stated
        return self._known_kinds.get(call_id) or self._kinds.get(call_id, "other")

    def fields(self, call: Json, name: str | None, parent: str | None) -> Json:
        """None stands for a field that this message does not mention."""
        agent, call_id, name = self._launch.agent, call["toolCallId"], self._name(call, name)
        kind = self._kind(call, name)
        arguments = call["rawInput"] if isinstance(call.get("rawInput"), dict) else {}
        fields = {
            "title": text_or_none(call.get("title")),
            "kind": kind,
            "status": call.get("status") if call.get("status") in _STATUSES else None,
            "name": name,
            "input": call.get("rawInput") or None,
            "output": _output(call),
            "parent": parent,
        }
        if delta := meta_of(call, "terminal_output_delta"):
            fields["output"] = self.printed.add(call_id, delta["data"])
        if call_id in self.printed and (not delta or fields["status"] in _STATUSES[2:]):
            rest = self.printed.unreported(call_id)
            # Its raw output may then hold no more than an exit code.
            fields["output"] = (fields["output"] or rest) if delta or call.get("content") else rest
        if kind == "execute":
            in_title = fields["title"] if agent.command_in_title else None
            return {**fields, "command": _command(arguments) or in_title}
        if kind == "fetch":
            return {**fields, "url": text_or_none(arguments.get("url"))}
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
