"""Deny rules as a Gemini CLI policy, which matches RE2 patterns against a call's JSON arguments.

Its hooks run only in trusted folders, and a rule that made it ask would outrank the user's own
denials. So these rules only deny, and go wider than ours where a pattern cannot tell.
"""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acp_magic.processes.launch import Extras
from acp_magic.rules import Rule, Unenforceable, paths, programs, subcommands, urls
from acp_magic.rules.words import Word

_SYSTEM_POLICIES = Path(
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli",
    "policies",
)
_SHELL = ["run_shell_command"]
_READ, _WRITE = ["read_file", "read_many_files"], ["write_file", "replace"]
_WHOLE_KIND = {
    "shell": _SHELL,
    "read": [*_READ, "grep_search", "glob", "list_directory", *_SHELL],
    "write": [*_WRITE, *_SHELL],
    "url": ["web_fetch", "google_web_search"],
}
# It tries each part of a compound command, and each inner shell's code, as a command too.
_COMMAND = r'\x00"command":"'
_PATH = r'\x00"(?:file_path|include)":'
_ANY = r"[^\x00]*"
_QUOTES = r"""['"\\]*"""
_BLANK = r"(?: |\\[tn])"
_EDGE = r"(?:[^\w.-]|\\[tn])"
_EXPANDS = r"[$`*?\[{]"
#: What a word is made of if the shell takes it as it is, and what else may be in one.
_PLAIN, _SPECIAL = r"[\w./=:@,+~-]", r"[^\w./=:@,+~ ;|)\x00-]"
#: A group cannot be repeated, so only this many options before a sub-command are told apart.
_OPTIONS = 3
_MAX_PATTERN = 1900
_PRINTERS = "cat|head|tail|grep|rg|sed|awk|cut|nl|tac|rev|paste|sort|uniq|less|more|diff|cp|git"

_Entry = Mapping[str, object]


def _spelled(glob: str, between: str = "") -> str:
    """A glob as a pattern, with `between` allowed between its characters."""
    wild = {"**/": _ANY, "**": _ANY, "*": r"[^/\x00]*", "/": r"/(?:[./]*/|)"}
    return between.join(
        wild.get(token)
        or ("." if token[0] in "?[" else token if token.isalnum() else rf"\x{{{ord(token):x}}}")
        for token in re.findall(r"\*\*/?|\[.[^]]*\]|.", glob, re.DOTALL)
    )


def _matching(tools: list[str], pattern: str) -> _Entry:
    # It silently skips a pattern that is longer, or that has a quantifier after a group.
    if len(pattern) > _MAX_PATTERN:
        raise Unenforceable("its policies cannot hold so long a pattern", "shorten it")
    return {"toolName": tools, "argsPattern": f"(?i){pattern}"}


def _word(word: Word) -> str:
    if re.fullmatch(r"-[a-zA-Z]+", word.text):  # Its letters may come in any order, or apart.
        return rf"-[a-z]*[{word.text[1:]}][a-z]*"
    return _spelled(word.glob or word.text, _QUOTES)


def _anywhere(words: Sequence[Word]) -> str:
    """The words in order, with any others between them."""
    return "".join(rf"{_BLANK}(?:{_ANY}{_BLANK}|){_QUOTES}{_word(w)}{_QUOTES}" for w in words)


def _arguments(denied: Sequence[Word]) -> Iterator[str]:
    """Each form that what follows the program may have."""
    path, rest = "", denied[1:]
    for command, wanted in subcommands.named_in(denied):
        valued = subcommands.WITH_VALUE.get(command, r"-[\w-]+")
        option = rf" +(?:(?:{valued}) +{_PLAIN}+|-{_PLAIN}*)"
        leading = f"(?:{option}|)" * _OPTIONS
        # Where the sub-command cannot be told, or runs another, the words count anywhere.
        passing = "".join(rf"| +{name}" for name in subcommands.PASSING_ON[command])
        hidden = rf" *{_PLAIN}*{_SPECIAL}| +(?:{valued}) +{_PLAIN}*{_SPECIAL}| +[+]"
        alias = rf" +-{_PLAIN}* *{_PLAIN}*{subcommands.ALIAS}"
        yield rf"{path}{leading}(?:(?:{hidden}|{alias}){_ANY}{passing}){_anywhere(rest)}"
        yield rf"{path}{option * _OPTIONS} +-{_ANY}{_anywhere(rest)}"
        path += rf"{leading}{_BLANK} *{_QUOTES}{_word(wanted)}{_QUOTES}"
        rest = rest[1:]
    yield path + _anywhere(rest)


