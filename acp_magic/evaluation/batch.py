"""The results of many runs."""

from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure
lazy from pandas import DataFrame

from acp_magic.evaluation.result import Result
from acp_magic.replies.reply import Reply
lazy from acp_magic.evaluation.export import export_batch
lazy from acp_magic.render.columns import report
lazy from acp_magic.render.plots import pass_rates
lazy from acp_magic.render.statistics import summarise
lazy from acp_magic.render.tables import batch_table


class Batch:
    def __init__(self, tasks: int, targets: int, repeats: int) -> None:
        self.planned = tasks * targets * repeats
        self.shape = (
            f"{tasks:,} task{'s' * (tasks > 1)} × {targets} agent{'s' * (targets > 1)} × {repeats}"  # noqa: RUF001
        )
        self._results: list[Result] = []
        #: Tasks whose check passes with no agent's help, and which so measure nothing.
        self.already_passing: list[Hashable] = []
        #: Why it ended early, if it did.
        self.stopped: str | None = None
        self.interrupted = False

    def add(self, result: Result) -> None:
        self._results.append(result)

    @property
    def results(self) -> list[Result]:
        self._results.sort(key=lambda result: result.order)
        return self._results

    @property
    def replies(self) -> list[Reply]:
        """In the order of the rows of `metrics`."""
        return [result.reply for result in self.results]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def metrics(self) -> DataFrame:
        """A row per run, with its text. A failed run is a row too."""

        def row(result: Result) -> dict[str, Any]:
            place = {"task": result.task, "target": result.target, "repeat": result.repeat}
            return {**place, **result.reply.metrics, **result.reply.outcome}

        return batch_table(map(row, self.results), [result.extra for result in self.results])

    def summary(self) -> DataFrame:
        """A row per agent: its pass rate with a 95% interval, and whether the lead is clear."""
        return summarise(self.metrics)

    def plot(self) -> Figure:
        return pass_rates(self.summary())

    def export(self, path: str | PathLike[str]) -> Path:
        """Write a task-by-agent report, with versions and diffs, as `.html` or `.md`."""
        return export_batch(self.results, self.notes, self.summary, path)

    @property
    def notes(self) -> list[str]:
        count = f"{len(self):,} of " * (len(self) < self.planned) + f"{self.planned:,} runs"
        passing = ", ".join(map(str, self.already_passing))
        return [
            f"{count}: {self.shape}",
            *filter(
                None,
                [self.stopped, passing and f"The check passes on an untouched copy for: {passing}"],
            ),
        ]

    def __repr__(self) -> str:
        return f"<Batch of {'; '.join(self.notes)}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return report(self.notes, self.summary() if self._results else None)
