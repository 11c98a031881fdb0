"""Allow rules, read narrowly: each thing that a call needs must have a rule of its own."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.core.turn import WRITING_KINDS, ToolCall
from acp_magic.rules import folders, paths, shell, urls
from acp_magic.rules.calls import READING_KINDS, folder_of, mcp_name
from acp_magic.rules.rule import Rule, parse_rules
from acp_magic.rules.words import Word

#: After one of these, a relative path may mean another file than it seems to.
_MOVERS = {"cd", "pushd", "popd", "builtin", "command", "eval", "source", ".", "time", "ln", "mv"}


class _Need(NamedTuple):
    kind: str
    #: A resolved file, an address or `SERVER__TOOL`; or else the words of a command.
    #: With neither, only a rule for the whole kind will do.
    subject: str | None = None
    words: tuple[Word, ...] = ()


def _file_needs(kind: str, files: Iterable[str], folder: str) -> list[_Need]:
    return [_Need(kind, file) for path in files for file in sorted(paths.resolved(path, folder))]


def _command_needs(line: str, folder: str, cwd: str) -> Iterator[_Need]:
    try:
        script = shell.parse(line)
    except shell.Unreadable:
        yield from map(_Need, ["shell", "write"] if ">" in line else ["shell"])
        return
    if not script.plain or not script.commands:
        yield _Need("shell")
    commands = folders.needing_rules(script, folder, cwd)
    yield from (_Need("shell", words=tuple(command)) for command in commands)
    moves = not script.plain or any(command[0].text in _MOVERS for command in script.commands)
    for kind, targets in (("read", script.reads), ("write", script.writes)):
        for target in targets:
            if target.exact and (os.path.isabs(target.text) or not moves):
                yield from _file_needs(kind, [target.text], folder)
            else:
                yield _Need(kind)


def _needs(call: ToolCall, cwd: str) -> list[_Need]:
    """Empty if no rule can allow it."""
    try:
        return _needs_of_kind(call, cwd)
    except OSError:  # A link could not be followed.
        return []


def _needs_of_kind(call: ToolCall, cwd: str) -> list[_Need]:
    if name := mcp_name(call):
        return [_Need("mcp", name)]
    if call.kind == "execute":
        return list(_command_needs(call.command or "", folder_of(call, cwd), cwd))
    if call.kind == "fetch" and not (call.url or "").strip().lower().startswith("file:"):
        return [_Need("url", call.url)]
    if call.kind in WRITING_KINDS or call.kind in READING_KINDS:
        kind = "write" if call.kind in WRITING_KINDS else "read"
        return _file_needs(kind, call.files, cwd) or [_Need(kind)]
    return []


def _meets(rule: Rule, need: _Need, cwd: str) -> bool:
    if rule.kind != need.kind:
        return False
    if rule.kind == "mcp":
        server, _, tool = str(need.subject).partition("__")
        return rule.server == server and rule.pattern in (None, tool)
    if rule.pattern is None:
        return True
    if rule.kind == "shell":
        return rule.words == (need.words[: len(rule.words)] if rule.open_ended else need.words)
    if need.subject is None:
        return False
    if rule.kind == "url":
        return urls.narrowly(rule.pattern, need.subject)
    return paths.narrowly(rule.pattern, need.subject, cwd)


def allowing(rules: Sequence[Rule], call: ToolCall, cwd: str) -> Rule | None:
    """One of the rules that together allow every part of the call; None if they do not."""
    if not any(rule.kind == "shell" or call.kind != "execute" or rule.server for rule in rules):
        return None
    first = None
    for need in dict.fromkeys(_needs(call, cwd)):
        rule = next((rule for rule in rules if _meets(rule, need, cwd)), None)
        if rule is None:
            return None
        first = first or rule
    return first


def _narrowest(need: _Need, cwd: str) -> str:
    if need.words:
        spelled = " ".join(map(str, need.words))
        return f"shell({spelled[:-2]}\\:*'')" if spelled.endswith(":*") else f"shell({spelled})"
    if need.subject is None:
        return ""
    if need.kind == "url":
        return f"url({urls.origin(need.subject)})"
    if need.kind == "mcp":
        server, _, tool = need.subject.partition("__")
        try:
            return str(*parse_rules([f"{server}({tool})"]))
        except BadInput:
            return f"mcp__{server}({tool})"
    return f"{need.kind}({paths.literal(need.subject, cwd)})"


def grants_for(call: ToolCall, cwd: str) -> tuple[Rule, ...]:
    """The narrowest rules that allow the call; none if only a whole kind would."""
    needs = list(dict.fromkeys(_needs(call, cwd)))
    try:
        grants = [parse_rules([_narrowest(need, cwd)]) for need in needs]
    except BadInput:
        return ()
    fit = all(
        len(rules) == 1 and rules[0].pattern and _meets(rules[0], need, cwd)
        for rules, need in zip(grants, needs, strict=True)
    )
    return tuple(dict.fromkeys(rules[0] for rules in grants)) if fit else ()
