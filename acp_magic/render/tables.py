"""The pandas tables. Their types are nullable: what is not known is NA, never 0."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

import pandas as pd

from acp_magic.agents.detection import AgentInfo
from acp_magic.core.text import printable, well_formed
from acp_magic.render.markup import Html, markup
from acp_magic.render.styles import NO_MATH

Rows = Iterable[Mapping[str, Any]]


def _columns(**by_type: str) -> dict[str, str]:
    return {name: dtype for dtype, names in by_type.items() for name in names.split()}


_TYPES = _columns(
    Float64="startup_s first_token_s duration_s waiting_s working_s cost_usd memory_mb "
    "estimated_cost_usd score judge_cost_usd judge_estimated_cost_usd",
    Int64="input_tokens output_tokens cached_tokens tool_calls files_changed "
    "pid turn turns tokens repeat denied retried",
    boolean="passed sandboxed replayed alive ready tests_changed unavailable "
    "model_labelled fetched_upstream",
    bool="installed custom partial",
    object="created models task",
)
_AGENTS = "id name installed version transport path custom hint"
_SESSIONS = (
    "id agent model alive pid created turns tokens cost_usd partial memory_mb name resume_id cwd"
)
_TOOLS = "session turn agent kind title subject status decision decided_by"
_METRICS = (
    "session turn agent model status startup_s first_token_s duration_s waiting_s working_s "
    "input_tokens output_tokens cached_tokens cost_usd estimated_cost_usd tool_calls files_changed "
    "passed score sandboxed replayed prompt"
)
_OUTCOME = "denied tests_changed retried unavailable error text"
_BATCH = f"task target repeat {_METRICS} {_OUTCOME}"
#: A table has these only if some row does.
_OCCASIONAL = "fetched_upstream model_labelled judge_reason judge_cost_usd judge_estimated_cost_usd"
BATCH_COLUMNS = f"{_BATCH} {_OCCASIONAL}".split()


class DataFrame(pd.DataFrame):
    """A frame that is shown as it reads: two prices in a cell are not a formula."""

    _display: ClassVar[dict[str, Any]] = {"display.html.use_mathjax": False}

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    def __repr__(self) -> str:
        with pd.option_context(self._display):
            return super().__repr__()

    def _repr_html_(self) -> str | None:
        with pd.option_context(self._display):
            return super()._repr_html_()  # type: ignore[misc, no-any-return]


class Captioned(DataFrame):
    """It is shown under the sentence in its `attrs`. A frame that is made from it is not."""

    _display: ClassVar = DataFrame._display | {"display.max_columns": None}

    @property
    def _constructor(self) -> type[DataFrame]:  # type: ignore[override]
        return DataFrame

    @property
    def _caption(self) -> str:
        return printable(self.attrs.get("verdict") or self.attrs.get("note", ""))

    def __repr__(self) -> str:
        return f"{self._caption}\n{super().__repr__()}"

    def _repr_html_(self) -> str | None:
        table, frame = super()._repr_html_(), "margin:0 0 .6em;white-space:pre-wrap"
        return table and markup(
            t'<div class="{NO_MATH}" style="{frame}">{self._caption}</div>{Html(table)}'
        )


class _UncutFrame(DataFrame):
    """Half of a command is of no use."""

    _display: ClassVar = DataFrame._display | {"display.max_colwidth": None}


def _table(rows: Rows, columns: str, kind: type[DataFrame] = DataFrame) -> pd.DataFrame:
    listed = list(rows)

    def column(name: str) -> pd.Series[Any]:
        values = [row.get(name) for row in listed]
        if name not in _TYPES:
            values = [None if value is None else well_formed(str(value)) for value in values]
        return pd.Series(values, dtype=_TYPES.get(name, "string"))

    return kind({name: column(name) for name in columns.split()})


def agents_table(agents: Iterable[AgentInfo], checks: Mapping[str, Any] | None) -> pd.DataFrame:
    """`checks` holds the readiness, models and reason of those that were started."""

    def row(info: AgentInfo) -> dict[str, Any]:
        ready, models, reason = (checks or {}).get(info.id, (False, [], "not installed"))
        return {**vars(info), "hint": info.hint, "ready": ready, "models": models, "reason": reason}

    installed_first = sorted(agents, key=lambda info: not info.installed)
    columns = _AGENTS if checks is None else f"{_AGENTS} ready models reason"
    return _table(map(row, installed_first), columns, _UncutFrame).set_index("id")


def tools_table(rows: Rows) -> pd.DataFrame:
    return _table(rows, _TOOLS)


def sessions_table(rows: Rows) -> pd.DataFrame:
    table = _table(rows, _SESSIONS).set_index("id")
    return table.assign(created=pd.to_datetime(table["created"]).dt.floor("s"))


def metrics_table(rows: Rows, columns: str = _METRICS) -> pd.DataFrame:
    """A row's `checks` has the score of each named check, and those follow `score`."""
    listed = list(rows)
    present = (name for name in _OCCASIONAL.split() if any(name in row for row in listed))
    table = _table(listed, " ".join([columns, *present]))
    named = pd.DataFrame([row.get("checks", {}) for row in listed], dtype="Float64")
    for name in named.columns[::-1]:
        table.insert(list(table).index("score") + 1, name, named[name])
    return table.round({name: 3 for name in columns.split() if name.endswith("_s")})


def comparison_table(rows: Rows) -> pd.DataFrame:
    """What tells the agents apart comes first."""
    first = "target status passed score working_s input_tokens output_tokens cost_usd files_changed"
    columns = dict.fromkeys(f"{first} tests_changed {_METRICS} error".split())
    return metrics_table(rows, " ".join(columns)).set_index("target")


def batch_table(rows: Rows, extras: list[Mapping[str, Any]]) -> pd.DataFrame:
    table = metrics_table(rows, _BATCH)
    return table.assign(task=table["task"].infer_objects()).join(
        pd.DataFrame(extras, index=table.index)
    )
