"""HTML from template strings. Whatever is put into one is text, unless it is `Html` already."""

from html import escape
from string.templatelib import Template
from typing import Any

from acp_magic.core.text import printable


class Html(str):
    """Markup that is known to be safe. `+` gives a plain string, which would be escaped again."""

    __slots__ = ()


def _escaped(value: Any) -> str:
    if type(value) is Html:
        return value
    if isinstance(value, str):
        return escape(printable(value))
    return "".join(map(_escaped, value))


def markup(template: Template) -> Html:
    """Each value is a string, or an iterable of them, which is joined."""
    parts = [""] * (2 * len(template.strings) - 1)
    parts[::2], parts[1::2] = template.strings, map(_escaped, template.values)
    return Html("".join(parts))
