"""Doing something costly when it is asked for, but ever more seldom if the asking goes on.

Each amendment draws and records its whole turn again, so one for each late chunk is quadratic.
"""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 60.0


class Pacer:
    def __init__(self, work: Callable[[], None], lock: AbstractContextManager[object]) -> None:
        #: There is something that `work` has yet to see.
        self.owed = False
        self._work, self._lock = work, lock
        self._pause = _FIRST_PAUSE_S
        self._not_before = 0.0
        self._timer: threading.Timer | None = None

    def run(self, at_once: bool = False) -> None:
        """Do what is owed, now or when the pause is over."""
        with self._lock:
            if not self.owed:
                return
            if at_once or time.monotonic() >= self._not_before:
                self._settle()
            elif self._timer is None:
                self._timer = threading.Timer(self._not_before - time.monotonic(), self.run, [True])
                self._timer.daemon = True
                self._timer.start()

    def _settle(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.owed, self._timer = False, None
        self._work()
        self._not_before = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_S)
