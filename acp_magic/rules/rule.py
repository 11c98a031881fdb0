"""Reading rules as users type them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
lazy from difflib import get_close_matches

from acp_magic.core.errors import BadInput
from acp_magic.rules import urls, words
from acp_magic.rules.paths import as_path
from acp_magic.rules.words import Word

_KINDS = ("read", "write", "shell", "url")
#: Other tools' names for our rule kinds. Read as an MCP server's name, each would match nothing.
_SYNONYMS = {
    **dict.fromkeys(("bash", "sh", "exec", "execute", "run", "command"), "shell"),
    **dict.fromkeys(("run_shell_command", "exec_command"), "shell"),
    **dict.fromkeys(("edit", "create", "delete", "write_file", "multiedit"), "write"),
    **dict.fromkeys(("view", "grep", "glob", "read_file"), "read"),
    **dict.fromkeys(("webfetch", "web_fetch", "websearch", "web_search", "network"), "url"),
}
#: As a deny rule, it covers all MCP servers.
EVERY_SERVER = "mcp__*"
_FORM = re.compile(r"([\w.@/-]+)\s*(?:\((.*)\))?", re.DOTALL)
# A parenthesis is plain text when quoted in a command, or in brackets in a path.
_COMMAND_MARKS = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[(),]""", re.DOTALL)
_MARKS = re.compile(r"\[[()]\]|[(),]")
_OPENS_COMMAND = re.compile(r"\s*shell\s*\(")
_EXAMPLES = "Rules look like read(.env), write(src/*.py), shell(git:*), url(github.com) or Server."


class Unenforceable(Exception):
    """An agent cannot be held to the deny rules."""

    def __init__(self, reason: str, way_out: str) -> None:
        self.reason, self.way_out = reason, way_out


@dataclass(frozen=True)
class Rule:
    #: read, write, shell, url or mcp
    kind: str
    text: str
    #: The path, command, address or tool; None for all of its kind.
    pattern: str | None = None
    server: str = ""
    #: Of a command: its words, and whether `:*` lets more follow.
    words: tuple[Word, ...] = ()
    open_ended: bool = False

    def __str__(self) -> str:
        return self.text


def parse_rules(texts: Iterable[str]) -> tuple[Rule, ...]:
    """Each text holds one rule, or several with commas between."""
    return tuple(dict.fromkeys(parse_rule(part) for text in texts for part in _parts(text)))


def _parts(text: str) -> Iterator[str]:
    while True:
        depth, end = 0, len(text)
        for mark in (_COMMAND_MARKS if _OPENS_COMMAND.match(text) else _MARKS).finditer(text):
            depth += (mark[0] == "(") - (mark[0] == ")")
            if depth < 0 or (depth == 0 and mark[0] == ","):
                end = mark.start()
                break
        if depth:
            raise _refusal(text.strip(), "has a parenthesis without its pair")
        yield text[:end].strip()
        if not (text := text[end + 1 :].strip()):
            return


def _refusal(text: str, problem: str, advice: str = _EXAMPLES) -> BadInput:
    return BadInput(f"The rule {text!r} {problem}. {advice}")


def parse_rule(text: str) -> Rule:
    if text == EVERY_SERVER:
        return Rule("mcp", text, server="*")
    form = _FORM.fullmatch(text)
    if not form or as_path(text) != text:
        raise _refusal(text, "cannot be read" if text else "is empty")
    name, pattern = form[1], form[2] and form[2].strip()
    if pattern == "":
        raise _refusal(text, "has nothing in its parentheses", f"For all of them, write {name}.")
    if name not in _KINDS:
        return _server_rule(text, name, pattern)
    if pattern and name == "shell":
        return _command_rule(text, pattern)
    if pattern and re.search(r"\)\s+[\w.-]+\(", pattern):
        raise _refusal(text, "seems to be several", "Put a comma between rules.")
    if pattern and name == "url" and not urls.is_pattern(pattern):
        raise _refusal(text, "names no host", "Write url(github.com) or url(https://*.api.com).")
    if pattern and name != "url":
        if pattern[0] == pattern[-1] in "'\"" and len(pattern) > 2:
            pattern = pattern[1:-1]
        if re.search(r"\{[^{}]*,[^{}]*\}|,\s|^\$\{?[A-Z]|:\*$", pattern):
            advice = "Give each path a rule of its own, with *, ** or ~ where needed."
            raise _refusal(text, "is not one path", advice)
    return Rule(name, text, pattern)


def _command_rule(text: str, pattern: str) -> Rule:
    command = words.split(pattern.removesuffix(":*"))
    if not command or any(word.computed for word in command):
        advice = "Give each command a rule of its own, with no variable, pipe or redirection."
        raise _refusal(text, "is not one plain command", advice)
    if len(command) == 1 and " " in command[0].text and "/" not in command[0].text:
        raise _refusal(text, "quotes the whole command", f"Write shell({command[0].text}).")
    return Rule("shell", text, pattern, words=command, open_ended=pattern.endswith(":*"))


def _meant(name: str) -> str | None:
    """The kind of rule that `name` is probably a typo of."""
    name = name.lower()
    jumbled = [kind for kind in _KINDS if sorted(kind) == sorted(name)]
    near = jumbled or get_close_matches(name, _KINDS, n=1, cutoff=0.66 if len(name) < 4 else 0.75)
    return _SYNONYMS.get(name) or (near[0] if near else None)


def _server_rule(text: str, name: str, tool: str | None) -> Rule:
    if name.startswith("mcp__"):
        name, _, named_tool = name.removeprefix("mcp__").partition("__")
        tool = tool or named_tool or None
    elif meant := _meant(name):
        advice = (
            f"Did you mean {text.replace(name, meant, 1)}? For an MCP server, write mcp__{text}."
        )
        raise _refusal(text, "is of no known kind", advice)
    if not re.match(r"[\w@]", name) or not re.fullmatch(r"\*|\w[\w.-]*", tool or "*"):
        raise _refusal(text, "is of no known kind, and names no MCP server or tool")
    return Rule("mcp", text, None if tool == "*" else tool, server=name)
