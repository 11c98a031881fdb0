"""Reading a check function's code, to learn what kind of check it is."""

import dis
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from acp_magic.core.variables import nested_code

_ASSERTING = ("assert", "fail", "raises")


def reached_from(start: object) -> Iterator[CodeType]:
    """The code of a callable, and of the functions and classes that it names."""
    found, seen = [start], set()
    while found:
        if id(item := found.pop()) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, FunctionType):
            yield from (codes := list(nested_code(item.__code__)))
            named = (item.__globals__.get(name) for code in codes for name in code.co_names)
            found += (value for value in named if _module(value) == item.__module__)
            for cell in item.__closure__ or ():
                with suppress(ValueError):  # Its variable is not set yet.
                    found.append(cell.cell_contents)
        elif isinstance(item, partial):
            found.append(item.func)
        elif inspect.ismethod(item):
            found.append(type(item.__self__))
        elif isinstance(item, type):
            found += vars(item).values()
        elif item is start:
            found.append(type(item))


def _module(value: object) -> str | None:
    return value.__module__ if isinstance(value, FunctionType | type) else None


def asserts(function: Callable[[Any], Any]) -> bool:
    return any(
        any(name.startswith(_ASSERTING) for name in code.co_names)
        or any(step.opname == "RAISE_VARARGS" for step in dis.Bytecode(code))
        for code in reached_from(function)
    )


def returns_a_value(function: Any) -> bool:
    """Whether it has a `return VALUE`, as every lambda and built-in does."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return returns_a_value(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None or code.co_name == "<lambda>":
        return True
    steps = [step for step in dis.Bytecode(code) if step.opname != "NOP"]
    return any(
        step.opname == "RETURN_VALUE" and (step.is_jump_target or not _loads_none(before))
        for before, step in pairwise(steps)
    )


def _loads_none(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and step.argrepr == "None"
