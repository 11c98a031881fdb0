"""A batch as a document: a summary, a task-by-agent grid, and then every run, folded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

lazy from pandas import DataFrame

from acp_magic.core.text import one_line
from acp_magic.core.turn import Turn
from acp_magic.render import export, wording
from acp_magic.render.columns import summary_rows
from acp_magic.render.cost_plot import cost_plot
from acp_magic.render.export import Exchange, Part, Report, literal
from acp_magic.render.markup import markup
from acp_magic.render.outcomes import Outcome, legend, mark, outcome_of


class Entry(NamedTuple):
    #: Tells tasks apart, which their names may not once secrets are out of them.
    task_number: int
    task: str
    target: str
    repeat: int
    exchange: Exchange
    #: The task's columns that are the user's own.
    extra: Mapping[str, str]
    fetched: bool

    @property
    def turn(self) -> Turn:
        return self.exchange.turn

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.turn, fetched=self.fetched)


_MOST_UNFOLDED = 12

#: A task's runs, by target.
_Runs = dict[str, list[Entry]]


def _anchor(entry: Entry, column: int) -> str:
    return f"run-{entry.task_number}-{column}-{entry.repeat}"


def _first(runs: _Runs) -> Entry:
    return next(entry for entries in runs.values() for entry in entries)


def _grid(tasks: Sequence[_Runs], targets: Sequence[str]) -> Part:
    header = ["task", *targets]
    rows, lines = [], [list(map(literal, header)), ["---"] * len(header)]
    for runs in tasks:
        first = _first(runs)
        cells = (
            markup(t"<td>{[mark(e.outcome, _anchor(e, column)) for e in entries]}</td>")
            for column, entries in enumerate(runs.values())
        )
        link = t'<a href="#task-{str(first.task_number)}">{one_line(first.task)}</a> '
        gist = t'<span class="faint">{one_line(first.turn.prompt, 90)}</span>'
        rows.append(markup(t"<tr><th>" + link + gist + t"</th>{cells}</tr>"))
        marks = (" ".join(e.outcome.mark for e in entries) for entries in runs.values())
        lines.append(list(map(literal, [first.task, *marks])))
    names = (markup(t"<th>{name}</th>") for name in header)
    return Part(
        markup(
            t'<div class="grid"><table class="matrix" id="grid"><thead><tr>{names}</tr></thead>'
            t"<tbody>{rows}</tbody></table></div>"
        ),
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
    )


def _legend(entries: Sequence[Entry]) -> Part:
    html, text = legend(entry.outcome for entry in entries)
    return Part(markup(t'<p class="note">{html}</p>'), literal(text))


def _run(entry: Entry, column: int, *, unfolded: bool) -> Part:
    turn, card = entry.turn, export.card(entry.turn)
    label = f"run {entry.repeat + 1} · {wording.duration(turn.working_s)}"
    gist = one_line(str(turn.error or turn.text), 80)
    # The anchor is inside the fold, so that following a link to it unfolds it.
    return Part(
        markup(
            t'<details class="run"{" open" * unfolded}><summary>{mark(entry.outcome)} {label} '
            t'<span class="faint">{gist}</span></summary>'
            t'<div id="{_anchor(entry, column)}">{card.html}</div></details>'
        ),
        f"### {literal(entry.target)}, {label} · {entry.outcome.meaning}\n\n{card.markdown}",
    )


def _own_columns(extra: Mapping[str, str]) -> Part:
    pairs = (markup(t"<dt>{name}</dt><dd>{value}</dd>") for name, value in extra.items())
    lines = (f"- {literal(name)}: {literal(value)}" for name, value in extra.items())
    return Part(markup(t"<dl>{pairs}</dl>"), "\n".join(lines))


def _task(runs: _Runs, *, unfolded: bool) -> Iterator[Part]:
    first = _first(runs)
    title = f"Task {first.task}" if first.task.isdigit() else one_line(first.task)
    heading = t'<h2 id="task-{str(first.task_number)}">{title}<a href="#grid">All tasks ↑</a></h2>'
    yield Part(markup(heading), f"## {literal(title)}")
    if first.extra:
        yield _own_columns(first.extra)
    yield from export.prompt(first.exchange)
    sides, stacked = [], []
    for column, (target, entries) in enumerate(runs.items()):
        parts = [_run(entry, column, unfolded=unfolded) for entry in entries]
        sides.append(markup(t"<div><h3>{target}</h3>{[part.html for part in parts]}</div>"))
        stacked += [part.markdown for part in parts]
    yield Part(markup(t'<div class="runs">{sides}</div>'), "\n\n".join(stacked))


def batch(entries: Sequence[Entry], notes: Sequence[str], summary: DataFrame) -> Report:
    targets = list(dict.fromkeys(entry.target for entry in entries))
    by_number: dict[int, _Runs] = defaultdict(lambda: {target: [] for target in targets})
    for entry in entries:
        by_number[entry.task_number][entry.target].append(entry)
    tasks = list(by_number.values())
    verdict, plot = summary.attrs["verdict"], cost_plot(summary)
    parts = [
        Part(markup(t'<p class="verdict">{verdict}</p>'), f"**{literal(verdict)}**"),
        *map(export.note, notes),
        *([Part(plot.html, f"![{literal(plot.description)}]({plot.address})")] if plot else []),
        export.table(summary_rows(summary)),
        *(export.heading("Tasks"), _legend(entries), _grid(tasks, targets)),
        export.heading("Agents"),
        export.agents((entry.target, entry.exchange) for entry in entries),
    ]
    for runs in tasks:
        parts += _task(runs, unfolded=len(entries) <= _MOST_UNFOLDED)
    return Report("Batch report", parts)
