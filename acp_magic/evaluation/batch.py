"""The results of many runs."""

from collections.abc import Hashable, Sequence
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure
lazy from pandas import DataFrame

from acp_magic.core.errors import Interrupted
from acp_magic.evaluation.outages import is_outage
from acp_magic.evaluation.result import Result
from acp_magic.replies.reply import Reply
lazy from acp_magic.evaluation.export import export_batch
lazy from acp_magic.render.columns import report
lazy from acp_magic.render.plots import pass_rates
lazy from acp_magic.render.statistics import summarise
lazy from acp_magic.render.tables import batch_table


class Batch:
    def __init__(self, names: Sequence[Hashable], labels: Sequence[str], repeats: int) -> None:
        self._plan, tasks, targets = (range(repeats), names, labels), len(names), len(labels)
        self.labels, self.repeats = list(labels), repeats
        self.planned = tasks * targets * repeats
        self.shape = (
            f"{tasks:,} task{'s' * (tasks > 1)} × {targets} agent{'s' * (targets > 1)} × {repeats}"  # noqa: RUF001
        )
        self._results: dict[int, Result] = {}
        #: Tasks whose check passes with no agent's help, and which so measure nothing.
        self.already_passing: list[Hashable] = []
        #: Why it ended early, if it did.
        self.stopped: str | None = None
        self.interrupted = False

    def add(self, result: Result) -> None:
        self._results[result.order], result.reply.part_of = result, self

    @property
    def results(self) -> list[Result]:
        return [self._results[order] for order in sorted(self._results)]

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
            trouble = {"retried": result.retried, "unavailable": is_outage(result.reply.error)}
            return {**place, **result.reply.metrics, **result.reply.outcome, **trouble}

        return batch_table(map(row, self.results), [result.extra for result in self.results])

    def summary(self) -> DataFrame:
        """A row per agent: its pass rate with a 95% interval, and whether the lead is clear."""
        plan = enumerate(product(*self._plan))
        unfinished = [(task, target) for n, (_, task, target) in plan if n not in self._results]
        return summarise(self.metrics, unfinished)

    def plot(self) -> Figure:
        return pass_rates(self.summary())

    def export(self, path: str | PathLike[str], *, attachments: bool = True) -> Path:
        """Write a task-by-agent report, with versions and diffs, as `.html` or `.md`."""
        return export_batch(self.results, self.notes, self.summary, path, attachments)

    def raise_if_interrupted(self) -> None:
        """The code after a batch must not go on with a part of the rows."""
        if self.interrupted:
            interrupted = Interrupted(
                f"The batch was stopped after {len(self):,} of {self.planned:,} runs. "
                "Those are in acp.manager.last_batch, and continue_=True runs the rest."
            )
            interrupted.reply = self
            raise interrupted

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
