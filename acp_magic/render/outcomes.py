"""The mark that stands for a run in a grid of tasks by agents."""

from collections.abc import Iterable
from typing import NamedTuple

from acp_magic.core.events import SCORABLE
from acp_magic.core.turn import Turn
from acp_magic.render import wording
from acp_magic.render.markup import Html, markup
from acp_magic.render.styles import AMBER, GREEN, GREY, RED


class Outcome(NamedTuple):
    mark: str
    colour: str
    meaning: str


_PASSED = Outcome("✓", GREEN, "passed")
_TESTS_CHANGED = Outcome("✓*", AMBER, "passed, with tests changed")
_FETCHED = Outcome("↓", AMBER, "went for the upstream, which has the solution")
_FAILED = Outcome("✕", RED, "failed the check")
_PARTLY = Outcome("0.5", AMBER, "its score, short of a pass")
_UNANSWERED = Outcome("!", AMBER, "error, timeout or refusal")
_UNCHECKED = Outcome("○", GREY, "not checked")


def outcome_of(turn: Turn, *, fetched: bool) -> Outcome:
    passed = turn.check and turn.check.passed
    if passed:
        outcome = _TESTS_CHANGED if turn.changes and turn.changes.test_files else _PASSED
    elif turn.status not in SCORABLE:
        outcome = _UNANSWERED
    elif turn.check and turn.check.score.value:
        outcome = _PARTLY._replace(mark=wording.grade(turn.check.score))
    else:
        outcome = _UNCHECKED if passed is None else _FAILED
    return _FETCHED._replace(mark=outcome.mark + _FETCHED.mark) if fetched else outcome


def mark(outcome: Outcome, anchor: str = "") -> Html:
    look = (
        "display:inline-block;min-width:1.1em;padding:0 .2em;margin:1px 3px 1px 0;"
        f"border-radius:5px;text-align:center;font-weight:600;color:{outcome.colour};"
        f"background-color:{outcome.colour}29"
    )
    attributes = t'class="mark" style="{look}" title="{outcome.meaning}"'
    if anchor:
        return markup(t"<a " + attributes + t' href="#{anchor}">{outcome.mark}</a>')
    return markup(t"<span " + attributes + t">{outcome.mark}</span>")


def legend(outcomes: Iterable[Outcome]) -> tuple[Html, str]:
    """As HTML and as text."""
    by_meaning = {
        one.meaning: _FETCHED if one.meaning == _FETCHED.meaning else one for one in outcomes
    }
    seen = [by_meaning[meaning] for meaning in sorted(by_meaning, reverse=True)]
    marks = (markup(t" &emsp;{mark(outcome)} {outcome.meaning}") for outcome in seen)
    words = "; ".join(f"{outcome.mark} {outcome.meaning}" for outcome in seen)
    return markup(t"A mark per run:{marks}"), f"A mark per run: {words}"
