"""Reading a check function's code, to learn what kind of check it is."""

import dis
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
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
    """Whether it can fail by raising: itself, or in code that is not the standard library's."""
    namespace = getattr(function, "__globals__", {})

    def is_a_helper(value: object) -> bool:
        module = value.__name__ if isinstance(value, ModuleType) else _module(value)
        own = getattr(function, "__module__", None)
        return (
            module is not None
            and module != own
            and module.partition(".")[0] not in sys.stdlib_module_names
        )

    return any(
        any(
            name.startswith(_ASSERTING) or is_a_helper(namespace.get(name))
            for name in code.co_names
        )
        or any(step.opname == "RAISE_VARARGS" for step in dis.Bytecode(code))
        for code in reached_from(function)
    )


def returns_a_value(function: Any) -> bool:
    """Whether it has a `return VALUE`, as a built-in does, and a lambda that calls no assert."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return returns_a_value(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    if code is None:
        return True
    if code.co_name == "<lambda>":
        return not any(name.startswith("assert") for name in code.co_names)
    steps = [step for step in dis.Bytecode(code) if step.opname != "NOP"]
    return any(
        step.opname == "RETURN_VALUE" and (step.is_jump_target or not _loads_none(before))
        for before, step in pairwise(steps)
    )


def looks_at_files(function: Callable[[Any], Any]) -> bool:
    """By the names that it uses."""
    signs = (
        r"open|cwd|[Pp]ath|read_\w+|exists|is_?file|listdir|glob|subprocess|system|popen"
        r"|import_module|reload|runpy|pytest"
    )
    return any(
        re.fullmatch(signs, name) for code in reached_from(function) for name in code.co_names
    )


def _loads_none(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and step.argrepr == "None"