def _for_command(rule: Rule) -> Iterator[_Entry]:
    program = _word(rule.words[0])
    wrapper = rf"(?:\w+=|(?:{'|'.join(sorted(programs.WRAPPERS))}){_BLANK})(?:{_ANY}{_BLANK}|)"
    start = rf"{_COMMAND}(?:{wrapper}|){_QUOTES}(?:[^ \x00]*/|){program}{_QUOTES}"
    end = rf"(?:{_BLANK}|[;&|<>)\x00]|\"\x00|\"\}})"
    patterns = [start + arguments + end for arguments in _arguments(rule.words)]
    if max(map(len, patterns)) > _MAX_PATTERN:  # The wider form is shorter.
        patterns = [start + _anywhere(rule.words[1:]) + end]
    yield from (_matching(_SHELL, pattern) for pattern in patterns)
    if rule.words[1:]:
        yield _matching(_SHELL, rf"{start}{_BLANK} *[^ \x00]*{_EXPANDS}")


def _for_path(kind: str, pattern: str, cwd: str) -> Iterator[_Entry]:
    tools = _READ if kind == "read" else _WRITE
    for tail in paths.tails(pattern, cwd):
        yield _matching(tools, rf'{_PATH}{_ANY}["/@ ]{_spelled(tail, _QUOTES)}["/ \\]')
        # After a `cd` a command needs only part of the path.
        names = [name for name in tail.split("/") if name.strip("*")]
        last = _spelled(names[-1], _QUOTES) if names else ""
        yield _matching(_SHELL, rf"{_COMMAND}(?:{_ANY}{_EDGE}|){last}{last and _EDGE}")
    yield _matching(tools, rf"{_PATH}{_ANY}(?:/\.\./|%[0-9a-f]{{2}})")
    if kind == "read":
        yield {"toolName": ["grep_search", "read_many_files"]}
        searches = rf"(?:rg|git grep|[ef]?grep{_ANY} {_QUOTES}-(?:[a-z]*[rd]|-rec|-der|-dir)\w*)\b"
        yield _matching(_SHELL, rf"{_COMMAND}(?:{_ANY}{_EDGE}|){searches}")
        yield _matching(_SHELL, rf"{_COMMAND}(?:{_PRINTERS}){_BLANK}{_ANY}{_EXPANDS}")


def _entries(rule: Rule, cwd: str) -> Iterator[_Entry]:
    if rule.kind == "mcp":
        yield {"mcpName": rule.server, "toolName": rule.pattern or "*"}
    elif rule.pattern is None:
        yield {"toolName": _WHOLE_KIND[rule.kind]}
        if rule.kind == "url":
            yield _matching(_SHELL, rf"{_COMMAND}(?:{_ANY}://|(?:curl|wget)\b)")
    elif rule.kind == "shell":
        yield from _for_command(rule)
    elif rule.kind == "url":
        host = _spelled(urls.host_of(rule.pattern).lstrip("*"), _QUOTES)
        yield {"toolName": ["google_web_search"]}
        yield _matching(["web_fetch"], host)
        yield _matching(_SHELL, _COMMAND + _ANY + host)
    else:
        yield from _for_path(rule.kind, rule.pattern, cwd)


def as_policy(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    if any(_SYSTEM_POLICIES.glob("*.toml")):
        reason = f"it ignores further policies while there are some in {_SYSTEM_POLICIES}"
        raise Unenforceable(reason, "have the rule added there")
    system = env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or _SYSTEM_POLICIES.parent / "settings.json"
    if Path(system).is_file() and b"adminPolicyPaths" in Path(system).read_bytes():
        reason = f"our policy would take the place of those named in {system}"
        raise Unenforceable(reason, "have the rule added there")
    lines = []
    for rule in denied:
        refusal = {"decision": "deny", "priority": 999, "denyMessage": f"Denied by --deny {rule}"}
        for entry in _entries(rule, cwd):
            fields = {**entry, **refusal}.items()
            lines += [
                "[[rule]]",
                *(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in fields),
            ]
    return Extras(["--admin-policy={scratch}/deny.toml"], files={"deny.toml": "\n".join(lines)})
