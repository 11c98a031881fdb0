"""Several turns side by side, and the small tables that sum them up."""

from collections.abc import Callable, Mapping, Sequence
from itertools import starmap, zip_longest
from typing import Any

lazy from pandas import DataFrame

from acp_magic.core.text import printable
from acp_magic.core.turn import Turn
from acp_magic.render import styles, wording
from acp_magic.render.bundle import bundle
from acp_magic.render.inert import inert_line
from acp_magic.render.markup import Html, markup

Table = Sequence[Sequence[str]]

_TONES = {
    "passed": styles.GREEN,
    **dict.fromkeys(("failed", "timeout"), styles.RED),
    **dict.fromkeys(("passed, with tests changed", "could not run", "waiting"), styles.AMBER),
}
_FAILURE_COLUMNS = ("wrong", "denied", "errors", "timeouts", "unchecked")


def table_forms(rows: Table) -> dict[str, str]:
    """The first row is the header. Columns with nothing in them are left out."""
    kept = [column for column in zip(*rows, strict=True) if any(column[1:])]
    lines = [[printable(cell) or "–" for cell in row] for row in zip(*kept, strict=True)]  # noqa: RUF001
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]

    def cell(text: str, tag: str, side: str) -> Html:
        tone = f";color:{_TONES[text]};font-weight:600" if tag == "td" and text in _TONES else ""
        return markup(t'<{tag} style="text-align:{side};padding:.3em .8em{tone}">{text}</{tag}>')

    def row(line: Sequence[str], tag: str) -> Html:
        cells = (cell(text, tag, "right" if n else "left") for n, text in enumerate(line))
        return markup(t"<tr>{cells}</tr>")

    head, body = row(lines[0], "th"), (row(line, "td") for line in lines[1:])
    ruled = [lines[0], ["---"] * len(widths), *lines[1:]]
    return {
        "text/html": markup(
            t'<div class="{styles.NO_MATH}" style="overflow-x:auto;margin:6px 0 12px">'
            t'<table style="margin:0;table-layout:auto;font-size:.92em;white-space:nowrap">'
            t"<thead>{head}</thead><tbody>{body}</tbody></table></div>"
        ),
        "text/markdown": "\n".join(
            inert_line(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |")
            for line in ruled
        ),
        "text/plain": "\n".join(
            "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
        ),
    }


def score_table(turns: Mapping[str, Turn], states: Sequence[str] = ()) -> dict[str, str]:
    """`states` say what each is doing, while some are still running."""

    def row(target: str, turn: Turn, state: str | None) -> list[str]:
        usage, files = turn.usage, turn.files_changed
        return [
            target,
            state or turn.status or "",
            wording.verdict(turn),
            wording.grade(turn.check.score) or f"{turn.check.score.value:.2f}"
            if is_graded and turn.check and turn.check.score.value is not None
            else "",
            wording.duration(turn.working_s) if turn.status and not turn.is_masked else "",
            *("" if n is None else f"{n:,}" for n in (usage.input_tokens, usage.output_tokens)),
            "" if usage.cost_usd is None else wording.dollars(usage.cost_usd),
            str(len(files)) if files or turn.changes else "",
        ]

    is_graded = any(turn.check and wording.grade(turn.check.score) for turn in turns.values())
    header = [
        "agent",
        "status",
        "check",
        "score",
        "time",
        "tokens in",
        "out",
        "cost",
        "files changed",
    ]
    return table_forms([header, *starmap(row, zip_longest(turns, turns.values(), states))])


def cards(turns: Mapping[str, Turn]) -> dict[str, str]:
    short = len(turns) > styles.MOST_IN_A_ROW
    drawn = {target: bundle(turn, short=short) for target, turn in turns.items()}
    sides = (card["text/html"] for card in drawn.values())
    stacked = {
        form: "\n\n".join(f"{mark} {inert_line(t)}\n\n{card[form]}" for t, card in drawn.items())
        for form, mark in (("text/markdown", "###"), ("text/plain", "──"))
    }
    page = t'<div class="acp-columns" style="{styles.columns(len(turns))}">{sides}</div>'
    return {"text/html": markup(page), **stacked}


def columns(turns: Mapping[str, Turn], note: str = "") -> dict[str, str]:
    """The result first, and then the answers."""
    parts = [score_table(turns), cards(turns)]
    if note:
        page = markup(t'<div class="{styles.NO_MATH}" style="font-weight:600">{note}</div>')
        forms = {
            "text/html": page,
            "text/markdown": inert_line(note),
            "text/plain": printable(note),
        }
        parts.insert(0, forms)
    return {
        form: ("\n\n" * (form != "text/html")).join(p[form] for p in parts) for form in parts[0]
    }


def summary_rows(summary: DataFrame) -> Table:
    def row(target: object, figures: dict[Any, Any]) -> list[str]:
        def shown(name: str, form: Callable[[float], str]) -> str:
            return "" if figures[name] is None else form(figures[name])

        def dollars(name: str, is_estimate: bool = False) -> str:
            return shown(name, lambda amount: wording.dollars(amount) + " est." * is_estimate)

        return [
            str(target),
            str(figures["runs"]),
            shown("mean_score", "{:.2f}".format) * summary.attrs["graded"],
            shown("pass_rate", "{:.0%}".format),
            shown("ci_low", lambda low: f"{low:.0%} to {figures['ci_high']:.0%}"),
            *(str(figures[name] or "") for name in _FAILURE_COLUMNS),
            shown("median_s", wording.duration),
            shown("median_tokens", "{:,.0f}".format),
            dollars("cost_per_pass_usd", figures["cost_is_estimate"]),
            dollars("total_cost_usd") or dollars("estimated_cost_usd", True),
        ]

    header = ["agent", "runs", "mean score", "pass rate", "95% interval", *_FAILURE_COLUMNS]
    header += ["median time", "median tokens", "cost per pass", "total cost"]
    return [header, *(row(*pair) for pair in summary.to_dict("index").items())]
