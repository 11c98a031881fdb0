"""Running checks side by side."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import Any

from acp_magic.core.options import Options

MOST_THREADS = 8


def workers_for(options: Options) -> int:
    """For work that keeps a core busy."""
    return options["workers"] or min(os.process_cpu_count() or 1, MOST_THREADS)


class Threads:
    """They run in the caller's context, and so under its recording. Leaving sets `stop`."""

    def __init__(self, count: int) -> None:
        self.stop, self._pool = threading.Event(), ThreadPoolExecutor(count)

    def submit[T](self, work: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._pool.submit(partial(copy_context().run, work, *arguments))

    def map[T, U](self, work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        return (future.result() for future in [self.submit(work, item) for item in items])

    def __enter__(self) -> Threads:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop.set()
        self._pool.shutdown(cancel_futures=True)
