"""Telling one check function from another, so that a recorded verdict is never another's."""

import ast
import inspect
import linecache
import sysconfig
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from types import CodeType
from typing import Any

from acp_magic.recordings.recording import digest

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


@lru_cache(maxsize=256)
def _source(code: CodeType, file: str) -> str:
    """Without comments, layout, or whatever else shares a lambda's line."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        nodes = iter(())
    found = [
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef)
        and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    # The bytecode is less lasting, as it changes with Python's version.
    return "\n".join(found) or repr([(c.co_code, c.co_names, _constants(c)) for c in _nested(code)])


def _constants(code: CodeType) -> list[object]:
    return [value for value in code.co_consts if not isinstance(value, CodeType)]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from _nested(value)


def _reach(value: Any, seen: set[int]) -> object:
    """The value, and for the user's functions, all that they read from outside."""
    if inspect.ismodule(value):
        return value.__name__
    if isinstance(value, partial):
        return [_reach(part, seen) for part in (value.func, *value.args, value.keywords)]
    if inspect.ismethod(value):
        return [_reach(value.__func__, seen), _reach(value.__self__, seen)]
    if not inspect.isfunction(value):
        from acp_magic.context import describe

        call = inspect.getattr_static(type(value), "__call__", None)
        own_call = _reach(call, seen) if inspect.isfunction(call) else None
        return [describe("a value that the check reads", value).digest, own_call]
    code = value.__code__
    if id(value) in seen or code.co_filename.startswith(_INSTALLED):
        return value.__qualname__
    seen.add(id(value))
    names = {name for nested in _nested(code) for name in nested.co_names}
    outside = {name: value.__globals__[name] for name in names & value.__globals__.keys()}
    outside |= {**inspect.getclosurevars(value).nonlocals, **(value.__kwdefaults__ or {})}
    outside |= {str(n): default for n, default in enumerate(value.__defaults__ or ())}
    return [_source(code, code.co_filename), {n: _reach(outside[n], seen) for n in sorted(outside)}]


def identity(function: Callable[..., Any], *, with_values: bool) -> str:
    """`with_values` is for a verdict that will be replayed without calling the function again."""
    name, code = getattr(function, "__name__", "check"), getattr(function, "__code__", None)
    content = _reach(function, set()) if with_values else code and _source(code, code.co_filename)
    return f"{name} {digest(content)[:12]}"
