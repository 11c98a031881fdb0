"""The loop that runs turns: on the caller's thread, asleep until there is something to do."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from queue import Empty, SimpleQueue

from acp_magic.core.errors import Interrupted
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.watcher import Watcher

_LONGEST_SLEEP_S = 3600.0


@contextlib.contextmanager
def _deferring_interrupt(on_interrupt: Callable[[], None]) -> Iterator[None]:
    """Turn the first interrupt into a call, so that it cannot land in the middle of a step."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return

    def first(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        on_interrupt()

    signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def run(exchanges: Sequence[Exchange], watcher: Watcher) -> None:
    """Until all have ended. An interrupt cancels them; a second one ends their processes."""
    alarms: SimpleQueue[None] = SimpleQueue()
    interrupted = cancelled = False

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        alarms.put(None)

    for exchange in exchanges:
        exchange.wake = partial(alarms.put, None)
    try:
        with _deferring_interrupt(interrupt):
            while True:
                if interrupted and not cancelled:
                    cancelled = True
                    for exchange in exchanges:
                        exchange.cancel()
                due = min((exchange.step() for exchange in exchanges), default=math.inf)
                if all(exchange.done for exchange in exchanges):
                    break
                try:
                    due = min(due, watcher.attend(exchanges))
                except KeyboardInterrupt:  # Raised on purpose, inside a wait for the user.
                    if interrupted:
                        raise
                    interrupt()
                with contextlib.suppress(Empty):
                    alarms.get(timeout=min(max(due - time.monotonic(), 0), _LONGEST_SLEEP_S))
                    for _ in range(alarms.qsize()):
                        alarms.get()
    except KeyboardInterrupt:
        interrupted = True
    finally:
        for exchange in exchanges:
            exchange.abandon()
    if interrupted:
        error = Interrupted("The turn was cancelled. The conversation can go on.")
        error.reply = exchanges[0].reply
        raise error


def complete(exchange: Exchange, watcher: Watcher) -> Reply:
    """Run one turn, and raise its error unless its options say not to."""
    run([exchange], watcher)
    if exchange.turn.error and not exchange.options.no_raise_error:
        raise exchange.turn.error
    return exchange.reply
