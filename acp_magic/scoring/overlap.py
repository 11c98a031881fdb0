"""Which check functions cannot run side by side, as they change the whole process."""

import contextvars
import dis
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from acp_magic.core.threads import acquired
from acp_magic.scoring.code import reached_from

#: Names that swap the streams, the folder, the random state or a module's attribute.
_CALLS = {"redirect_stdout", "redirect_stderr", "capture_output", "chdir", "seed", "mock", "patch"}
_STREAMS = {"stdout", "stderr", "stdin"}

_alone = threading.Lock()
#: A check may ask a judge that has a check of its own, which must not wait for the first.
_is_alone = contextvars.ContextVar("alone", default=False)


def changes_the_process(function: Callable[[Any], Any]) -> bool:
    return any(
        _CALLS.intersection(code.co_names)
        or any(i.opname == "STORE_ATTR" and i.argval in _STREAMS for i in dis.Bytecode(code))
        for code in reached_from(function)
    )


@contextmanager
def its_turn(function: Callable[[Any], Any], stop: threading.Event) -> Iterator[None]:
    """Wait until `function` may run, or until `stop` is set."""
    if _is_alone.get() or not (changes_the_process(function) and acquired(_alone, stop)):
        yield
        return
    try:
        with _is_alone.set(True):
            yield
    finally:
        _alone.release()
