"""Fenced blocks as their writer meant them, rewritten so that a parser agrees.

A fence inside a Python string does not end one. Markdown wants a longer fence around such code, but
models seldom write it. A string may also be open by mistake, so a block goes on past a fence only
if that makes it a valid program. Nor does a line at the margin end a block that began in a list.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
lazy import ast
lazy from textwrap import dedent

from acp_magic.core.text import fence_for

PYTHON = {"", "python", "python3", "py", "py3", "ipython", "ipython3"}

#: Looking ahead may read this many times the answer's length, which keeps the time linear.
_PASSES = 8
_OPENING = re.compile(
    r"(?m)^(?P<lead>(?:[ \t>]|[-*+] |\d{1,9}[.)] )*+)(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?P<info>.*)\n"
)
_CLOSING = re.compile(r"\n(?P<lead>[ \t>]*+)(?P<fence>`{3,}+|~{3,}+)[ \t]*+(?=\n|\Z)")
# Compiled on first use, as few blocks hold a long string.
_COMMENT_OR_STRING = (
    r"""#.*|(?P<opening>"{3}|'{3})(?:\\.|(?!(?P=opening)).)*+(?P<closing>(?P=opening))?"""
    r"""|(?P<quote>["'])(?:\\.|(?!(?P=quote)).)*+(?P=quote)?"""
)
_MAGIC = r"^(\s*+)(?:(?:[\w, ]+= *)?(?:%%?[a-zA-Z]|!(?!=)).*|[\w.]+\?\??)$"


@lru_cache(maxsize=64)
def language_of(info: str) -> str:
    """From what follows an opening fence."""
    return re.split(r"[^\w+#-]", info.lower().lstrip(" {."))[0]


def _left_open(line: str) -> str:
    """The triple quote of the string that goes on after this line, if one does."""
    for found in re.finditer(_COMMENT_OR_STRING, line):
        if found["opening"] and not found["closing"]:
            return found["opening"]
    return ""


def _is_program(lines: list[str]) -> bool:
    # Escapes are taken out, as the parser would warn of those that it does not know.
    source = re.sub(r"\\N\{[\w -]*\}|\\.", "_", dedent("\n".join(lines)))
    try:
        ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    return True


def _closes(opening: re.Match[str], fence: re.Match[str] | None) -> bool:
    return bool(
        fence
        and fence["fence"].startswith(opening["fence"])
        and len(fence["lead"]) < len(opening["lead"]) + 4
    )


def _lines(opening: re.Match[str], end: int) -> Iterator[re.Match[str]]:
    """Those after the opening. Group 1 is without the margin, as far as the first line has one."""
    text, blank = opening.string, r"[ \t>]" if ">" in opening["lead"] else r"[ \t]"
    first = re.compile(rf"(?:{blank}*+\n)*+({blank}*+)").match(text, opening.end())
    width = min(len(opening["lead"]), len(first[1]) if first else 0)
    return re.compile(rf"\n{blank}{{0,{width}}}(.*)").finditer(text, opening.end() - 1, end)


def _rewritten(opening: re.Match[str], lines: list[str]) -> str:
    margin, fence = re.sub(r"[^>\t]", " ", opening["lead"]), fence_for("\n".join(lines))
    first = opening["lead"] + fence + language_of(opening["info"])
    return f"\n{margin}".join([first, *lines, fence])


class _Splitter:
    def __init__(self, text: str) -> None:
        self._text, self._allowance = text, _PASSES * len(text)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        text, position = self._text, 0
        while opening := _OPENING.search(text, position):
            prose, (block, position) = text[position : opening.start()], self._block(opening)
            yield prose, block
        yield text[position:], ""

    def _block(self, opening: re.Match[str]) -> tuple[str, int]:
        """Its text, and where it ends."""
        fences = _CLOSING.finditer(self._text, opening.end() - 1)
        closing = next((fence for fence in fences if _closes(opening, fence)), None)
        end = closing.end() if closing else len(self._text)
        block = self._text[opening.start() : end]
        has_string = ('"""' in block or "'''" in block) and language_of(opening["info"]) in PYTHON
        if has_string and (whole := self._whole_program(opening, end)):
            return whole
        if closing and opening["lead"]:
            block = _rewritten(opening, [line[1] for line in _lines(opening, closing.start())])
        return block, end

    def _whole_program(self, opening: re.Match[str], end: int) -> tuple[str, int] | None:
        """The block as far as the first fence that is in no string, if that is past `end`."""
        lines, python, quote, reached = [], [], "", 0
        for found in _lines(opening, len(self._text)):
            reached = found.end()
            self._allowance -= len(found[0])
            if self._allowance < 0:
                return None
            if not quote and _closes(opening, _CLOSING.match(found[0])):
                break
            lines.append(found[1])
            python.append(found[1] if quote else re.sub(_MAGIC, r"\1pass", found[1]))
            quote = _left_open(quote + python[-1])
        if reached <= end or quote or not _is_program(python):
            return None
        return _rewritten(opening, lines), reached


def prose_and_code(text: str) -> Iterator[tuple[str, str]]:
    """The text as pairs of prose and the fenced block after it."""
    return iter(_Splitter(text))


def open_fence(text: str) -> str:
    """The opening line of the block that the text ends in, without its margin; or nothing."""
    *pairs, (last_prose, _) = prose_and_code(f"{text}\n.")
    opening = None if last_prose else _OPENING.match(pairs[-1][1])
    return f"{opening['fence']}{language_of(opening['info'])}\n" if opening else ""
