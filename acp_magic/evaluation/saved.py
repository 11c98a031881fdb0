"""A batch in the private history: written row by row, loaded, and continued."""

import os
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from msgspec import convert

from acp_magic.core.errors import BadInput
from acp_magic.core.options import FLAGS, Options
from acp_magic.evaluation import batch_file
from acp_magic.evaluation.batch import Batch
from acp_magic.evaluation.batch_file import hashable, plain
from acp_magic.evaluation.result import Ground, Result
from acp_magic.evaluation.schedule import Slot
from acp_magic.evaluation.tasks import Task
from acp_magic.recordings import history
from acp_magic.recordings.keys import digest
from acp_magic.recordings.redaction import Redactor
from acp_magic.replies.journal import Row, reply_of, row_of
from acp_magic.replies.reply import Reply
from acp_magic.sessions.targets import Target
lazy from acp_magic.workspaces.checkout import Checkout, git_folder
lazy from acp_magic.workspaces.contents import Content

#: Options that change no answer that has been given.
_OF_THE_BATCH = {
    *("check", "check_timeout", "protect", "hide", "timeout", "stall_timeout", "no_raise_error"),
    *("repeats", "workers", "retries", "max_cost_usd", "continue_", "fresh", "out", "quiet"),
    *("judge", "rubric", "pass_at"),
    *("attach", "tools", "mcp_config"),
}

#: A digest of a run's task, its target and its repeat.
type Place = tuple[str, str, int]


def terms_of(task: Task, options: Options, servers: object, files: str | None) -> str:
    """A digest of all that a task's answers depend on, apart from the files that they read."""
    given = {name: value for name, value in options.items() if name in FLAGS}
    parts = [
        [task.prompt, task.setup, files, options["mcp_servers"], servers],
        [
            (name, given[name])
            for name in sorted(given)
            if given[name] and name not in _OF_THE_BATCH
        ],
        [(one.name, one.digest, one.look) for one in options["attachments"]],
        [(tool.name, tool.source) for tool in options["offered"]],
    ]
    return digest(plain(parts))


class SavedBatch:
    """`terms` holds what `terms_of` gives for each task."""

    def __init__(
        self,
        tasks: Sequence[Task],
        terms: Sequence[str],
        targets: Sequence[Target],
        batch: Batch,
        redactor: Redactor,
    ) -> None:
        self._folder = os.getcwd()
        names = [plain(task.name) for task in tasks]
        self._ids = {task.name: digest(name) for task, name in zip(tasks, names, strict=True)}
        self._terms = dict(zip(self._ids.values(), terms, strict=True))
        self._plan: Row = {
            "tasks": redactor.data(names),
            "extras": redactor.data([plain(list(task.extra.items())) for task in tasks]),
            "terms": self._terms,
            "grounds": redactor.data([list(batch.grounds[task.name]) for task in tasks]),
            "settings": {str(t): digest(plain([*t[:4], dict(t.env)])) for t in targets},
            "targets": batch.labels,
            "repeats": batch.repeats,
        }
        self._file = history.HistoryFile.of_batch(self._folder)
        self.kept: dict[Place, Row] = {}

    def place_of(self, slot: Slot) -> Place:
        return self._ids[slot.task.name], str(slot.target), slot.repeat

    def _counterparts(self, earlier: dict[str, str]) -> dict[str, str]:
        """Our task for each earlier one: by name, or else by terms, as a list may be reordered."""
        same = {task: task for task, _ in self._terms.items() & earlier.items()}
        spare = defaultdict[str, deque[str]](deque)
        for task, terms in self._terms.items():
            if task not in same:
                spare[terms].append(task)
        moved = ((task, spare[terms]) for task, terms in earlier.items() if task not in same)
        return same | {task: ours.popleft() for task, ours in moved if ours}

    def take_over(self) -> None:
        """The rows of the latest batch here that has any of ours, and of those it continued."""
        targets, repeats, wanted = self._plan["targets"], self._plan["repeats"], None
        for file in history.files("batch", self._folder):
            records = history.records_in(file)
            if wanted not in (None, file.name) or not (plan := next(records, None)):
                continue
            ours = self._counterparts(plan["terms"]) if set(plan["targets"]) & set(targets) else {}
            # A name in a dict may stand for other settings by now.
            settings: Row = self._plan["settings"]
            same = dict(settings.items() & (plan.get("settings") or settings).items())
            for (task, target, repeat), row in _rows(records)[0].items() if ours else ():
                if task in ours and target in same and repeat < repeats:
                    place = ours[task], target, repeat
                    self.kept.setdefault(place, row | {"place": place})
            if self.kept:
                self._plan.setdefault("continues", file.name)
                wanted = plan.get("continues")
                if not wanted or len(self.kept) == len(self._terms) * len(targets) * repeats:
                    return

    def begin(self) -> None:
        self._file.append([self._plan, *self.kept.values()], begins=True)

    def note(self, **facts: object) -> None:
        self._file.append([plain(facts)])

    def add(self, slot: Slot, retried: int, reply: Reply) -> None:
        read = reply.reads.read if reply.is_whole else {}
        row = {"place": self.place_of(slot), "retried": retried, "read": read, **row_of(reply)}
        self._file.append([row])


