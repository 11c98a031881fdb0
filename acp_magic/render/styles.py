"""The look of a card. Text colour is inherited and greys are translucent, so any theme suits."""

from acp_magic.render.markup import Html, markup

LINE = "rgba(128,128,128,.3)"
WASH = "rgba(128,128,128,.08)"
GREEN, RED, AMBER, BLUE, GREY = "#2da160", "#e5534b", "#c98a0b", "#3b8eea", "#8b929b"
ADDED, REMOVED = "rgba(46,160,67,.16)", "rgba(248,81,73,.16)"

COLOURS = {
    **dict.fromkeys(("ok", "completed"), GREEN),
    **dict.fromkeys(("failed", "timeout"), RED),
    **dict.fromkeys(("truncated", "refused", "denied", "waiting"), AMBER),
    **dict.fromkeys(("in_progress", "working"), BLUE),
}

#: MathJax typesets only what we mark as math, so that prices stay prices.
NO_MATH = "mathjax_ignore tex2jax_ignore"
MATH = "mathjax_process tex2jax_process"

FRAME = f"border:1px solid {LINE};border-radius:10px;padding:10px 16px"
COLUMNS = "display:flex;flex-wrap:wrap;gap:12px"
COLUMN = "flex:1 1 300px;min-width:0"
PROSE = "line-height:1.5;overflow-wrap:break-word;min-width:0"
FAINT = Html("opacity:.65;font-size:.9em")
CODE = Html("background-color:transparent;padding:0;font-size:12.5px;line-height:1.5")


def pre(content: object, style: str = "margin:0") -> Html:
    return markup(
        t'<pre class="highlight" style="{style};padding:8px 12px;background-color:{WASH};'
        t'overflow-x:auto;line-height:1.4"><code style="{CODE}">{content}</code></pre>'
    )
