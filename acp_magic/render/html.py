"""The parts of a card as HTML. The live card and the saved one are built from the same parts."""

from collections.abc import Sequence

from acp_magic.core.events import SCORABLE, Changed, PlanStep
from acp_magic.core.score import Score
from acp_magic.core.text import abridged, one_line, revealed
from acp_magic.core.turn import ToolCall, Turn
from acp_magic.render import styles, wording
from acp_magic.render.asides import fold, mark
from acp_magic.render.diffs import diffs, is_small
from acp_magic.render.markup import Html, breakable, markup
from acp_magic.render.styles import BOX, FAINT, LINE, SCROLLING


def state_of(turn: Turn) -> str:
    """What colours its dot. Green is for an answer that no check has cast doubt on."""
    if turn.status in SCORABLE and turn.check:
        if turn.check.passed is False:
            return "wrong"
        if not turn.check.passed or (turn.changes and turn.changes.test_files):
            return "doubtful"
    return turn.status or "working"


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
    return markup(t'<div style="opacity:{opacity}">{mark(step.status)}{text}</div>')


def plan(steps: Sequence[PlanStep]) -> str:
    frame = f"border-left:3px solid {LINE};padding:0 0 0 12px;margin:0 0 .8em;font-size:.95em"
    rows = map(_step, wording.shown_steps(steps))
    return markup(t'<div style="{frame}">{rows}</div>') if steps else ""


def _changes(changed: Changed) -> Html:
    colour = f"color:{styles.AMBER}" if changed.test_files else ""
    row = markup(t'<span style="{colour}">{wording.changes_title(changed)}</span>')
    return fold(row, diffs(changed.diffs, ""), is_small(changed.diffs))


def _check(title: str, score: Score) -> Html:
    sign = mark({True: "completed", False: "failed", None: "denied"}[score.passed])
    # A judge's output is its reason, in prose.
    prose, printed = (
        (score.problem or score.output, "") if score.judged else (score.problem, score.output)
    )
    reason = prose and markup(t'<div style="padding:0 10px 5px">{prose}</div>')
    output = printed and styles.pre(printed, SCROLLING)
    row = markup(t"{sign}<strong>{title}</strong>")
    body = markup(t"{reason or ''}{output}")
    return fold(row, body, bool(reason) or score.passed is None)


def question(call: ToolCall, grants: Sequence[str], turn: Turn) -> Html:
    subject = Html(breakable(revealed(wording.request_subject(call, turn))))
    rules = Html(", ".join(f"<code>{breakable(revealed(rule))}</code>" for rule in grants))
    whole = f"{FAINT};overflow-wrap:anywhere"
    granted = markup(t'<div style="{whole}">Allowing for this session grants {rules}</div>')
    return markup(
        t'<div style="margin:0 0 .5em"><strong>{wording.request_heading(call, turn)}</strong></div>'
        t'<div style="{BOX}">{subject and styles.pre(subject, SCROLLING, wrapped=True)}'
        t"{diffs(call.diffs, turn.cwd, whole=True)}</div>{rules and granted}"
    )


def ending(turn: Turn, error: str) -> Html:
    """All that follows the answer: its patch, its score, its error and its figures."""
    changes = _changes(turn.changes) if turn.changes else ""
    check = [_check(*line) for line in wording.check_lines(turn.check)] if turn.check else ""
    style = f"border-left:3px solid {styles.RED};padding:2px 12px;margin:0 0 .7em"
    failure = error and markup(
        t'<div style="{style};white-space:pre-wrap;overflow-x:auto">{error}</div>'
    )
    return markup(t'{changes}{check}{failure}<div style="{FAINT}">{wording.footer(turn)}</div>')


def card(turn: Turn, body: Sequence[str], error: str, *, short: bool) -> Html:
    room = styles.SHORT if short else "overflow-x:auto"
    return markup(
        t'<div class="acp-card {styles.NO_MATH}" style="{styles.FRAME};{styles.PROSE}">'
        t'{header(turn, state_of(turn))}<div style="{room}">{plan(turn.plan)}{body}</div>'
        t"{ending(turn, error)}</div>"
    )
