"""The results of many runs."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice, product
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

lazy from matplotlib.figure import Figure
lazy from pandas import DataFrame

from acp_magic.core.checks import Check
from acp_magic.core.errors import BadInput, Interrupted
from acp_magic.core.options import FLAGS, ScoringKeywords
from acp_magic.core.signatures import lists_keywords
from acp_magic.evaluation.result import Ground, Result
from acp_magic.replies.reply import Reply
from acp_magic.sessions.outages import is_outage
lazy from acp_magic.evaluation import against, batch_file, upstream
lazy from acp_magic.evaluation.export import export_batch
lazy from acp_magic.evaluation.rescore import rescore
lazy from acp_magic.render import batch_report
lazy from acp_magic.render.outcomes import outcome_of
lazy from acp_magic.render.plots import pass_rates
lazy from acp_magic.render.statistics import summarise
lazy from acp_magic.render.tables import batch_table
lazy from acp_magic.sessions.store import SessionStore


class Batch:
    #: For its progress bar.
    unit = "run"
    #: Whose custom agents and settings `rescore` uses, and the keywords that it begins with. A
    #: pickle has neither, as they hold the agents' environment.
    store: SessionStore | None = None
    scoring: Mapping[str, Any] = frozendict()

    def __init__(self, names: Sequence[Hashable], labels: Sequence[str], repeats: int) -> None:
        tasks, targets = len(names), len(labels)
        self.names, self.labels, self.repeats = list(names), list(labels), repeats
        self.grounds: dict[Hashable, Ground] = {}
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

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in vars(self).items() if name not in ("store", "scoring")}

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

        has_solutions = any(ground.solution for ground in self.grounds.values())

        def row(result: Result) -> dict[str, Any]:
            place = {"task": result.task, "target": result.target, "repeat": result.repeat}
            trouble = {"retried": result.retried, "unavailable": is_outage(result.reply.error)}
            return {**place, **result.reply.metrics, **result.reply.outcome, **trouble} | (
                {"fetched_upstream": self.has_fetched(result)} if has_solutions else {}
            )

        return batch_table(map(row, self.results), [result.extra for result in self.results])

    def has_fetched(self, result: Result) -> bool:
        ground = self.grounds.get(result.task)
        return bool(ground and upstream.fetched(result.reply.turn, ground.upstream))

    @property
    def unfinished(self) -> list[tuple[Hashable, str]]:
        """The task and the target of each planned run that has no row."""
        plan = enumerate(product(range(self.repeats), self.names, self.labels))
        return [(task, target) for n, (_, task, target) in plan if n not in self._results]

    def summary(self) -> DataFrame:
        """A row per agent: its pass rate with a 95% interval, and whether the lead is clear."""
        return summarise(self.metrics, self.unfinished)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write every run, without secrets, for `acp.load(path)`."""
        return batch_file.save(self, path)

    @lists_keywords
    def rescore(self, check: Check, **options: Unpack[ScoringKeywords]) -> Batch:
        """The same answers under another check, as a new batch. It needs no agent."""
        store = self.store or SessionStore.alone()
        given = store.options({**self.scoring, **options}, ScoringKeywords)
        given["check"] = FLAGS["check"].checked(check, "The check")
        new = Batch(self.names, self.labels, self.repeats)
        new.store, new.scoring = store, {**self.scoring, **options}
        new.grounds, new.stopped = dict(self.grounds), self.stopped
        refuse_shared_names(check, (name for result in self.results for name in result.extra))
        with store.progress_bar() as show:

            def add(result: Result, ground: Ground) -> None:
                new.add(result)
                new.grounds[result.task] = ground
                show(new)

            try:
                rescore(store, self.results, self.grounds, given, add)
            except Interrupted, KeyboardInterrupt:
                new.stopped = "Interrupted; the runs that were scored are kept."
                interrupted = Interrupted(f"Stopped. This error's `reply` has {len(new):,} runs.")
                raise interrupted.holding(new) from None
        return new

    def against(self, old: Batch) -> against.Change:
        """How it differs from an earlier batch, on the tasks that both have."""
        if not isinstance(old, Batch):
            raise BadInput(f"against() takes a batch, such as acp.load(path), not {old!r}.")
        return against.Change(old, self)

    def plot(self) -> Figure:
        return pass_rates(self.summary())

    def export(self, path: str | PathLike[str], *, attachments: bool = True) -> Path:
        """Write a task-by-agent report, with versions and diffs, as `.html` or `.md`."""
        return export_batch(
            self.results, self.has_fetched, self.notes, self.summary, path, attachments
        )

    def raise_if_interrupted(self) -> None:
        """The code after a batch must not go on with a part of the rows."""
        if self.interrupted:
            raise Interrupted(
                f"The batch was stopped after {len(self):,} of {self.planned:,} runs. "
                "Those are in acp.manager.last_batch, and continue_=True runs the rest."
            ).holding(self)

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
        if not self._results:
            return batch_report.sentences("", self.notes)
        rows: dict[Hashable, batch_report.Row] = {}
        results = self.results
        shown = set(islice(dict.fromkeys(r.task for r in results), batch_report.MOST_TASKS))
        for result in (result for result in results if result.task in shown):
            reply = result.reply
            if result.task not in rows:
                name, prompt = reply.privacy.public((str(result.task), reply.turn.prompt))
                rows[result.task] = batch_report.Row(name, prompt, {t: [] for t in self.labels})
            outcome = outcome_of(reply.turn, fetched=self.has_fetched(result))
            card = partial(getattr, reply, "card")
            rows[result.task].runs[result.target].append(batch_report.Shown(outcome, card))
        return batch_report.report(self.notes, self.summary(), [*rows.values()], len(self.names))


def refuse_shared_names(check: Check | None, columns: Iterable[str]) -> None:
    if isinstance(check, Mapping) and (shared := check.keys() & set(columns)):
        raise BadInput(f"A check and a column of the tasks are both called {min(shared)!r}.")
