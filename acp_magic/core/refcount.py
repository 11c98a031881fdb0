"""Counting the users of a resource, so that the last one frees it."""

import threading
from collections.abc import Callable


class RefCount:
    """It starts at one, for its creator. The last `release` calls `on_last`."""

    def __init__(self, on_last: Callable[[], None]) -> None:
        self._on_last = on_last
        self._count, self._lock = 1, threading.Lock()

    def hold(self) -> None:
        with self._lock:
            self._count += 1

    def release(self) -> None:
        with self._lock:
            self._count -= 1
            if self._count:
                return
        self._on_last()
