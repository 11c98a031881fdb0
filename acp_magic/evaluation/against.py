"""A batch beside an earlier one: the tasks that flipped, and whether the change is clear."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, Protocol

import pandas as pd

from acp_magic.core.errors import BadInput
from acp_magic.core.text import counted, one_line
from acp_magic.evaluation.result import Ground, Result
from acp_magic.render.batch_report import MOST_TASKS, sentences
from acp_magic.render.columns import table_forms
from acp_magic.render.standings import Standings
from acp_magic.render.tables import DataFrame

_BEFORE, _AFTER = "before", "after"
_SUMMARY = ["target", "tasks", _BEFORE, _AFTER, "change", "better", "worse", "clear"]
_FLIPPED = ["task", "target", _BEFORE, _AFTER, "change"]


class Results(Protocol):
    labels: list[str]
    grounds: dict[Hashable, Ground]

    @property
    def results(self) -> list[Result]: ...
    @property
    def metrics(self) -> pd.DataFrame: ...
    @property
    def unfinished(self) -> list[tuple[Hashable, str]]: ...


def _by_content(batch: Results) -> dict[Hashable, list[Hashable]]:
    """The names of the tasks, by what makes two of them the same. A name alone does not."""
    names: dict[Hashable, list[Hashable]] = defaultdict(list)
    for task, reply in {result.task: result.reply for result in batch.results}.items():
        ground, prompt = batch.grounds[task], reply.privacy.public(reply.turn.prompt)
        names[ground.commit, ground.solution, ground.attached, prompt].append(task)
    return names


def _pairs(old: Results, new: Results) -> dict[Hashable, Hashable]:
    """The new name of each old task that has one."""
    pairs, theirs = dict[Hashable, Hashable](), _by_content(old)
    for content, names in _by_content(new).items():
        earlier = theirs.get(content, [])
        if len(names) == len(earlier) == 1:
            pairs[earlier[0]] = names[0]
        else:  # By their text, as which a date is saved.
            by_text = {str(name): name for name in names}
            pairs |= {name: by_text[str(name)] for name in earlier if str(name) in by_text}
    return pairs


def _targets(old: Results, new: Results) -> dict[str, str]:
    """The old name of each target."""
    if len(old.labels) == len(new.labels) == 1:
        return {new.labels[0]: old.labels[0]}
    if shared := {label: label for label in new.labels if label in old.labels}:
        return shared
    raise BadInput(
        f"The batches share no target: {', '.join(old.labels)} then, and "
        f"{', '.join(new.labels)} now. Give them the same names, in a dict."
    )


def _side(
    batch: Results,
    metrics: pd.DataFrame,
    target: str,
    names: Mapping[Hashable, Hashable],
    side: str,
) -> tuple[pd.DataFrame, list[tuple[Hashable, str]]]:
    rows = metrics[metrics["target"] == target]
    rows = rows.loc[[task in names for task in rows["task"]]]
    tasks = pd.Series([names[task] for task in rows["task"]], rows.index, object)
    absent = [(names[t], side) for t, label in batch.unfinished if label == target and t in names]
    return rows.assign(target=side, task=tasks), absent


class Change:
    """`summary` has a row per target, and `flipped` one for each task whose score changed."""

    def __init__(self, old: Results, new: Results) -> None:
        if not (pairs := _pairs(old, new)):
            raise BadInput(
                "The batches share no task: none has the same prompt, attachments and commits."
            )
        same = {name: name for name in pairs.values()}
        tables, self._verdicts = (old.metrics, new.metrics), list[str]()
        self._rows, self._flips = list[list[Any]](), list[list[Any]]()
        for target, earlier in _targets(old, new).items():
            then = _side(old, tables[0], earlier, pairs, _BEFORE)
            now = _side(new, tables[1], target, same, _AFTER)
            self._compare(target, then, now)
        self.summary = DataFrame(self._rows, columns=_SUMMARY).set_index("target")
        self.flipped = DataFrame(self._flips, columns=_FLIPPED)
        self.verdict = " ".join(self._verdicts)
        self.notes = list(_notes(old, new, pairs))

    def _compare(self, target: str, *sides: tuple[pd.DataFrame, list[Any]]) -> None:
        # A task that one side never checked says nothing of a change.
        checked = [
            {*rows.loc[rows["passed"].notna() | (rows["status"] != "ok"), "task"]}
            for rows, _ in sides
        ]
        both = set.intersection(*checked)
        metrics = pd.concat([rows for rows, _ in sides], ignore_index=True)
        metrics = metrics[[task in both for task in metrics["task"]]] if both else metrics[:0]
        standings = Standings(metrics, [pair for _, absent in sides for pair in absent])
        if len(standings.scores) < 2:
            self._verdicts.append(f"{target} has no task that was checked in both.")
            return
        before, after = (standings.scores[side]["mean"] for side in (_BEFORE, _AFTER))
        change = (after - before).round(9)
        self._flips += (
            [standings.task_names[number], target, before[number], after[number], change[number]]
            for number in change[change != 0].sort_values(kind="stable").index
        )
        gain = round(change.mean(), 9)
        order = (_AFTER, _BEFORE) if gain > 0 else (_BEFORE, _AFTER)
        clear = bool(gain) and standings.is_clear(*order)
        counts = int((change > 0).sum()), int((change < 0).sum())
        self._rows.append([target, len(change), before.mean(), after.mean(), gain, *counts, clear])
        word, scope = "better" if gain > 0 else "worse", f"over {counted(len(change), 'task')}"
        kind = "a mean score of " * standings.is_graded
        gap = f"from {kind}{standings.shown(_BEFORE)} to {standings.shown(_AFTER)}, {scope}"
        if not gain:
            said = f"is level: {kind}{standings.shown(_AFTER)} {scope}."
        elif clear:
            said = f"is clearly {word}: {gap}."
        elif standings.rests_on_doubt(*order):
            said = f"is {word} only if the runs in doubt would not have changed it: {gap}."
        else:
            said = f"is {word}, but not clearly: {gap}. {standings.advice(*order)}"
        self._verdicts.append(f"{target} {said}")

    def __repr__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        flips = [
            [one_line(str(task), 70), target, f"{before:.2f}", f"{after:.2f}", f"{change:+.2f}"]
            for task, target, before, after, change in self._flips[:MOST_TASKS]
        ]
        rest = f"The first {MOST_TASKS} are shown; .flipped has all." * (
            len(self._flips) > MOST_TASKS
        )
        count = f"{counted(len(self._flips), 'result')} flipped. {rest}".strip()
        table = table_forms([_FLIPPED, *flips]) if flips else {}
        return sentences(self.verdict, [*self.notes, count], table)


def _notes(old: Results, new: Results, pairs: Mapping[Hashable, Hashable]) -> Iterator[str]:
    alone = [len({result.task for result in batch.results}) - len(pairs) for batch in (old, new)]
    if any(alone):
        yield f"Only one batch has these: {alone[0]:,} old and {alone[1]:,} new tasks."
    if len(old.labels) == len(new.labels) == 1:
        if old.labels != new.labels:
            yield f"{new.labels[0]} is compared with {old.labels[0]}."
    elif others := sorted({*old.labels} ^ {*new.labels}):
        yield f"Only one batch has {', '.join(others)}."
    checks = ((old.grounds[then].check, new.grounds[now].check) for then, now in pairs.items())
    if differing := sum(then != now for then, now in checks):
        yield f"The check differs for {counted(differing, 'task')}. rescore() makes it the same."
