"""A batch as a notebook shows it: the verdict, a plot, and a grid whose cells open."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

lazy from pandas import DataFrame

from acp_magic.core.text import abridged, one_line, printable
from acp_magic.core.turn import Turn
from acp_magic.render import styles
from acp_magic.render.bundle import bundle
from acp_magic.render.columns import summary_rows, table_forms
from acp_magic.render.cost_plot import cost_plot
from acp_magic.render.inert import inert_line
from acp_magic.render.markup import Html, markup
from acp_magic.render.outcomes import Outcome, legend, mark

#: All of this is saved in the notebook, so there is a limit to the rows and to the cards.
MOST_TASKS, _MOST_MARKS, _MOST_CARDS, _MOST_CHARACTERS = 50, 20, 200, 2_000_000
_TASK_SHARE = 40
_CUT = "overflow:hidden;white-space:nowrap;text-overflow:ellipsis"
_IN_THE_EXPORT = "The rest is in export('report.html')."


class Shown(NamedTuple):
    outcome: Outcome
    card: Callable[[], Turn]


class Row(NamedTuple):
    task: str
    prompt: str
    #: By target, in the order of the columns.
    runs: Mapping[str, list[Shown]]


class _Grid:
    def __init__(self, targets: Sequence[str]) -> None:
        self._targets, self._share = targets, (100 - _TASK_SHARE) / len(targets)
        self._cards, self._characters = 0, 0
        self.is_whole = True

    def _line(self, first: Html, cells: Iterable[Html]) -> Html:
        frame = f"display:flex;border-bottom:1px solid {styles.LINE}"
        widths = _TASK_SHARE, *[self._share] * len(self._targets)
        boxes = (
            markup(t'<div style="{f"width:{width:.3f}%"};padding:3px 0">{content}</div>')
            for width, content in zip(widths, (first, *cells), strict=True)
        )
        return markup(t'<div style="{frame}">{boxes}</div>')

    def header(self) -> Html:
        first, *names = (
            markup(t'<div style="{_CUT};font-weight:600" title="{name}">{name}</div>')
            for name in ("task", *self._targets)
        )
        return self._line(first, names)

    def _card(self, run: Shown) -> Html:
        if self._cards >= _MOST_CARDS or self._characters >= _MOST_CHARACTERS:
            self.is_whole = False
            return markup(t'<div style="{styles.FAINT}">{_IN_THE_EXPORT}</div>')
        card = bundle(run.card())["text/html"]
        self._cards, self._characters = self._cards + 1, self._characters + len(card)
        return markup(t'<div style="margin:6px 0">{card}</div>')

    def _cell(self, runs: Sequence[Shown], column: int, prompt: str) -> Html:
        if not runs:
            return Html("")
        self.is_whole &= len(runs) <= _MOST_MARKS
        runs, offset = runs[:_MOST_MARKS], _TASK_SHARE + column * self._share
        # It opens to the line's whole width. An untrusted notebook keeps no unit newer than %.
        wide = f"width:{100 / self._share:.3%};margin-left:-{offset / self._share:.3%}"
        asked = f"{styles.FAINT};white-space:pre-wrap;max-height:9em;overflow:auto;margin:6px 0"
        return markup(
            t'<details class="acp-cell" name="acp-grid">'
            t'<summary style="cursor:pointer;display:block">'
            t'{[mark(run.outcome) for run in runs]}</summary><div style="{wide}">'
            t'<div style="{asked}">{prompt}</div>{map(self._card, runs)}</div></details>'
        )

    def row(self, row: Row) -> Html:
        gist = "" if row.prompt[:20] in row.task else one_line(row.prompt, 90)
        title = markup(
            t'<div style="{_CUT};padding-right:1em">{one_line(row.task)} '
            t'<span style="{styles.FAINT}">{gist}</span></div>'
        )
        prompt = abridged(row.prompt, 2000)
        cells = (self._cell(row.runs[name], n, prompt) for n, name in enumerate(self._targets))
        return self._line(title, cells)


def _grid(rows: Sequence[Row], tasks: int) -> dict[str, str]:
    targets = list(rows[0].runs)
    grid = _Grid(targets)
    lines = [grid.header(), *map(grid.row, rows)]
    key, words = legend(run.outcome for row in rows for runs in row.runs.values() for run in runs)
    rest = f"{len(rows)} of {tasks:,} tasks are shown. " * (tasks > len(rows))
    rest += _IN_THE_EXPORT * bool(rest or not grid.is_whole)
    marks = (
        [
            one_line(row.task, 60),
            *(" ".join(r.outcome.mark for r in runs[:_MOST_MARKS]) for runs in row.runs.values()),
        ]
        for row in rows
    )
    table = table_forms([["task", *targets], *marks])
    return {
        "text/html": markup(
            t'<div class="acp-grid">{lines}</div><div style="font-size:.9em;margin:6px 0 0">'
            t"{key} &emsp;Click one to open it. {rest}</div>"
        ),
        "text/markdown": f"{table['text/markdown']}\n\n{inert_line(f'{words}. {rest}'.strip())}",
        "text/plain": f"{table['text/plain']}\n{rest}".rstrip(),
    }


def sentences(verdict: str, notes: Iterable[str], *parts: Mapping[str, str]) -> dict[str, str]:
    """A framed output: the verdict, notes, and then parts that have some of the three forms."""
    lines = [printable(line) for line in notes if line]
    lead = verdict and markup(t'<div style="font-weight:600;font-size:1.05em">{verdict}</div>')
    paragraphs = (markup(t"<div>{line}</div>") for line in lines)
    lines = [printable(verdict)] * bool(verdict) + lines
    frame = t'<div class="acp-batch {styles.NO_MATH}" style="{styles.FRAME};{styles.PROSE}">'

    def rest(form: str) -> list[str]:
        return [part[form] for part in parts if form in part]

    return {
        "text/html": markup(frame + t"{lead}{paragraphs}{rest('text/html')}</div>"),
        "text/markdown": "\n\n".join([*map(inert_line, lines), *rest("text/markdown")]),
        "text/plain": "\n".join([*lines, "\n\n".join(rest("text/plain"))]),
    }


def report(
    notes: Iterable[str], summary: DataFrame, rows: Sequence[Row], tasks: int
) -> dict[str, str]:
    plot = cost_plot(summary)
    parts: list[dict[str, str]] = [
        {"text/html": plot.html} if plot else {},
        table_forms(summary_rows(summary)),
    ]
    return sentences(summary.attrs["verdict"], notes, *parts, _grid(rows, tasks))
