"""What the demo agent can tell of a file by counting, as Markdown."""

import ast
import csv
import io
from collections.abc import Iterable, Sequence, Sized


class CannotDo(Exception):
    """Its message is the answer."""


def code(text: str) -> str:
    return "`" + text.replace("`", "'") + "`"


def counted(things: Sized, noun: str) -> str:
    return f"{len(things):,} {noun}{'' if len(things) == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    cells = ([" ".join(cell.replace("|", r"\|").split()) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _column(name: str, cells: Sequence[str]) -> tuple[str, str, str]:
    values = [cell for cell in cells if cell.strip()]
    try:
        numbers = [float(value) for value in values]
        mean = sum(numbers) / len(numbers)
        holds = f"{min(numbers):g} to {max(numbers):g}, mean {mean:.4g}"
    except ValueError, ZeroDivisionError:
        holds = counted(set(values), "distinct value")
    return code(name), holds, str(len(cells) - len(values))


def _describe_table(name: str, text: str) -> tuple[str, str]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    header, *rows = filter(any, csv.reader(io.StringIO(text), delimiter=delimiter))
    columns = [
        _column(title, [row[index] if index < len(row) else "" for row in rows])
        for index, title in enumerate(header)
    ]
    separator = "" if delimiter == "," else f", sep={delimiter!r}"
    load = f"import pandas as pd\n\ndf = pd.read_csv({name!r}{separator})"
    profile = table(("column", "holds", "missing"), columns)
    return (
        f"{code(name)} is a table of **{counted(rows, 'row')}** and {counted(header, 'column')}.",
        f"{profile}\n\nTo load it:\n\n```python\n{load}\n```",
    )


def _describe_python(name: str, text: str) -> tuple[str, str]:
    defined = [
        (code(node.name), (ast.get_docstring(node) or "").partition("\n")[0])
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    size = counted(text.splitlines(), "line")
    return (
        f"{code(name)} is {size} of Python, with {counted(defined, 'definition')}.",
        table(("name", "its docstring begins"), defined) if defined else "",
    )


def describe(name: str, text: str) -> tuple[str, str]:
    """A sentence, and the detail behind it."""
    try:
        if name.lower().endswith((".csv", ".tsv")):
            return _describe_table(name, text)
        if name.endswith(".py"):
            return _describe_python(name, text)
    except ValueError, SyntaxError, csv.Error:
        pass  # Describe it as plain text instead.
    lines = text.splitlines()
    opening = "\n".join(f"    {line[:200]}" for line in lines[:5])
    return (
        f"{code(name)} has {counted(lines, 'line')} and {counted(text.split(), 'word')}.",
        opening and f"It begins:\n\n{opening}",
    )
