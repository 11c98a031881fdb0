"""Which check functions cannot run side by side, as they change the whole process."""

import contextvars
import dis
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from acp_magic.core.variables import nested_code

#: Names that swap the streams, the folder, the random state or a module's attribute.
_CALLS = {"redirect_stdout", "redirect_stderr", "capture_output", "chdir", "seed", "mock", "patch"}
_STREAMS = {"stdout", "stderr", "stdin"}
_POLL_S = 0.05

_alone = threading.Lock()
#: A check may ask a judge that has a check of its own, which must not wait for the first.
_is_alone = contextvars.ContextVar("alone", default=False)


def _reached_from(start: object) -> Iterator[CodeType]:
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


def changes_the_process(function: Callable[[Any], Any]) -> bool:
    return any(
        _CALLS.intersection(code.co_names)
        or any(i.opname == "STORE_ATTR" and i.argval in _STREAMS for i in dis.Bytecode(code))
        for code in _reached_from(function)
    )


@contextmanager
def its_turn(function: Callable[[Any], Any], stop: threading.Event) -> Iterator[None]:
    """Wait until `function` may run, or until `stop` is set."""
    if not _is_alone.get() and changes_the_process(function):
        while not stop.is_set():
            if _alone.acquire(timeout=_POLL_S):
                try:
                    with _is_alone.set(True):
                        yield
                    return
                finally:
                    _alone.release()
    yield
