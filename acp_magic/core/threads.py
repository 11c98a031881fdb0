"""Work on other threads, and settings that follow a thread."""

import contextvars
import threading
from collections.abc import Callable
lazy from concurrent.futures import Future

#: How often a wait looks whether it has been told to stop.
STOP_POLL_S = 0.05


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def acquired(lock: threading.Lock, stop: threading.Event) -> bool:
    """Wait for the lock, or until `stop` is set."""
    while not stop.is_set():
        if lock.acquire(timeout=STOP_POLL_S):
            return True
    return False


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """It runs in the caller's context, and so under the caller's recording and telemetry span."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def do() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=do, name="acp-magic worker", daemon=True, context=context).start()
    return future


class ThreadStack[T]:
    """Nested `with` blocks. A thread that is in none sees those of the main thread."""

    def __init__(self) -> None:
        self._main: list[T] = []
        self._own = contextvars.ContextVar[tuple[T, ...]]("blocks", default=())

    @property
    def top(self) -> T | None:
        return next(iter(self._own.get()[-1:] or self._main[-1:]), None)

    def push(self, value: T) -> None:
        if on_main_thread():
            self._main.append(value)
        else:
            self._own.set((*self._own.get(), value))

    def pop(self) -> None:
        if on_main_thread():
            self._main.pop()
        else:
            self._own.set(self._own.get()[:-1])
