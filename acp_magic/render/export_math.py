"""A card's TeX as MathML, which browsers draw with no script."""

import re
from html import escape, unescape
from xml.etree.ElementTree import Element

lazy from latex2mathml.converter import convert_to_element

from acp_magic.render import styles

_MARKED = re.compile(rf'<span class="{styles.MATH}">\\([(\[])([^<]*)\\[)\]]</span>')
_ENTITY = re.compile(r"&#x[0-9A-Fa-f]+;")
# Only what lays a formula out: nothing that links, colours or moves it.
_LAYOUT = (
    *("display", "displaystyle", "scriptlevel", "mathvariant", "linethickness", "columnalign"),
    *("stretchy", "fence", "form", "accent", "largeop", "movablelimits"),
    *("width", "minsize", "maxsize"),
)


def _markup(element: Element) -> str:
    """The converter's own serialiser leaves the content of \\text unescaped."""
    kept = "".join(f' {k}="{escape(v)}"' for k, v in element.attrib.items() if k in _LAYOUT)
    text = escape(_ENTITY.sub(lambda entity: unescape(entity[0]), element.text or ""))
    return f"<{element.tag}{kept}>{text}{''.join(map(_markup, element))}</{element.tag}>"


def _formula(match: re.Match[str]) -> str:
    display = "inline" if match[1] == "(" else "block"
    try:
        return _markup(convert_to_element(unescape(match[2]), display=display))
    except Exception:  # Its errors have no common base.
        return f"<code>{match[2]}</code>"


def typeset(html: str) -> str:
    return _MARKED.sub(_formula, html)
