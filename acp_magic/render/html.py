"""The parts of a card as HTML. The live card and the saved one are built from the same parts."""

from collections.abc import Sequence
from functools import lru_cache

from acp_magic.core.events import Changed, Checked, Diff, Notice, PlanStep
from acp_magic.core.text import abridged, one_line, printable, revealed
from acp_magic.core.turn import ToolCall, Turn
from acp_magic.render import styles, wording
from acp_magic.render.markup import Html, markup
from acp_magic.render.styles import CODE, FAINT, LINE

_OPEN_DIFF_LINES = 40
_MAX_DIFF_LINES = 2000
_MAX_PATCH = 200_000
_MAX_DIFF_FILES = 50
_MAX_OUTPUT = 20_000
_MAX_FOLDED = 200_000
#: A sub-agent's calls are drawn again whenever one changes, so past this they are bare rows.
_MAX_NESTED = 300_000
_SCROLLING = "margin:0;max-height:24em;overflow-y:auto"
_BOX = Html(f"border:1px solid {LINE};border-radius:6px;margin:0 0 .6em;overflow:hidden")


@lru_cache(maxsize=64)
def _mark(status: str) -> Html:
    colour = styles.COLOURS.get(status, styles.GREY)
    mark = wording.MARKS.get(status, wording.PENDING_MARK)
    return markup(t'<span style="color:{colour};display:inline-block;width:1.4em">{mark}</span>')


def header(turn: Turn, state: str, remark: str = "") -> Html:
    colour = styles.COLOURS.get(state, styles.GREY)
    return markup(
        t'<div style="display:flex;align-items:baseline;gap:8px;margin:0 0 .5em">'
        t'<span class="acp-{state}" style="color:{colour}">●</span> '
        t"<strong>{turn.agent_name}</strong> "
        t'<span style="{FAINT};flex:1">{one_line(turn.model or "")}</span> '
        t'<span style="{FAINT};white-space:nowrap">{remark}</span></div>'
    )


def _step(step: PlanStep) -> Html:
    opacity, text = ".65" if step.status == "completed" else "1", abridged(step.text, 1000)
    return markup(t'<div style="opacity:{opacity}">{_mark(step.status)}{text}</div>')


def plan(steps: Sequence[PlanStep]) -> str:
    frame = f"border-left:3px solid {LINE};padding:0 0 0 12px;margin:0 0 .8em;font-size:.95em"
    rows = map(_step, wording.shown_steps(steps))
    return markup(t'<div style="{frame}">{rows}</div>') if steps else ""


def thought(text: str) -> str:
    shown = printable(abridged(text, _MAX_FOLDED)).strip()
    gist = one_line(shown.replace("**", ""), 90)
    return shown and markup(
        t'<details style="{FAINT};margin:0 0 .6em">'
        t'<summary style="cursor:pointer"><em>Thought: {gist}</em></summary>'
        t'<div style="white-space:pre-wrap;padding:4px 0 0 1.1em">{shown}</div></details>'
    )


def notice(event: Notice) -> Html:
    return markup(t'<div style="{FAINT};margin:0 0 .6em"><em>{wording.notice(event)}</em></div>')


def _diff_line(line: str) -> Html:
    shade = {"+": styles.ADDED, "-": styles.REMOVED}.get(line[:1])
    style = f"background-color:{shade}" if shade else "opacity:.55" if line[:2] == "@@" else ""
    text = revealed(line.removesuffix("\r"))
    return markup(t'<span style="display:block;{style}">{text}\n</span>')


def _diff(diff: Diff, cwd: str, *, whole: bool) -> Html:
    lines = (
        diff.patch.split("\n") if whole else diff.patch[:_MAX_PATCH].split("\n")[:_MAX_DIFF_LINES]
    )
    rest = diff.patch[sum(map(len, lines)) + len(lines) :]
    more = rest and f"… {rest.count('\n') + 1:,} more lines"
    path = revealed(wording.local_path(diff.path, cwd))
    body = markup(t"<strong>{path}</strong>\n{map(_diff_line, lines)}{more}")
    return styles.pre(body, _SCROLLING)


def diffs(changes: Sequence[Diff], cwd: str, *, whole: bool = False) -> Html:
    shown = changes if whole else changes[:_MAX_DIFF_FILES]
    rest = len(changes) - len(shown)
    more = styles.pre(f"… {rest:,} more files") if rest else ""
    return markup(t"{[_diff(diff, cwd, whole=whole) for diff in shown]}{more}")


