"""Several turns side by side, and the small tables that sum them up."""

from collections.abc import Iterable, Mapping, Sequence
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
            wording.duration(turn.working_s) if turn.status else "",
            *("" if n is None else f"{n:,}" for n in (usage.input_tokens, usage.output_tokens)),
            "" if usage.cost_usd is None else wording.dollars(usage.cost_usd),
            str(len(files)) if files or turn.changes else "",
        ]

    header = ["agent", "status", "check", "time", "tokens in", "out", "cost", "files changed"]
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


def columns(turns: Mapping[str, Turn]) -> dict[str, str]:
    """The result first, and then the answers."""
    table, answers = score_table(turns), cards(turns)
    return {form: table[form] + "\n\n" * (form != "text/html") + answers[form] for form in table}


def summary_rows(summary: DataFrame) -> Table:
    def row(target: object, figures: dict[Any, Any]) -> list[str]:
        rate, low, high = (figures[name] for name in ("pass_rate", "ci_low", "ci_high"))
        tokens, cost = figures["median_tokens"], figures["total_cost_usd"]
        return [
            str(target),
            str(figures["runs"]),
            "" if rate is None else f"{rate:.0%}",
            "" if low is None else f"{low:.0%} to {high:.0%}",
            *(str(figures[name] or "") for name in _FAILURE_COLUMNS),
            "" if figures["median_s"] is None else wording.duration(figures["median_s"]),
            "" if tokens is None else f"{tokens:,.0f}",
            "" if cost is None else wording.dollars(cost),
        ]

    header = ["agent", "runs", "pass rate", "95% interval", *_FAILURE_COLUMNS]
    header += ["median time", "median tokens", "total cost"]
    return [header, *(row(*pair) for pair in summary.to_dict("index").items())]


def report(notes: Iterable[str], summary: DataFrame | None) -> dict[str, str]:
    """A batch at a glance."""
    verdict = summary is not None and summary.attrs.get("verdict")
    lines = [printable(line) for line in (*notes, verdict or "") if line]
    table = {} if summary is None else table_forms(summary_rows(summary))
    paragraphs = (markup(t"<div>{line}</div>") for line in lines)
    frame = t'<div class="acp-batch {styles.NO_MATH}" style="{styles.FRAME};{styles.PROSE}">'
    return {
        "text/html": markup(frame + t"{paragraphs}{table.get('text/html', '')}</div>"),
        "text/markdown": "\n\n".join([*map(inert_line, lines), table.get("text/markdown", "")]),
        "text/plain": "\n".join([*lines, table.get("text/plain", "")]),
    }
