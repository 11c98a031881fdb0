"""Fenced blocks as their writer meant them: a fence inside a Python string does not end one.

Markdown wants a longer fence around such code, but models seldom write it. A string may also be
open by mistake, so a block goes on past a fence only if that makes it a valid program.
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


class _Splitter:
    def __init__(self, text: str) -> None:
        self._text, self._allowance = text, _PASSES * len(text)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        text, position = self._text, 0
        while opening := _OPENING.search(text, position):
            fences = _CLOSING.finditer(text, opening.end() - 1)
            end = next((fence.end() for fence in fences if _closes(opening, fence)), len(text))
            block = text[opening.start() : end]
            if ('"""' in block or "'''" in block) and language_of(opening["info"]) in PYTHON:
                block, end = self._whole_program(opening, end) or (block, end)
            yield text[position : opening.start()], block
            position = end
        yield text[position:], ""

    def _whole_program(self, opening: re.Match[str], end: int) -> tuple[str, int] | None:
        """The block as far as the first fence that is in no string, if that is past `end`."""
        margin = re.sub(r"[^>\t]", " ", opening["lead"])
        line_of_code = re.compile(rf"\n[ \t{'>' * ('>' in margin)}]{{0,{len(margin)}}}(.*)")
        lines, python, quote, reached = [], [], "", opening.end() - 1
        for found in line_of_code.finditer(self._text, reached):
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
        fence = fence_for("\n".join(lines))
        first = opening["lead"] + fence + language_of(opening["info"])
        return f"\n{margin}".join([first, *lines, fence]), reached


def prose_and_code(text: str) -> Iterator[tuple[str, str]]:
    """The text as pairs of prose and the fenced block after it, whose fence is long enough."""
    return iter(_Splitter(text))
