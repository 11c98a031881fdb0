"""Tests that stand in a file of source: putting back those parts of it alone."""

import ast
import re
from collections.abc import Collection, Iterator
from itertools import accumulate

_RUST_TESTS = re.compile(rb"(?ms)^#\[cfg\(test\)\]\s*mod \w+\s*\{.*?(?:^\}|\Z)")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _spans(source: bytes, names: Collection[str]) -> dict[str, slice]:
    """Where each docstring is, and each function with one of these names."""
    starts = [0, *accumulate(map(len, source.splitlines(keepends=True)))]

    def span(node: ast.stmt) -> slice:
        line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        end = starts[(node.end_lineno or line) - 1] + (node.end_col_offset or 0)
        return slice(starts[line - 1] + node.col_offset, end)

    def within(
        scope: ast.Module | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, way: str
    ) -> Iterator[tuple[str, slice]]:
        if ast.get_docstring(scope) is not None:
            yield f"{way}.__doc__", span(scope.body[0])
        for node in (node for node in scope.body if isinstance(node, _DEFINITIONS)):
            if node.name in names:
                yield f"{way}.{node.name}", span(node)
            else:
                yield from within(node, f"{way}.{node.name}")

    return dict(within(ast.parse(source), ""))


def with_old_python(old: bytes, new: bytes, names: Collection[str]) -> bytes:
    """With the doctests of `old`, and its functions that are called `names`."""
    if not (names or b">>>" in old):
        return new
    try:
        before, after = _spans(old, names), _spans(new, names)
    except SyntaxError, ValueError, RecursionError:
        return new
    for name in sorted(before.keys() & after.keys(), key=lambda name: -after[name].start):
        if b">>>" in old[before[name]] or not name.endswith(".__doc__"):
            new = new[: after[name].start] + old[before[name]] + new[after[name].stop :]
    return new


def with_old_rust(old: bytes, new: bytes) -> bytes:
    modules = iter(_RUST_TESTS.findall(old))
    return _RUST_TESTS.sub(lambda module: next(modules, module[0]), new)