def _tool_body(call: ToolCall, turn: Turn) -> str:
    if call.diffs and call.status != "failed":
        return diffs(call.diffs, turn.cwd)
    output = abridged(call.output.strip("\n"), _MAX_OUTPUT)
    ran = call.command or wording.python_of(call)
    if ran and ran != wording.tool_title(call, turn):
        output = f"{abridged(ran, _MAX_FOLDED)}\n\n{output}".rstrip()
    return output and styles.pre(output, _SCROLLING)


def tool(call: ToolCall, turn: Turn) -> Html:
    """Its row, and under that the rows of its sub-agent."""
    calls, rest = wording.nested_calls(call, turn)
    if not calls:
        return _tool_row(call, turn)
    rows, size = [], 0
    for nested in calls:
        rows.append(_tool_row(nested, turn, bare=size > _MAX_NESTED))
        size += len(rows[-1])
    frame = f"border-left:2px solid {LINE};margin:0 0 0 1em;padding:0 0 0 .8em"
    more = rest and notice(Notice(rest))
    return markup(t'{_tool_row(call, turn)}<div style="{frame}">{rows}{more}</div>')


def _tool_row(call: ToolCall, turn: Turn, *, bare: bool = False) -> Html:
    remark = wording.tool_remark(call)
    emphasis = f"color:{styles.AMBER};font-size:.9em" if remark == "unasked" else FAINT
    row = markup(
        t'{_mark(call.status)}<code style="{CODE}">{wording.tool_title(call, turn)}</code> '
        t'<span style="{emphasis};margin-left:.6em">{remark}</span>'
    )
    # In a private copy, the turn's whole patch follows.
    unfolded = call.status == "completed" and _is_small(call.diffs) and not turn.changes
    return _fold(row, "" if bare else _tool_body(call, turn), unfolded)


def _is_small(changes: Sequence[Diff]) -> bool:
    return 0 < sum(diff.patch.count("\n") + 1 for diff in changes) <= _OPEN_DIFF_LINES


def _fold(row: Html, body: str, unfolded: bool) -> Html:
    if not body:
        return markup(t'<div style="{_BOX};padding:3px 10px">{row}</div>')
    return markup(
        t'<details{" open" * unfolded} style="{_BOX}">'
        t'<summary style="cursor:pointer;padding:3px 10px;display:block">'
        t'<span style="{FAINT};float:right">⋯</span>{row}</summary>{body}</details>'
    )


def _changes(changed: Changed) -> Html:
    colour = f"color:{styles.AMBER}" if changed.test_files else ""
    row = markup(t'<span style="{colour}">{wording.changes_title(changed)}</span>')
    return _fold(row, diffs(changed.diffs, ""), _is_small(changed.diffs))


def _check(checked: Checked) -> Html:
    mark = _mark({True: "completed", False: "failed", None: "denied"}[checked.passed])
    reason = checked.problem and markup(t'<div style="padding:0 10px 5px">{checked.problem}</div>')
    output = checked.output and styles.pre(checked.output, _SCROLLING)
    row = markup(t"{mark}<strong>{wording.check_title(checked)}</strong>")
    body = markup(t"{reason or ''}{output}")
    return _fold(row, body, bool(reason) or checked.passed is None)


def question(call: ToolCall, grants: Sequence[str], turn: Turn) -> Html:
    subject = revealed(wording.request_subject(call, turn))
    rules = Html(", ".join(markup(t"<code>{revealed(rule)}</code>") for rule in grants))
    granted = markup(t'<div style="{FAINT}">Allowing for this session grants {rules}</div>')
    return markup(
        t'<div style="margin:0 0 .5em"><strong>{wording.request_heading(call, turn)}</strong></div>'
        t'<div style="{_BOX}">{subject and styles.pre(subject, _SCROLLING)}'
        t"{diffs(call.diffs, turn.cwd, whole=True)}</div>{rules and granted}"
    )


def ending(turn: Turn, error: str) -> Html:
    """All that follows the answer: its patch, its score, its error and its figures."""
    changes = _changes(turn.changes) if turn.changes else ""
    check = _check(turn.check) if turn.check else ""
    style = f"border-left:3px solid {styles.RED};padding:2px 12px;margin:0 0 .7em"
    failure = error and markup(t'<div style="{style};white-space:pre-wrap">{error}</div>')
    return markup(t'{changes}{check}{failure}<div style="{FAINT}">{wording.footer(turn)}</div>')


def card(turn: Turn, body: Sequence[str]) -> Html:
    return markup(
        t'<div class="acp-card {styles.NO_MATH}" style="{styles.FRAME};{styles.PROSE}">'
        t"{header(turn, turn.status or 'working')}{plan(turn.plan)}{body}</div>"
    )
