"""A batch's prompts, from a list, a mapping or a DataFrame."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

lazy import pandas as pd

from acp_magic.core.errors import BadInput
from acp_magic.core.options import FLAGS
from acp_magic.core.text import suggestion
from acp_magic.sessions.inputs import checked_prompt
lazy from acp_magic.render.tables import BATCH_COLUMNS

_OWN_COLUMNS = ("prompt", "check", "setup", "ref")


@dataclass(frozen=True)
class Task:
    name: Hashable
    prompt: str
    check: Any = None
    setup: str | None = None
    ref: str | None = None
    #: The user's other columns.
    extra: Mapping[str, Any] = frozendict()


def _from_row(name: Hashable, row: dict[Any, Any]) -> Task:
    def optional(column: str) -> Any:
        value = row.get(column)
        if not callable(value) and (pd.isna(value) is True or not str(value).strip()):
            return None
        if column == "check":
            return FLAGS["check"].checked(value, f"Task {name!r}: `check`")
        if not isinstance(value, str):
            raise BadInput(f"Task {name!r}: `{column}` must be text, not {value!r}.")
        return value.strip()

    extra = {column: value for column, value in row.items() if column not in _OWN_COLUMNS}
    return Task(name, row["prompt"], optional("check"), optional("setup"), optional("ref"), extra)


def _from_frame(frame: Any) -> list[Task]:
    def tidy(column: object) -> object:
        return name if (name := str(column).strip().lower()) in _OWN_COLUMNS else column

    frame = frame.rename(columns=tidy).dropna(how="all")
    if "prompt" not in frame.columns:
        raise BadInput(f"The table has no `prompt` column.{suggestion('prompt', map(str, frame))}")
    if frame.columns.has_duplicates:
        raise BadInput(
            f"The table has two columns {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    frame = frame.set_index("task") if "task" in frame.columns else frame
    if frame.index.has_duplicates:
        twice = frame.index[frame.index.duplicated()][0]
        raise BadInput(f"Two tasks are called {twice!r}. Use reset_index(), or name them apart.")
    if taken := [c for c in frame.columns if c in BATCH_COLUMNS and c not in _OWN_COLUMNS]:
        raise BadInput(f"The results have a column {taken[0]!r} of their own. Rename yours.")
    return [_from_row(*pair) for pair in zip(frame.index, frame.to_dict("records"), strict=True)]


def read_tasks(prompts: Any) -> list[Task]:
    if hasattr(prompts, "columns"):
        tasks = _from_frame(prompts)
    elif isinstance(prompts, str):
        tasks = [Task(0, prompts)]
    elif isinstance(prompts, Iterable):
        named = prompts.items() if hasattr(prompts, "items") else enumerate(prompts)
        tasks = [Task(name, prompt) for name, prompt in named]
    else:
        raise BadInput("Prompts must be a list, a mapping, or a DataFrame with a `prompt` column.")
    if not tasks:
        raise BadInput("There are no prompts.")
    for task in tasks:
        try:
            checked_prompt(task.prompt)
        except BadInput as error:
            raise BadInput(f"Task {task.name!r}: {error}") from None
    return tasks
