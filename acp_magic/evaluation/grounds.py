"""Noting what a task starts from, and giving its row back after it was saved."""

from collections.abc import Mapping
from numbers import Real
from types import CodeType
from typing import Any

lazy import pandas as pd

from acp_magic.core.checks import CannotTell, by_name
from acp_magic.core.options import Options
from acp_magic.evaluation.result import Ground
from acp_magic.evaluation.tasks import Task
from acp_magic.recordings.keys import digest
from acp_magic.recordings.redaction import MARK
from acp_magic.turns.request import label_of_check
lazy from acp_magic.evaluation import upstream
lazy from acp_magic.scoring.code import reached_from
lazy from acp_magic.turns.isolation import Origin


def check_digest(options: Options) -> str:
    functions = filter(callable, by_name(options["check"]).values())
    code = [
        [
            one.co_code.hex(),
            one.co_names,
            [repr(c) for c in one.co_consts if not isinstance(c, CodeType)],
        ]
        for function in functions
        for one in reached_from(function)
    ]
    return digest([label_of_check(options), code])


def _is_exact(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_exact(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_exact, value))
    is_number = isinstance(value, Real) and type(value).__module__ in ("builtins", "numpy")
    return isinstance(value, str) or is_number or pd.isna(value) is True


def ground_of(task: Task, options: Options, origin: Origin | None) -> Ground:
    attached = [(one.name, one.portable or one.digest) for one in options["attachments"]]
    ground = Ground(
        env=tuple(options["env"]),
        attached=digest(attached) if attached else None,
        check=check_digest(options),
        inexact=tuple(str(name) for name, value in task.extra.items() if not _is_exact(value)),
    )
    if origin is None:
        return ground
    exclude, share, hide = (tuple(map(str, paths)) for paths in origin.selection.given)
    return ground._replace(
        commit=origin.selection.commit,
        solution=task.solution,
        setup=task.setup,
        source=origin.files_found.source,
        exclude=exclude,
        share=share,
        hide=hide,
        upstream=tuple(upstream.names_of(origin)) if task.solution else (),
    )


class SavedRow(dict[str, Any]):
    """A check must not fail an answer over a value that saving has changed."""

    inexact: tuple[str, ...] = ()

    @classmethod
    def of(cls, row: Mapping[str, Any], ground: Ground) -> SavedRow:
        saved = cls(row)
        saved.inexact = (*ground.inexact, *(k for k, v in row.items() if MARK in str(v)))
        return saved

    def __getitem__(self, name: str) -> Any:
        if name in self.inexact:
            raise CannotTell(f"The task's {name!r} could not be saved as it was.")
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default
