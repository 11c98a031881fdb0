"""The program that an agent runs before each tool call, to have it judged by the deny rules."""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from acp_magic.core.data import strings_in
from acp_magic.core.text import one_line
from acp_magic.core.turn import ToolCall
from acp_magic.rules import denying, parse_rules

#: Tool names that several agents share. Each agent's file adds its own.
_COMMON_KINDS = {
    **dict.fromkeys(("bash", "powershell"), "execute"),
    **dict.fromkeys(("grep", "glob"), "search"),
    **dict.fromkeys(("edit", "apply_patch"), "edit"),
    **dict.fromkeys(("web_fetch", "web_search"), "fetch"),
    "lsp": "read",
    # A sub-agent's prompt is no command. Its own calls come here too.
    **dict.fromkeys(("agent", "task"), "think"),
}
_PATH_KEYS = ("path", "paths", "file_path", "filePath", "notebook_path")
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)", re.MULTILINE)


def _calls(name: str, kind: str | None, given: Any, folder: str) -> Iterator[ToolCall]:
    """What the tool call amounts to. A patch may come inside a command."""
    arguments = given if isinstance(given, dict) else {}
    if kind is None:  # Like an MCP tool, it is judged by its name and arguments.
        yield ToolCall("", name=f"mcp__{name.removeprefix('mcp__')}", input=given)
        return
    if kind == "execute" or name == "apply_patch":
        if patched := _PATCHED.findall("\n".join(strings_in(given))):
            yield ToolCall("", kind="edit", paths=[os.path.join(folder, p) for p in patched])
        if patched and name == "apply_patch":
            return
    named = list(strings_in([arguments.get(key) for key in _PATH_KEYS]))
    yield ToolCall(
        "",
        kind=kind,
        name=name,
        command=arguments.get("command") if kind == "execute" else None,
        url=arguments.get("url"),
        paths=named or ([folder] if kind == "search" else []),
        input={"cwd": os.path.join(folder, arguments.get("directory") or "")},
    )


def main() -> None:
    """Exit status 2 blocks the call, and the agent passes standard error on to its model."""
    cwd, texts, own_kinds, fields, json_verdict = json.loads(bytes.fromhex(sys.argv[1]))
    rules, event = parse_rules(texts), json.load(sys.stdin.buffer)
    name, given = (event[field] for field in fields)
    kind = (_COMMON_KINDS | own_kinds).get(name.lower())
    if isinstance(given, str) and given.startswith("{"):
        given = json.loads(given)
    for call in _calls(name, kind, given, event.get("cwd") or cwd):
        if rule := denying(rules, call, cwd):
            subject = one_line(call.command or call.url or " ".join([name, *call.files]), 200)
            reason = f"Denied by --deny {rule}\n{subject}"
            if json_verdict:
                print(
                    json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason})
                )
                return
            print(reason, file=sys.stderr)
            sys.exit(2)
