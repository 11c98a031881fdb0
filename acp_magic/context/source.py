"""The source of a function or class, also of one that was defined in a cell."""

import ast
import inspect
import linecache
from contextlib import suppress
from textwrap import dedent
from typing import Any

from acp_magic.context.reprs import own_repr


def _class_in_cells(kind: type) -> str | None:
    """`inspect` looks for a class in its module's file, and a notebook has none."""
    methods = [inspect.unwrap(m) for m in vars(kind).values() if inspect.isfunction(m)]
    homes = {method.__code__.co_filename for method in methods if inspect.isfunction(method)}
    # Cells are the cache entries with no modification time. Try the latest first.
    latest_first = reversed(list(linecache.cache.items()))
    cells = [(name, e[2]) for name, e in latest_first if len(e) == 4 and e[1] is None]
    for _, lines in sorted(cells, key=lambda cell: cell[0] not in homes):
        if f"class {kind.__name__}" not in (text := "".join(lines)):
            continue
        with suppress(SyntaxError):
            for node in reversed(list(ast.walk(ast.parse(text)))):
                if isinstance(node, ast.ClassDef) and node.name == kind.__name__:
                    first = min([node.lineno, *(line.lineno for line in node.decorator_list)])
                    return dedent("".join(lines[first - 1 : node.end_lineno]))
    return None


def source_of(value: Any) -> str | None:
    try:
        return dedent(inspect.getsource(value))
    except OSError, TypeError:
        in_cell = isinstance(value, type) and value.__module__ == "__main__"
        return _class_in_cells(value) if in_cell else None


def outline_of(value: Any) -> str:
    """What can be said of something that has no source."""
    signature = ""
    with suppress(TypeError, ValueError):
        signature = own_repr(inspect.signature(value)).removeprefix("<Signature ")[:-1]
    return f"{value.__name__}{signature}: its source is not available.\n{value.__doc__ or ''}"
