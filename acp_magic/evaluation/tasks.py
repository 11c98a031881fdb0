"""A batch's prompts, from a list, a mapping, a DataFrame or a CSV file."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy import pandas as pd

from acp_magic.core.checks import TESTS, Judge, commands_in, joined
from acp_magic.core.errors import BadInput
from acp_magic.core.options import FLAGS, BatchKeywords, Options
from acp_magic.core.text import suggestion
from acp_magic.sessions.inputs import checked_prompt
lazy from acp_magic.evaluation.task_file import read_table
lazy from acp_magic.render.tables import BATCH_COLUMNS
lazy from acp_magic.workspaces.checkout import Checkout
lazy from acp_magic.workspaces.selection import enclosing

_OWN_COLUMNS = ("prompt", "check", "setup", "ref", "cwd", "hide", "attach", "solution")
_OTHER_OPTIONS = BatchKeywords.__optional_keys__ - set(_OWN_COLUMNS)

#: What a task's copy starts from: its own folder, ref and hidden files, if it has them.
type Start = tuple[str | None, str | None, tuple[str, ...]]


@dataclass(frozen=True)
class Task:
    name: Hashable
    prompt: str
    check: Any = None
    setup: str | None = None
    ref: str | None = None
    cwd: str | None = None
    hide: tuple[str, ...] = ()
    attach: Any = ()
    solution: str | None = None
    #: The user's other columns.
    extra: Mapping[str, Any] = frozendict()

    @property
    def start(self) -> Start:
        return self.cwd, self.ref, self.hide

    @property
    def row(self) -> Mapping[str, Any]:
        """As `reply.task`. It has no function or variable, so that a reply can be pickled."""
        own = {name: getattr(self, name) for name in _OWN_COLUMNS if name != "attach"}
        given = {name: value for name, value in own.items() if isinstance(value, str | tuple)}
        return frozendict(
            {"task": self.name, **{k: v for k, v in given.items() if v}, **self.extra}
        )

    def options_in(self, batch: Options) -> Options:
        """Its own check takes the place of the batch's, but joins a judge or named checks."""
        shared = batch["check"]
        is_kept = not self.check or isinstance(shared, Mapping | Judge)
        try:
            check = joined(self.check, shared if is_kept else None)
        except BadInput as error:
            raise BadInput(f"Task {self.name!r}: {error}") from None
        if not self.solution and any(TESTS in command for command in commands_in(check)):
            raise BadInput(f"Task {self.name!r} has no `solution`, whose files {TESTS} stands for.")
        return {
            **batch,
            "check": check,
            "cwd": self.cwd or batch["cwd"],
            "hide": (*batch["hide"], *self.hide),
            "solution": self.solution,
        }


def _is_blank(value: Any) -> bool:
    return not callable(value) and (pd.isna(value) is True or not str(value).strip())


def _from_row(name: Hashable, row: dict[Any, Any], folder: str) -> Task:
    given = {column: row[column] for column in _OWN_COLUMNS if not _is_blank(row.get(column))}
    if "prompt" not in given:
        raise BadInput(f"Task {name!r}: its prompt is empty.")
    for column in given.keys() & {"setup", "ref", "cwd", "solution"}:
        if not isinstance(value := given[column], str | os.PathLike):
            raise BadInput(f"Task {name!r}: `{column}` must be text, not {value!r}.")
        given[column] = str(value).strip()
    if "cwd" in given:
        given["cwd"] = os.path.join(folder, os.path.expanduser(given["cwd"]))
    for column, start in (("attach", ""), ("hide", given.get("cwd", folder))):
        if isinstance(listed := given.get(column), str) and not os.path.exists(Path(start, listed)):
            given[column] = [word for part in listed.split(",") if (word := part.strip())]
    for column in given.keys() & {"check", "cwd", "hide", "attach"}:
        given[column] = FLAGS[column].checked(given[column], f"Task {name!r}: `{column}`")
    if "solution" in given:
        checkout = Checkout(enclosing(Path(given.get("cwd", folder)).resolve()))
        try:
            given["solution"] = checkout.commit_named(given["solution"])
        except BadInput as error:
            raise BadInput(f"Task {name!r}: `solution` must be a commit. {error}") from None
        given.setdefault("ref", f"{given['solution']}~1")
    extra = {column: value for column, value in row.items() if column not in _OWN_COLUMNS}
    return Task(name, **given, extra=extra)


def _from_frame(frame: Any, folder: str) -> list[Task]:
    def tidy(column: object) -> object:
        return name if (name := str(column).strip().lower()) in ("task", *_OWN_COLUMNS) else column

    frame = frame.rename(columns=tidy).dropna(how="all")
    if "prompt" not in frame.columns:
        raise BadInput(f"The table has no `prompt` column.{suggestion('prompt', map(str, frame))}")
    if frame.columns.has_duplicates:
        raise BadInput(
            f"The table has two columns {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    frame = frame.set_index("task") if "task" in frame.columns else frame
    names = [f"row {row}" if _is_blank(name) else name for row, name in enumerate(frame.index, 1)]
    if twice := [name for name, times in Counter(names).items() if times > 1]:
        raise BadInput(f"Two tasks are called {twice[0]!r}. Use reset_index(), or name them apart.")
    if taken := [c for c in frame.columns if c in BATCH_COLUMNS and c not in _OWN_COLUMNS]:
        raise BadInput(f"The results have a column {taken[0]!r} of their own. Rename yours.")
    if taken := [c for c in frame.columns if str(c).strip().lower() in _OTHER_OPTIONS]:
        raise BadInput(
            f"The column {taken[0]!r} is named like an option, which a task cannot set. "
            "Give that to the whole batch, or rename the column."
        )
    return [_from_row(*pair, folder) for pair in zip(names, frame.to_dict("records"), strict=True)]


def read_tasks(prompts: Any, folder: str) -> list[Task]:
    """A task's `cwd` starts at `folder`."""
    names_file = isinstance(prompts, str) and re.fullmatch(r"(?i)\S+\.csv", prompts)
    if names_file or isinstance(prompts, os.PathLike):
        prompts = read_table(Path(prompts).expanduser(), _OWN_COLUMNS)
    if hasattr(prompts, "columns"):
        tasks = _from_frame(prompts, folder)
    elif isinstance(prompts, str):
        tasks = [Task(0, prompts)]
    elif isinstance(prompts, Iterable):
        named = prompts.items() if hasattr(prompts, "items") else enumerate(prompts)
        tasks = [Task(name, prompt) for name, prompt in named]
    else:
        raise BadInput("Prompts must be a list, a mapping, a DataFrame or the path of a CSV file.")
    if not tasks:
        raise BadInput("There are no prompts.")
    for task in tasks:
        try:
            checked_prompt(task.prompt)
        except BadInput as error:
            raise BadInput(f"Task {task.name!r}: {error}") from None
    return tasks
