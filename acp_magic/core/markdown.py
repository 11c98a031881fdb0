"""Parsing Markdown as models write it, which is not quite CommonMark.

A parser would find a heading in a formula, a new cell at a `|` in code, emphasis in a URL and raw
HTML at a `<`. So those are masked first, as hex digits between two noncharacters.
"""

import re
from collections.abc import Iterator
from typing import Any

from pyromark import Markdown, Options

from acp_magic.core.fences import language_of, prose_and_code

MASK = "\ufdd0"
_END = "\ufdd1"
_MASKED = re.compile(f"{MASK}((?:[0-9a-f]{{2}})++){_END}")
_TEX = r"(?:[^$`\\\n]|\\.)"
#: Each begins with a literal character, which lets the search skip ahead.
_KINDS = (
    r"\\[\\$<`]",
    r"``.+?``",
    r"`[^`\n]++`",
    # On lines of their own, dollars may also hold empty lines.
    r"\$\$[ \t]*\n(?:[^$`\\]|\\[\s\S]|\$(?!\$)){1,4000}+\$\$",
    rf"\$\$(?:{_TEX}|\\?\n(?!\s*\n)|\$(?!\$)){{1,4000}}+\$\$",
    # Not prices, a unit in brackets, a column in R, or the shell's variables.
    rf"\$(?:(?<![A-Za-z\d$]\$)|(?=[_^\\]))(?![\s)]){_TEX}{{1,2000}}+(?<![\s(])\$"
    r"(?![\d$])(?!(?<=[:/|,=.;-]\$)[\w{(])",
    r"\\\((?:[^`\\\n]|\\[^()\n]|\n(?!\s*\n)){1,2000}+\\\)",
    r"\\\[(?:[^`\\]|\\[^\[\]]){1,4000}+\\\]",
    *(
        rf"{scheme}://(?<!\]\({scheme}://)(?<!<{scheme}://)(?<!\]: {scheme}://)"
        r"(?:[^\s<>`|\[\]()\u3000-\u303f\uff00-\uffef]|\([^\s()]*+\))+(?<![.,;:!?*_~'\"])"
        for scheme in ("https", "http", "file")
    ),
    r"<br ?/?>",
    r"<(?<!\]\(<)(?<!\]: <)(?=[A-Za-z/!?])(?![\w.+-]++[:@][^\s<>]++>)",
)
_MISREAD = re.compile("|".join(_KINDS))
_TABLE = re.compile(r"(?m)^((?=.*\|).*+\n(?=.*\|)(?=.*-)[ \t>|:-]++$(?:\n(?=.*\|).*+)*+)")
_BAR = re.compile(r"(?<!\\)\|")
_parser = Markdown(
    options=Options.ENABLE_TABLES | Options.ENABLE_STRIKETHROUGH | Options.ENABLE_TASKLISTS
)

#: As pyromark gives them, each with its range in the UTF-8 bytes of the masked text.
type Events = Iterator[tuple[Any, Any]]


def _hidden(text: str) -> str:
    return f"{MASK}{text.encode().hex()}{_END}"


_PIPE = _hidden("|")


def _mask(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == "`":
        return _BAR.sub(_PIPE, text) if "|" in text else text
    if text[0] == "\\" and len(text) == 2:
        return text
    if text[1:2] == "[" and not re.search(r"[\s=^_\\]", text[2:-2]):
        return text  # An escaped bracket, as in \[1\].
    return _hidden(text)


def _cell_count(row: str) -> int:
    return len(_BAR.split(row.strip(" \t>").removeprefix("|").removesuffix("|")))


def _masked_table(table: str) -> str:
    """No mask spans two rows, and one spans a bar only in a row that has too many."""
    rows = table.split("\n")
    columns = _cell_count(rows[1])
    parts = ([row] if _cell_count(row) > columns else _BAR.split(row) for row in rows)
    return "\n".join("|".join([_MISREAD.sub(_mask, part) for part in row]) for row in parts)


def _masked_prose(prose: str) -> str:
    if "|" not in prose:
        return _MISREAD.sub(_mask, prose)
    parts = _TABLE.split(prose)
    parts[::2] = [_MISREAD.sub(_mask, part) for part in parts[::2]]
    parts[1::2] = map(_masked_table, parts[1::2])
    return "".join(parts)


def masked(text: str) -> str:
    pairs = prose_and_code(text.replace(MASK, "\ufffd"))
    return "".join([_masked_prose(prose) + code for prose, code in pairs])


def pieces(text: str) -> list[str]:
    """Every second one, from the second, is what a mask stood for."""
    split = _MASKED.split(text)
    split[1::2] = [bytes.fromhex(digits).decode(errors="replace") for digits in split[1::2]]
    return split


def unmasked(text: str) -> str:
    return "".join(pieces(text)) if MASK in text else text


def parsed(masked_text: str) -> Events:
    return _parser.events_with_range(masked_text, merge_text=True)


def code_block(start: Any, events: Events) -> tuple[str, str]:
    """The language and the code of the block that `start` begins. It takes that block's events."""
    parts = []
    for event, _ in events:
        if "End" in event:
            break
        parts.append(event["Text"])
    kind = start["CodeBlock"]
    return "" if kind == "Indented" else language_of(kind["Fenced"]), unmasked("".join(parts))


def fenced_blocks(text: str) -> Iterator[tuple[str, str]]:
    """The language and content of each."""
    events = parsed(masked(re.sub(r"\r\n?", "\n", text)))
    for event, _ in events:
        match event:
            case {"Start": {"CodeBlock": {"Fenced": _}} as start}:
                yield code_block(start, events)


def last_block(text: str) -> tuple[str, str]:
    """All but the last top-level block, and that block. A formula that is open is not cut."""
    source = masked(text)
    encoded, depth, cut = source.encode(), 0, 0
    open_formula = re.search(rb"(?m)^[ \t]*(\$\$|\\\[)[^`]{0,4000}+\Z", encoded[-4000:])
    limit = len(encoded) - len(open_formula[0] if open_formula else b"")
    for event, span in parsed(source):
        if depth == 0 and span["start"] <= limit:
            cut = encoded.rfind(b"\n", 0, span["start"]) + 1
        depth += ("Start" in event) - ("End" in event)
    return unmasked(encoded[:cut].decode()), unmasked(encoded[cut:].decode())
