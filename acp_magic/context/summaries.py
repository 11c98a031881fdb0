"""Tables and arrays in words, laid out here so that no display setting changes them."""

from collections import Counter
from typing import Any

lazy import numpy as np

from acp_magic.context.kinds import is_a
from acp_magic.context.reprs import bounded_repr
from acp_magic.context.tables import Column, Table

SAMPLE_ROWS, SAMPLE_COLUMNS, CELL_WIDTH = 10, 30, 60
MAX_RANGED = 200_000_000
_COLUMNS_ROOM, _SAMPLE_ROOM = 11_000, 7_000


def _cell(value: Any) -> str:
    if isinstance(value, str):
        value = str(value)
    elif hasattr(value, "isoformat"):
        return str(value)
    elif is_a(value, "polars", "Series"):
        value = value.head(CELL_WIDTH).to_list()
    return bounded_repr(value, CELL_WIDTH).replace("\n", " ")


def _column_lines(columns: list[Column]) -> list[str]:
    lines, room = [], _COLUMNS_ROOM
    for column in columns:
        nulls = f"{'about ' * column.estimated}{column.nulls:,} null"
        lines.append(f"  {_cell(column.name)}: {column.dtype[:200]}, {nulls}")
        room -= len(lines[-1]) + 1
        if room < 0:
            break
    if rest := columns[len(lines) :]:
        dtypes = Counter(column.dtype[:40] for column in rest).most_common(10)
        nulls = f"{'about ' * any(c.estimated for c in rest)}{sum(c.nulls for c in rest):,}"
        lines.append(
            f"  {len(rest):,} more columns left out, up to {_cell(rest[-1].name)}: "
            f"{', '.join(f'{count:,} {dtype}' for dtype, count in dtypes)}; {nulls} null in all"
        )
    return lines


def _ends(count: int, wanted: int) -> list[int]:
    if count <= wanted:
        return list(range(count))
    return [*range(wanted // 2), *range(count - wanted // 2, count)]


def _sample_lines(table: Table) -> list[str]:
    rows = _ends(table.rows, SAMPLE_ROWS)
    shown, room = [["row", *map(str, rows)]], _SAMPLE_ROOM
    for column in table.levels + table.columns[:SAMPLE_COLUMNS]:
        name = "index" if column.name is None and len(shown) <= len(table.levels) else None
        shown.append([name or _cell(column.name), *(_cell(column.values[row]) for row in rows)])
        room -= sum(len(cell) + 3 for cell in shown[-1])
        if room < 0:
            break
    hidden = len(table.levels) + len(table.columns) + 1 - len(shown)
    left_out = [f"{table.rows - len(rows):,} rows in the middle"] * (table.rows > len(rows))
    left_out += [f"the last {hidden:,} columns"] * (hidden > 0)
    title = f"Sample ({' and '.join(left_out)} left out):" if left_out else "All rows:"
    return [title, *(" | ".join(cells) for cells in zip(*shown, strict=True))]


def table_summary(table: Table) -> str:
    lines = [f"{table.kind}: {table.rows:,} rows, {len(table.columns):,} columns"]
    if table.levels:
        levels = (f"{_cell(level.name)} ({level.dtype})" for level in table.levels)
        lines.append(f"Index: {', '.join(levels)}")
    if table.columns:
        lines += ["Columns:", *_column_lines(table.columns)]
    if table.rows and (table.columns or table.levels):
        lines += _sample_lines(table)
    return "\n".join(lines)


def _range(array: Any) -> str:
    scope = ""
    if array.size > MAX_RANGED:
        axis = int(np.argmax(array.shape))
        step = -(-array.size // MAX_RANGED)
        array = array[(slice(None),) * axis + (slice(None, None, step),)]
        scope = f" (of one value in {step:,})"
    if is_a(array, "numpy.ma", "MaskedArray"):
        array, scope = array.compressed(), f"{scope} (masked values left out)"
        if not array.size:
            return "All values are masked."
    low, high = np.fmin.reduce(array, axis=None), np.fmax.reduce(array, axis=None)
    has_nan = array.dtype.kind == "f" and np.isnan(array.min())
    return f"Range{scope}: {low!s} to {high!s}{', and some NaN' if has_nan else ''}"


def array_summary(array: Any) -> str:
    lines = [f"NumPy array: shape {array.shape}, dtype {array.dtype}"]
    if array.size and array.dtype.kind in "biufmM":
        lines.append(_range(array))
    if positions := _ends(array.size, 100):
        cells = [_cell(array.flat[position]) for position in positions]
        if array.size > len(cells):
            cells.insert(len(cells) // 2, f"… {array.size - len(cells):,} left out …")
        lines.append(f"Values, in row-major order: {', '.join(cells)}")
    return "\n".join(lines)
