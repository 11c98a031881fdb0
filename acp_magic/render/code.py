"""A block of code as HTML. Pygments' class names take their colours from the notebook's theme."""

from functools import cache, lru_cache
from html import escape
from itertools import groupby
from typing import Any

lazy from pygments.lexer import Lexer
lazy from pygments.lexers import get_lexer_by_name
lazy from pygments.token import STANDARD_TYPES
lazy from pygments.util import ClassNotFound

from acp_magic.render import styles
from acp_magic.render.diffs import coloured
from acp_magic.render.markup import Html

#: Larger code blocks are shown plain: highlighting would take longer than reading on.
MAX_HIGHLIGHTED = 50_000
# No theme colours plain names or spaces, and they would be half of the page's elements.
_UNCOLOURED = ("n", "w")
_FRAME = styles.pre(Html("\0"), "margin:0 0 .8em;border-radius:6px").split("\0")


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


@cache
def _css_class(kind: Any) -> str:
    name = STANDARD_TYPES[kind] if kind in STANDARD_TYPES else _css_class(kind.parent)
    return "" if name in _UNCOLOURED else name


@lru_cache(maxsize=1024)  # A block is drawn at each repaint, and once more at the end.
def _highlighted(code: str, lexer: Lexer) -> str:
    parts = []
    for name, tokens in groupby(lexer.get_tokens(code), lambda token: _css_class(token[0])):
        text = escape("".join(text for _, text in tokens), quote=False)
        parts.append(f'<span class="{name}">{text}</span>' if name else text)
    return "".join(parts)


def _body(code: str, language: str) -> str:
    if language and len(code) <= MAX_HIGHLIGHTED:
        if language in ("diff", "patch", "udiff"):
            return coloured(code.removesuffix("\n").split("\n"))
        if lexer := _lexer(language):
            return _highlighted(code, lexer)
    return escape(code, quote=False)


def code_block(code: str, language: str = "") -> str:
    return _body(code, language).removesuffix("\n").join(_FRAME)
