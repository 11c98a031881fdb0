"""HTML from template strings. Whatever is put into one is text, unless it is `Html` already."""

import re
from functools import cache
from html import escape
from itertools import accumulate
from string.templatelib import Template
from typing import Any

from acp_magic.core.text import printable

#: About as many characters as the narrowest card has on a line.
_LONG_WORD = 30


class Html(str):
    """Markup that is known to be safe. `+` gives a plain string, which would be escaped again."""

    __slots__ = ()


def _escaped(value: Any, in_tag: bool) -> str:
    if type(value) is Html:
        return value
    if isinstance(value, str):
        return escape(printable(value), quote=in_tag)
    return "".join([_escaped(part, in_tag) for part in value])


@cache
def _in_tag(strings: tuple[str, ...]) -> list[bool]:
    """For each gap. Outside a tag quotes stay as they are, as nbval compares saved markup."""
    return [before.rfind("<") > before.rfind(">") for before in accumulate(strings[:-1])]


def breakable(text: str) -> str:
    """Escaped. A long path may wrap after a slash, which is better than anywhere or not at all."""
    html = escape(text, quote=False)
    if len(text) < _LONG_WORD or "/" not in text:
        return html
    return re.sub(r"\S+", _with_breaks, html)


def _with_breaks(word: re.Match[str]) -> str:
    return re.sub(r"(?<=\w/)(?=\w)", "<wbr>", word[0]) if len(word[0]) > _LONG_WORD else word[0]


def markup(template: Template) -> Html:
    """Each value is a string, or an iterable of them, which is joined."""
    parts = [""] * (2 * len(template.strings) - 1)
    parts[::2] = template.strings
    parts[1::2] = map(_escaped, template.values, _in_tag(template.strings), strict=True)
    return Html("".join(parts))
