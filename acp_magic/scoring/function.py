"""Scoring by a Python function, on a thread of its own so that it can be stopped."""

import ctypes
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

from acp_magic.core.score import STOPPED, Score
from acp_magic.core.threads import STOP_POLL_S, in_background
from acp_magic.scoring.overlap import its_turn
from acp_magic.scoring.verdict import score_of

#: How often, and how many times, an overdue function is raised in. The pause is for its clean-up.
_RAISE_EVERY_S, _RAISES = 2.0, 10
#: For how long the turn waits for that.
_GRACE_S = 0.5


class _Stop(BaseException):
    """Not an Exception, so that `except Exception` in a check does not swallow it."""


def score_by_function(
    function: Callable[[Any], Any], reply: object, timeout: float, stop: threading.Event
) -> Score:
    with its_turn(function, stop):
        return Score(None, "", STOPPED) if stop.is_set() else _call(function, reply, timeout, stop)


def _call(
    function: Callable[[Any], Any], reply: object, timeout: float, stop: threading.Event
) -> Score:
    #: Holds the function's thread while it is safe to raise in it.
    running: list[int] = []
    lock = threading.Lock()

    def call() -> Score:
        running.append(threading.get_ident())
        try:
            return score_of(function, reply)
        finally:
            with lock:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(running.pop()), None)

    future = in_background(call)
    deadline = time.monotonic() + timeout
    while not (future.done() or stop.is_set()) and (left := deadline - time.monotonic()) > 0:
        futures.wait([future], min(left, STOP_POLL_S))
    stopped = stop.is_set()
    if future.done():
        return future.result()

    def keep_raising() -> None:
        """A bare `except` may catch it. Code that is stuck in C gets it on its return."""
        for _ in range(_RAISES):
            with lock:
                for thread in running:
                    raised = ctypes.py_object(_Stop)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), raised)
            if futures.wait([future], _RAISE_EVERY_S).done:
                return

    futures.wait([in_background(keep_raising)], _GRACE_S)
    return Score(None, "", STOPPED if stopped else f"It was still running after {timeout:g} s.")
