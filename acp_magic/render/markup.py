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


def _add(parts: list[str], value: Any, in_tag: bool) -> None:
    if type(value) is Html:
        parts.append(value)
    elif isinstance(value, str):
        parts.append(value and escape(printable(value), quote=in_tag))
    else:
        for each in value:
            _add(parts, each, in_tag)


@cache
def _in_tag(strings: tuple[str, ...]) -> list[bool]:
    """For each gap."""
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
    first, *later = template.strings
    parts = [first]
    for value, in_tag, string in zip(
        template.values, _in_tag(template.strings), later, strict=True
    ):
        _add(parts, value, in_tag)
        parts.append(string)
    return Html("".join(parts))
