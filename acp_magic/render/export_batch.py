"""A batch as a document: a summary, a task-by-agent grid, and then every run, folded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

lazy from pandas import DataFrame

from acp_magic.core.events import SCORABLE
from acp_magic.core.text import one_line, printable
from acp_magic.core.turn import Turn
from acp_magic.render import export, wording
from acp_magic.render.columns import summary_rows
from acp_magic.render.export import Part, Report, literal


class Entry(NamedTuple):
    #: Tells tasks apart, which their names may not once secrets are out of them.
    task_number: int
    task: str
    target: str
    repeat: int
    turn: Turn
    version: str


class _Outcome(NamedTuple):
    mark: str
    tone: str
    meaning: str


_PASSED = _Outcome("✓", "good", "passed")
_TESTS_CHANGED = _Outcome("✓*", "doubtful", "passed, with tests changed")
_FAILED = _Outcome("✕", "bad", "failed the check")
_UNANSWERED = _Outcome("!", "doubtful", "error, timeout or refusal")
_UNCHECKED = _Outcome("○", "", "not checked")

_MOST_UNFOLDED = 12

#: A task's runs, by target.
_Runs = dict[str, list[Entry]]


def _outcome(turn: Turn) -> _Outcome:
    passed = turn.check and turn.check.passed
    if passed:
        return _TESTS_CHANGED if turn.changes and turn.changes.test_files else _PASSED
    if turn.status not in SCORABLE:
        return _UNANSWERED
    return _UNCHECKED if passed is None else _FAILED


def _mark(outcome: _Outcome, anchor: str = "") -> str:
    tag, link = ("a", f' href="#{anchor}"') if anchor else ("span", "")
    attributes = f'class="mark {outcome.tone}" title="{outcome.meaning}"{link}'
    return f"<{tag} {attributes}>{outcome.mark}</{tag}>"


def _anchor(entry: Entry, column: int) -> str:
    return f"run-{entry.task_number}-{column}-{entry.repeat}"


def _first(runs: _Runs) -> Entry:
    return next(entry for entries in runs.values() for entry in entries)


def _grid(tasks: Sequence[_Runs], targets: Sequence[str]) -> Part:
    header = ["task", *targets]
    rows, lines = [], [list(map(literal, header)), ["---"] * len(header)]
    for runs in tasks:
        first = _first(runs)
        cells = "".join(
            f"<td>{''.join(_mark(_outcome(e.turn), _anchor(e, column)) for e in entries)}</td>"
            for column, entries in enumerate(runs.values())
        )
        rows.append(
            f'<tr><th><a href="#task-{first.task_number}">{escape(one_line(first.task))}</a> '
            f'<span class="faint">{escape(one_line(first.turn.prompt, 90))}</span></th>{cells}</tr>'
        )
        marks = (" ".join(_outcome(e.turn).mark for e in entries) for entries in runs.values())
        lines.append(list(map(literal, [first.task, *marks])))
    names = "".join(f"<th>{escape(printable(name))}</th>" for name in header)
    return Part(
        f'<table class="matrix" id="grid"><thead><tr>{names}</tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table>",
        "\n".join(f"| {' | '.join(line)} |" for line in lines),
    )


def _legend(entries: Sequence[Entry]) -> Part:
    seen = sorted({_outcome(entry.turn) for entry in entries}, key=lambda o: o.meaning)[::-1]
    marks = " &emsp;".join(f"{_mark(outcome)} {outcome.meaning}" for outcome in seen)
    return Part(
        f'<p class="note">A mark per run: &emsp;{marks}</p>',
        literal(f"A mark per run: {'; '.join(f'{o.mark} {o.meaning}' for o in seen)}"),
    )


def _run(entry: Entry, column: int, *, unfolded: bool) -> Part:
    turn, card = entry.turn, export.card(entry.turn)
    label = f"run {entry.repeat + 1} · {wording.duration(turn.duration_s)}"
    gist = one_line(str(turn.error or turn.text), 80)
    # The anchor is inside the fold, so that following a link to it unfolds it.
    return Part(
        f'<details class="run"{" open" * unfolded}><summary>{_mark(_outcome(turn))} {label} '
        f'<span class="faint">{escape(gist)}</span></summary>'
        f'<div id="{_anchor(entry, column)}">{card.html}</div></details>',
        f"### {literal(entry.target)}, {label} · {_outcome(turn).meaning}\n\n{card.markdown}",
    )


def _task(runs: _Runs, *, unfolded: bool) -> Iterator[Part]:
    first = _first(runs)
    title = f"Task {first.task}" if first.task.isdigit() else one_line(first.task)
    yield Part(
        f'<h2 id="task-{first.task_number}">{escape(title)}<a href="#grid">All tasks ↑</a></h2>',
        f"## {literal(title)}",
    )
    yield export.prompt(first.turn.prompt)
    sides, stacked = [], []
    for column, (target, entries) in enumerate(runs.items()):
        parts = [_run(entry, column, unfolded=unfolded) for entry in entries]
        folds = "".join(part.html for part in parts)
        sides.append(f"<div><h3>{escape(printable(target))}</h3>{folds}</div>")
        stacked += [part.markdown for part in parts]
    yield Part(f'<div class="runs">{"".join(sides)}</div>', "\n\n".join(stacked))


def batch(entries: Sequence[Entry], notes: Sequence[str], summary: DataFrame) -> Report:
    targets = list(dict.fromkeys(entry.target for entry in entries))
    by_number: dict[int, _Runs] = defaultdict(lambda: {target: [] for target in targets})
    for entry in entries:
        by_number[entry.task_number][entry.target].append(entry)
    tasks = list(by_number.values())
    parts = [
        *map(export.note, notes),
        *(export.heading("Summary"), export.note(summary.attrs["verdict"])),
        export.table(summary_rows(summary)),
        export.heading("Agents"),
        export.agents((entry.target, entry.turn, entry.version) for entry in entries),
        *(export.heading("Tasks"), _legend(entries), _grid(tasks, targets)),
    ]
    for runs in tasks:
        parts += _task(runs, unfolded=len(entries) <= _MOST_UNFOLDED)
    return Report("Batch report", parts)
