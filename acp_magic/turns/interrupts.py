"""Deciding where an interrupt may land."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from acp_magic.core.errors import Interrupted
from acp_magic.core.threads import on_main_thread

_this_thread = threading.local()


@contextlib.contextmanager
def _handled_by(handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    if not on_main_thread() or not callable(previous):
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _first_to(on_interrupt: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        on_interrupt()

    return _handled_by(first)


def _take_held() -> bool:
    return bool(vars(_this_thread).pop("held", False))


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Keep the first interrupt for the loop, or for the end of the block.

    If it came after a turn was created but before its loop began, the turn would block its session.
    """
    try:
        with _first_to(lambda: setattr(_this_thread, "held", True)):
            yield
    finally:
        unanswered = _take_held()
    if unanswered:
        raise Interrupted("No turn was running, so none was cancelled.")


@contextlib.contextmanager
def deferred(on_interrupt: Callable[[], None]) -> Iterator[None]:
    """Turn the first interrupt into a call, so that it cannot land in the middle of a step."""
    with _first_to(on_interrupt):
        if _take_held():
            on_interrupt()
        yield


def interruptible() -> contextlib.AbstractContextManager[None]:
    """For a wait on the user, or on the user's code, which an interrupt must end."""
    return _handled_by(signal.default_int_handler)
