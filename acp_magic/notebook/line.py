"""Reading a magic's line: its flags, its words or target, and a prompt exactly as typed.

Neither argparse nor shlex will do: a prompt holds stray quotes and words that look like flags.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.core.flags import Flag
from acp_magic.core.options import FLAGS
from acp_magic.core.text import suggestion

_FLAG = re.compile(r"(--?[A-Za-z][\w-]*)(=|(?=\s)|$)")
_TARGETS = re.compile(r"[^\s,|]+(?:\s*[,|]\s*[^\s,|]*)*")


class Line(NamedTuple):
    targets: str | None
    options: dict[str, Any]
    rest: str


def first_word(text: str, flag: str) -> tuple[str, str]:
    """The first word, and what follows. Quotes and parentheses hold a word together."""
    kept: list[str] = []
    quote, depth, index = "", 0, 0
    while index < len(text) and (quote or depth or not text[index].isspace()):
        character = text[index]
        index += 1
        if character == quote or (character in "'\"" and not quote):
            quote = "" if quote else character
            if not depth:
                continue
        elif not quote and character in "()":
            depth = max(depth + (1 if character == "(" else -1), 0)
        elif not quote and not depth and text.startswith("\\ ", index - 1):
            character, index = " ", index + 1
        kept.append(character)
    if quote or depth:
        raise BadInput(f"The value of {flag} has an unclosed {quote or '('}.")
    return "".join(kept), text[index:]


def parse_arguments(
    text: str, flags: Mapping[str, Flag], magic: str
) -> tuple[list[str], dict[str, Any]]:
    """For a line with no prompt: its words and its checked flags, up to a comment."""
    words, given = list[str](), dict[str, Any]()
    while (text := text.strip()) and not text.startswith("#"):
        if flag := _FLAG.match(text):
            text = _take_flag(flag, text, given, flags, magic)
        else:
            word, text = first_word(text, magic)
            words.append(word)
    return words, {k: flags[k].checked(v, flags[k].spellings[0]) for k, v in given.items()}


def _take_flag(
    match: re.Match[str], text: str, options: dict[str, Any], flags: Mapping[str, Flag], magic: str
) -> str:
    flag, joined, rest = match[1], bool(match[2]), text[match.end() :]
    name = next((name for name, spec in flags.items() if flag in spec.spellings), None)
    if name is None:
        known = (spelling for spec in flags.values() for spelling in spec.spellings)
        nearest = "" if flag in ("--help", "-h") else suggestion(flag, known)
        advice = " Put -- before a prompt that begins with a dash." * (flags is FLAGS)
        raise BadInput(f"There is no flag {flag}.{nearest}\n{magic}? lists the flags.{advice}")
    spec = flags[name]
    if not spec.metavar:
        if joined:
            raise BadInput(f"{flag} takes no value.")
        if options.setdefault(name, flag != spec.off) != (flag != spec.off):
            raise BadInput(f"{' and '.join(spec.spellings)} cannot go together.")
        return rest
    rest = rest if joined else rest.lstrip()
    if not rest or (rest.startswith("--") and not joined and name != "args"):
        raise BadInput(f"{flag} needs a value: {flag} {spec.metavar}")
    value, rest = first_word(rest, flag)
    if spec.metavar.endswith(",..."):
        while rest.strip() and (value.endswith(",") or rest.lstrip().startswith(",")):
            more, rest = first_word(rest.lstrip(), flag)
            value += more
        options.setdefault(name, []).extend(filter(None, value.split(",")))
    elif spec.many:
        options.setdefault(name, []).append(value)
    elif options.setdefault(name, value) != value:
        raise BadInput(f"{flag} is given twice, with different values.")
    return rest


def parse_line(text: str, target_flag: str | None = None, *, above_cell: bool = False) -> Line:
    """With `target_flag`, the targets come after that flag instead of standing alone.

    `above_cell` says that the prompt is elsewhere, so that `#` begins a comment.
    """
    targets: str | None = None
    options: dict[str, Any] = {}
    while text := text.lstrip():
        if above_cell and text.startswith("#"):
            return Line(targets, options, "")
        if re.match(r"--(\s|$)", text):
            return Line(targets, options, text[3:])
        if (flag := _FLAG.match(text)) and flag[1] == target_flag:
            text = text[flag.end() :].lstrip()
            if not (named := _TARGETS.match(text)) or text.startswith("-"):
                raise BadInput(f"{target_flag} needs an agent: {target_flag} claude")
            targets, text = named[0], text[named.end() :]
        elif flag:
            text = _take_flag(flag, text, options, FLAGS, "%%acp")
        elif targets is None and target_flag is None and (named := _TARGETS.match(text)):
            targets, text = named[0], text[named.end() :]
        else:
            break
    return Line(targets, options, text)