def _rows(records: Iterator[Row]) -> tuple[dict[Place, Row], Row]:
    """The latest row of each run, and the facts about the whole batch."""
    rows, facts = {}, dict[str, Any]()
    for record in records:
        if "place" in record:
            rows[tuple(record["place"])] = record
        else:
            facts |= record
    return rows, facts


def _batch_of(plan: Row, rows: Mapping[int, Row]) -> Batch:
    """`rows` are by their place in the plan."""
    batch = Batch(list(map(hashable, plan["tasks"])), plan["targets"], plan["repeats"])
    grounds = plan.get("grounds") or [[commit] for commit in plan["commits"]]
    batch.grounds = dict(zip(batch.names, convert(grounds, list[Ground]), strict=True))
    batch.already_passing = list(map(hashable, plan.get("already_passing", ())))
    tasks = list(zip(batch.names, plan["extras"], strict=True))
    for order, row in rows.items():
        rest, target = divmod(order, len(batch.labels))
        repeat, (name, extra) = rest // len(tasks), tasks[rest % len(tasks)]
        columns: dict[Any, Any] = {hashable(column): value for column, value in extra}
        reply = _reply_in(row, ground := batch.grounds[name])
        own = {"setup": ground.setup, "ref": ground.commit, "solution": ground.solution}
        reply.task = Task(name, reply.turn.prompt, **own, hide=ground.hide, extra=columns).row
        batch.add(Result(order, name, columns, batch.labels[target], repeat, reply, row["retried"]))
    return batch


def _reply_in(row: Row, ground: Ground) -> Reply:
    reply, commit = reply_of(row), ground.commit
    if commit and reply.base and (origin := reply.origin) and reply.changes and git_folder(origin):

        def committed(path: str) -> Content | None:
            found = Checkout(origin).file_in(commit, path)
            return Content(*found) if found else None

        reply.base.find(reply.changes, committed)
    return reply


def load_file(path: object) -> Batch:
    plan, rows = batch_file.read(path)
    with batch_file.reading(path):
        batch = _batch_of(plan, rows)
        batch.stopped = convert(plan["stopped"], str | None)
    return batch


def _batch_in(file: Path) -> Batch:
    records = history.records_in(file)
    plan, (rows, facts) = next(records), _rows(records)
    places = enumerate(product(range(plan["repeats"]), plan["terms"], plan["targets"]))
    found = ((order, rows.get((task, target, repeat))) for order, (repeat, task, target) in places)
    batch = _batch_of(plan | facts, {order: row for order, row in found if row})
    if len(batch) < batch.planned:
        batch.stopped = "It did not finish. Run it again with continue_=True."
    return batch


def load_latest(*, is_on: bool) -> Batch:
    """That of the current folder. One that has no row gives way to the one before it."""
    empty = None
    for file in history.files("batch", os.getcwd()):
        if len(batch := _batch_in(file)):
            return batch
        empty = batch if empty is None else empty
    if empty is None:
        why = "" if is_on else " The history is turned off."
        raise BadInput(f"The history has no batch that was run in {os.getcwd()}.{why}")
    return empty
