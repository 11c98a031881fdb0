"""The look of a card. Text colour is inherited and greys are translucent, so any theme suits."""

from html import escape

from acp_magic.render.markup import Html, markup

LINE = "rgba(128,128,128,.3)"
WASH = "rgba(128,128,128,.08)"
GREEN, RED, AMBER, BLUE, GREY = "#2da160", "#e5534b", "#c98a0b", "#3b8eea", "#8b929b"
ADDED, REMOVED = "rgba(46,160,67,.16)", "rgba(248,81,73,.16)"

COLOURS = {
    **dict.fromkeys(("ok", "completed"), GREEN),
    **dict.fromkeys(("failed", "timeout", "wrong"), RED),
    **dict.fromkeys(("truncated", "refused", "denied", "waiting", "doubtful"), AMBER),
    **dict.fromkeys(("in_progress", "working"), BLUE),
}

#: MathJax typesets only what we mark as math, so that prices stay prices.
NO_MATH = "mathjax_ignore tex2jax_ignore"
MATH = "mathjax_process tex2jax_process"

FRAME = f"border:1px solid {LINE};border-radius:10px;padding:10px 16px"
#: More cards than this may need a second row, so their answers scroll and all stay near the top.
MOST_IN_A_ROW = 3
SHORT = f"max-height:22em;overflow:auto;border-bottom:1px solid {LINE};margin:0 0 .6em"
PROSE = "line-height:1.5;overflow-wrap:normal;min-width:0"
SCROLLING = "margin:0;max-height:24em;overflow-y:auto"
BOX = Html(f"border:1px solid {LINE};border-radius:6px;margin:0 0 .6em;overflow:hidden")
FAINT = Html("opacity:.65;font-size:.9em")
CODE = Html("background-color:transparent;padding:0;font-size:12.5px;line-height:1.5")
_WRAPPED = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere"


def columns(count: int) -> str:
    """Equal widths, and no fifth card alone on its row. An untrusted notebook keeps the first."""
    widths = "260px", f"min(max(300px,{26 if count > 4 else 0}%),100%)"
    grids = (f"grid-template-columns:repeat(auto-fit,minmax({width},1fr))" for width in widths)
    return f"display:grid;gap:12px;{';'.join(grids)}"


def bare_pre(printable_text: str) -> Html:
    """For when there are too many to style each in full."""
    return Html(
        f'<pre style="overflow:auto;white-space:pre">{escape(printable_text, quote=False)}</pre>'
    )


def pre(content: object, style: str = "margin:0", *, wrapped: bool = False) -> Html:
    """Code keeps its lines, and scrolls. What the user must read to its end is `wrapped`."""
    lines = _WRAPPED if wrapped else "white-space:pre"
    return markup(
        t'<pre class="highlight" style="{style};padding:8px 12px;background-color:{WASH};'
        t'overflow-x:auto;line-height:1.4"><code style="{CODE};{lines}">{content}</code></pre>'
    )
