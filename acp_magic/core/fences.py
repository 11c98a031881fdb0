"""Fenced blocks as their writer meant them: a fence inside a Python string does not end one.

Markdown wants a longer fence around such code, but models seldom write it. A string may also be
open by mistake, so a block goes on past a fence only if that makes it a valid program.
"""

import ast
import re
from textwrap import dedent

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

PYTHON = {"", "python", "python3", "py", "py3", "ipython", "ipython3"}

#: Looking ahead may read this many times the answer's length, which keeps the time linear.
_PASSES = 8
_COMMENT_OR_STRING = re.compile(
    r"""#.*|(?P<opening>"{3}|'{3})(?:\\.|(?!(?P=opening)).)*+(?P<closing>(?P=opening))?"""
    r"""|(?P<quote>["'])(?:\\.|(?!(?P=quote)).)*+(?P=quote)?"""
)
_MAGIC = re.compile(r"^(\s*+)(?:(?:[\w, ]+= *)?(?:%%?[a-zA-Z]|!(?!=)).*|[\w.]+\?\??)$")


def language_of(fence: Token) -> str:
    return re.split(r"[^\w+#-]", fence.info.lower().lstrip(" {."))[0]


def _left_open(line: str) -> str:
    """The triple quote of the string that goes on after this line, if one does."""
    for found in _COMMENT_OR_STRING.finditer(line):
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


def _extend(fence: Token, state: StateBlock, start: int, limit: int) -> None:
    """Move the block's end to the first fence that is in no string."""
    closing = re.compile(rf" {{0,3}}{fence.markup}+[ \t]*")
    indent, quote, closed = state.sCount[start], "", False
    allowance = state.env.setdefault("lookahead", _PASSES * len(state.src))
    code: list[str] = []
    for number in range(start + 1, limit):
        line = state.getLines(number, number + 1, indent, False)
        allowance -= len(line) + 1
        if not quote:
            outdented = state.sCount[number] < state.blkIndent and not state.isEmpty(number)
            closed = not outdented and bool(closing.fullmatch(line))
            if closed or outdented:
                break
            line = _MAGIC.sub(r"\1pass", line)
        if allowance < 0:
            break
        code.append(line)
        quote = _left_open(quote + line)
    state.env["lookahead"] = allowance
    end = start + 1 + len(code)
    if end + closed > state.line and allowance >= 0 and not quote and _is_program(code):
        state.line = end + closed
        fence.content = state.getLines(start + 1, end, indent, True)
        fence.map = [start, state.line]


def _fence(state: StateBlock, start: int, limit: int, silent: bool) -> bool:
    found = rules_block.fence(state, start, limit, silent)
    if found and not silent:
        fence = state.tokens[-1]
        if ('"""' in fence.content or "'''" in fence.content) and language_of(fence) in PYTHON:
            _extend(fence, state, start, limit)
    return found


def whole_programs(parser: MarkdownIt) -> None:
    """A plug-in for markdown-it."""
    interrupts = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.at("fence", _fence, {"alt": interrupts})
