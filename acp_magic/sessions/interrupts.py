"""Deciding where an interrupt may land."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def _handled_by(handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def deferred(on_interrupt: Callable[[], None]) -> contextlib.AbstractContextManager[None]:
    """Turn the first interrupt into a call, so that it cannot land in the middle of a step."""

    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        on_interrupt()

    return _handled_by(first)


def interruptible() -> contextlib.AbstractContextManager[None]:
    """For a wait on the user, or on the user's code, which an interrupt must end."""
    return _handled_by(signal.default_int_handler)
