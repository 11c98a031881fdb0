"""A table of tasks from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from acp_magic.core.errors import BadInput

MAX_BYTES = 100_000_000
_STRAY = 'something follows a closing quote. Remove it, or write a quote inside a cell as ""'
_DELIMITERS = ",;\t|"
#: Titles and notes may stand above the header.
_MOST_ROWS_ABOVE = 20
#: Only what a number would print as: 3.10 may be a version.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.(0|\d{0,13}[1-9]))?")


def read_table(path: Path, text_columns: tuple[str, ...]) -> pd.DataFrame:
    lines = _lines(path)
    start, delimiter = _header(lines, path)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], start + 1
    try:
        names = [name.strip() for name in next(reader)]
        line = start + reader.line_num + 1
        for cells in reader:
            if any(map(str.strip, cells[len(names) :])):
                raise csv.Error(
                    f"it has more cells than the header. Quote text with a {delimiter!r}"
                )
            if any(map(str.strip, cells)) and [cell.strip() for cell in cells] != names:
                rows.append([*cells, *[""] * len(names)][: len(names)])
            line = start + reader.line_num + 1
    except csv.Error as error:
        cause = re.sub(r".* expected after .*", _STRAY, str(error))
        raise BadInput(f"{path}, the row on line {line}: {cause}.") from None
    columns = [
        pd.Series(_values(cells, name.lower() in text_columns), name=name or f"column {number}")
        for number, (name, *cells) in enumerate(zip(names, *rows, strict=True), 1)
        if name or any(map(str.strip, cells))
    ]
    return pd.concat(columns, axis="columns")


def _lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is larger than the {MAX_BYTES / 1e6:g} MB that a table may be.")
        return list(io.StringIO(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise BadInput(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except OSError as error:
        raise BadInput(f"The table {path} cannot be read: {error.strerror}.") from None


def _header(lines: list[str], path: Path) -> tuple[int, str]:
    """The first line with a cell `prompt`, and the delimiter that sets it apart."""
    for number, line in enumerate(lines[:_MOST_ROWS_ABOVE]):
        for delimiter in _DELIMITERS:
            if "prompt" in (
                cell.strip().strip('"').strip() for cell in line.lower().split(delimiter)
            ):
                return number, delimiter
    first = next((line.strip()[:200] for line in lines if line.strip()), None)
    raise BadInput(
        f"{path} has no `prompt` column. " + (f"It begins {first!r}." if first else "It is empty.")
    )


def _values(cells: list[str], is_text: bool) -> Any:
    """Only an empty cell is missing: NA can be a prompt, and 0123456 a commit."""
    values = [cell.strip() or None for cell in cells]
    if is_text or not all(_NUMBER.fullmatch(value) for value in values if value):
        return values
    return pd.to_numeric(pd.Series(values, dtype=object), dtype_backend="numpy_nullable")
