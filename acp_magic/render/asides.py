"""What comes between the passages of an answer, as HTML: tool calls, thoughts and notices."""

from collections.abc import Sequence
from functools import lru_cache

from acp_magic.core.events import Notice
from acp_magic.core.text import abridged, one_line, printable
from acp_magic.core.turn import Block, Passage, ToolCall, Turn
from acp_magic.render import styles, wording
from acp_magic.render.diffs import diffs, is_small
from acp_magic.render.markup import Html, breakable, markup
from acp_magic.render.styles import BOX, CODE, FAINT, LINE, SCROLLING

#: So many finished calls, with only thoughts between them, fold into one line.
FOLDED_FROM = 4
#: With more calls, rows have almost no style, as JupyterLab freezes while it parses each one.
_STYLED_CALLS = 100
_MAX_OUTPUT = 20_000
_MAX_FOLDED = 200_000
#: A sub-agent's calls are drawn again whenever one changes, so past this they have no body.
_MAX_NESTED = 300_000
_ROW = Html("padding:3px 10px;overflow-wrap:break-word")


@lru_cache(maxsize=64)
def mark(status: str) -> Html:
    colour = styles.COLOURS.get(status, styles.GREY)
    sign = wording.MARKS.get(status, wording.PENDING_MARK)
    return markup(t'<span style="color:{colour};display:inline-block;width:1.4em">{sign}</span>')


def fold(row: Html, body: str, unfolded: bool = False) -> Html:
    if not body:
        return markup(t'<div style="{BOX};{_ROW}">{row}</div>')
    return markup(
        t'<details{" open" * unfolded} style="{BOX}">'
        t'<summary style="cursor:pointer;display:block;{_ROW}">'
        t'<span style="{FAINT};float:right">⋯</span>{row}</summary>{body}</details>'
    )


def _thought(text: str) -> str:
    shown = printable(abridged(text, _MAX_FOLDED)).strip()
    gist = one_line(shown.replace("**", ""), 90)
    return shown and markup(
        t'<details style="{FAINT};margin:0 0 .6em">'
        t'<summary style="cursor:pointer"><em>Thought: {gist}</em></summary>'
        t'<div style="white-space:pre-wrap;padding:4px 0 0 1.1em">{shown}</div></details>'
    )


def _notice(event: Notice) -> Html:
    return markup(t'<div style="{FAINT};margin:0 0 .6em"><em>{wording.notice(event)}</em></div>')


def _tool_body(call: ToolCall, turn: Turn, *, styled: bool) -> str:
    if call.diffs and call.status != "failed":
        return diffs(call.diffs, turn.cwd)
    output = abridged(call.output.strip("\n"), _MAX_OUTPUT)
    ran = call.command or wording.python_of(call)
    if ran and ran != wording.tool_title(call, turn):
        output = f"{abridged(ran, _MAX_FOLDED)}\n\n{output}".rstrip()
    return output and (
        styles.pre(output, SCROLLING) if styled else styles.bare_pre(printable(output))
    )


def _tool_row(call: ToolCall, turn: Turn, *, with_body: bool = True) -> Html:
    remark, title = wording.tool_remark(call), Html(breakable(wording.tool_title(call, turn)))
    styled = len(turn.tools) <= _STYLED_CALLS
    body = _tool_body(call, turn, styled=styled) if with_body else ""
    if not styled:
        sign = wording.MARKS[call.status] if call.status == "completed" else mark(call.status)
        row = t"{sign} {title}{remark and f' ({remark})'}"
        folded_row = t"<details><summary>" + row + t"</summary>{body}</details>"
        return markup(folded_row if body else t"<div>" + row + t"</div>")
    emphasis = f"color:{styles.AMBER};font-size:.9em" if remark == "unasked" else FAINT
    note = remark and markup(t' <span style="{emphasis};margin-left:.6em">{remark}</span>')
    # In a private copy, the turn's whole patch follows.
    unfolded = call.status == "completed" and is_small(call.diffs) and not turn.changes
    return fold(
        markup(t'{mark(call.status)}<code style="{CODE}">{title}</code>{note}'), body, unfolded
    )


def _tool(call: ToolCall, turn: Turn) -> Html:
    """Its row, and under that the rows of its sub-agent."""
    calls, rest = wording.nested_calls(call, turn)
    if not calls:
        return _tool_row(call, turn)
    rows, size = [], 0
    for nested in calls:
        rows.append((nested, _tool_row(nested, turn, with_body=size <= _MAX_NESTED)))
        size += len(rows[-1][1])
    frame = f"border-left:2px solid {LINE};margin:0 0 0 1em;padding:0 0 0 .8em"
    more = rest and _notice(Notice(rest))
    return markup(t'{_tool_row(call, turn)}<div style="{frame}">{folded(rows, turn)}{more}</div>')


def aside(block: Block, turn: Turn) -> str:
    """Any block but answer text."""
    match block:
        case Passage():
            return _thought(block.text)
        case Notice():
            return _notice(block)
    return "" if turn.is_nested(block) else _tool(block, turn)


def is_running(block: Block, turn: Turn) -> bool:
    return isinstance(block, ToolCall) and block.id in turn.running_tools


def count_line(blocks: Sequence[Block], turn: Turn) -> str:
    """What stands for the finished calls among these. Empty if they are too few to fold."""
    calls = [b for b in blocks if isinstance(b, ToolCall) and not is_running(b, turn)]
    if len(calls) < FOLDED_FROM:
        return ""
    kinds, troubles = wording.counted_calls(calls, turn)
    amber = f"color:{styles.AMBER};font-size:.9em;display:inline-block"
    warning = troubles and markup(t' <span style="{amber}">{troubles}</span>')
    count = f"{len(calls):,} tool calls"
    return markup(t'{count} <span style="{FAINT};margin:0 .4em">{kinds}</span>{warning}')


def folded(drawn: Sequence[tuple[Block, str]], turn: Turn) -> Html:
    """Calls and thoughts in a row, each with its HTML. A call that is still running stays out."""
    line = count_line([block for block, _ in drawn], turn)
    if not line:
        return markup(t"{[html for _, html in drawn]}")
    inside = (html for block, html in drawn if not is_running(block, turn))
    outside = (html for block, html in drawn if is_running(block, turn))
    return markup(t"{count_fold(line, markup(t'<div>{inside}</div>'))}{outside}")


def count_fold(line: str, rows: str = "") -> Html:
    return markup(
        t'<details class="acp-calls" style="margin:0 0 .6em">'
        t'<summary style="cursor:pointer;padding:0 0 4px">{line}</summary>{rows}</details>'
    )
