"""A formula, marked for the page's typesetter."""

import re
from html import escape

from acp_magic.render import styles

# TeX that makes links, sets styles, loads code, or defines a macro that could.
_ACTIVE_TEX = re.compile(
    r"\\(href|url|style|class|cssId|data|html\w*|require|unicode|mmlToken|bbox|includegraphics"
    r"|[gex]?def|let|csname|(re)?new\w+|Declare\w+|Newextarrow|setOptions)(?![a-zA-Z])"
)


def formula(tex: str, *, display: bool) -> str:
    tex = escape(tex.strip(), quote=False)
    if _ACTIVE_TEX.search(tex):
        return f"<code>{tex}</code>"
    if not display:
        return rf'<span class="{styles.MATH}">\({tex}\)</span>'
    scrolling = "display:block;overflow-x:auto;overflow-y:hidden"
    return rf'<span style="{scrolling}"><span class="{styles.MATH}">\[{tex}\]</span></span>'


def delimited(text: str) -> str:
    """From TeX between dollars, or between the brackets that models use as often."""
    if "\n" in text and text.count("\n") == len(re.findall(r"\n[ \t]*>", text)):
        text = re.sub(r"\n[ \t>]*", "\n", text)  # It is in a quotation.
    if text[0] == "$" and text[1] != "$":
        return formula(text[1:-1], display=False)
    return formula(text[2:-2], display=text[1] != "(")
