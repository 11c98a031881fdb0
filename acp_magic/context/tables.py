"""pandas and Polars frames and series, read a column at a time so that nothing is copied."""

from collections.abc import Callable
from typing import Any, NamedTuple

lazy import numpy as np
lazy import pandas as pd
lazy import polars as pl

from acp_magic.context.kinds import is_a

#: pandas finds nulls among text and objects one by one. Past this many cells it is an estimate.
MAX_COUNTED = 20_000_000


class Column(NamedTuple):
    name: Any
    dtype: str
    #: The values, in something that can be indexed by position.
    values: Any
    #: Gives a run of values: as an array if `numeric`, else as a list.
    part: Callable[[int, int], Any]
    numeric: bool
    nulls: int = 0
    estimated: bool = False
    #: What the values do not tell: a time zone, or the categories that they stand for.
    meaning: Any = None


class Table(NamedTuple):
    kind: str
    rows: int
    columns: list[Column]
    #: The levels of the index, unless it only counts the rows.
    levels: list[Column]


def _is_text(dtype: Any) -> bool:
    return dtype.kind not in "biufcmM" and dtype.name != "category"


def _pandas_objects(values: Any, *, may_lack: bool) -> Any:
    # pandas cannot convert all of Arrow's types once they have nulls.
    source = values.__arrow_array__() if hasattr(values.dtype, "pyarrow_dtype") else values
    block = np.asarray(source, dtype=object).tolist()
    # Versions of pandas differ in whether missing text is None or NaN.
    for position in np.flatnonzero(values.isna()).tolist() if may_lack else ():
        block[position] = None
    return block


def _pandas_column(name: Any, source: Any, step: int = 1) -> Column:
    dtype, values = source.dtype, source.array
    meaning: Any = None
    raw: Any = None
    if isinstance(dtype, np.dtype):
        raw = source.to_numpy()
    elif isinstance(dtype, pd.CategoricalDtype):
        raw, meaning = values.codes, dtype.categories.to_numpy()
    elif isinstance(dtype, pd.DatetimeTZDtype):
        raw, meaning = values.asi8.view(f"M8[{dtype.unit}]"), str(dtype.tz)
    elif isinstance(dtype, pd.PeriodDtype):
        raw, meaning = values.asi8, str(dtype)
    elif isinstance(dtype, pd.ArrowDtype):
        meaning = getattr(dtype.pyarrow_dtype, "tz", None)
    numeric = not _is_text(dtype) and (raw is not None or hasattr(dtype, "numpy_dtype"))

    def part(start: int, stop: int) -> Any:
        if not numeric:
            return _pandas_objects(values[start:stop], may_lack=bool(nulls) or step > 1)
        if raw is not None:
            return raw[start:stop]
        block = values[start:stop]
        zero, missing = np.zeros((), dtype.numpy_dtype)[()], np.asarray(block.isna())
        if isinstance(dtype, pd.ArrowDtype) and dtype.kind == "M":
            # pandas cannot fill Arrow's dates, nor its times that have a zone.
            times = block.__arrow_array__().to_numpy().astype(zero.dtype)
            filled = np.where(missing, zero, times)
        else:
            filled = block.to_numpy(dtype.numpy_dtype, na_value=zero)
        return np.concatenate([filled.view("u1"), missing.view("u1")])

    step = step if _is_text(dtype) else 1
    nulls = int(np.count_nonzero(values[::step].isna())) * step
    return Column(name, str(dtype), values, part, numeric, nulls, step > 1, meaning)


class _Level(NamedTuple):
    """One level of a MultiIndex, looked up on demand, as spelling it out would copy it."""

    labels: Any
    codes: Any

    def __getitem__(self, row: Any) -> Any:
        return None if self.codes[row] < 0 else self.labels[self.codes[row]]

    def part(self, start: int, stop: int) -> Any:
        return self.codes[start:stop]


def _pandas_index(index: Any) -> list[Column]:
    if isinstance(index, pd.MultiIndex):
        columns = []
        for name, labels, codes in zip(index.names, index.levels, index.codes, strict=True):
            level = _Level(labels, codes)
            column = Column(name, str(labels.dtype), level, level.part, numeric=True)
            columns.append(column._replace(meaning=labels.to_numpy()))
        return columns
    if index.name is None and index.dtype.kind == "i" and index.equals(pd.RangeIndex(len(index))):
        return []
    return [_pandas_column(index.name, index, 1 + len(index) // MAX_COUNTED)]


def _polars_column(series: Any) -> Column:
    dtype = series.dtype
    physical = series.to_physical() if dtype.is_temporal() else series
    numeric = physical.dtype.is_numeric() and physical.dtype not in (pl.Decimal, pl.Int128)
    nulls = series.null_count()

    def part(start: int, stop: int) -> Any:
        block = physical.slice(start, stop - start)
        if not numeric:
            return block.to_list()
        if not nulls:
            return block.to_numpy()
        # Left to itself, Polars would turn integers into floats, and nulls into NaN.
        filled, missing = block.fill_null(0).to_numpy(), block.is_null().to_numpy()
        return np.concatenate([filled.view("u1"), missing.view("u1")])

    meaning = str(dtype) if dtype.is_temporal() else None
    return Column(series.name, str(dtype), series, part, numeric, nulls, meaning=meaning)


def table_of(value: Any) -> Table:
    if is_a(value, "polars", "Series"):
        return Table("Polars Series", len(value), [_polars_column(value)], [])
    if is_a(value, "polars", "DataFrame"):
        return Table("Polars DataFrame", len(value), [*map(_polars_column, value)], [])
    single = is_a(value, "pandas", "Series")
    named = [(value.name, value)] if single else list(value.items())
    text_cells = len(value) * sum(_is_text(series.dtype) for _, series in named)
    step = max(-(-text_cells // MAX_COUNTED), 1)
    columns = [_pandas_column(name, series, step) for name, series in named]
    kind = "pandas Series" if single else "pandas DataFrame"
    return Table(kind, len(value), columns, _pandas_index(value.index))
