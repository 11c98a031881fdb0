"""The loop that runs turns: on the caller's thread, asleep until there is something to do."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue

from acp_magic.core.errors import BadInput, Interrupted
from acp_magic.sessions import interrupts
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.watcher import Watcher

_LONGEST_SLEEP_S = 3600.0
#: The exchanges that wait for the code that is running now: a callback, a check or a tool.
_waiting_for_us: contextvars.ContextVar[tuple[Exchange, ...]] = contextvars.ContextVar(
    "waiting", default=()
)


def _refuse_deadlock(exchange: Exchange, outer: Iterable[Exchange]) -> None:
    if any(other.session is exchange.session and not other.done for other in outer):
        raise BadInput(
            f"Session {exchange.session.id} is in the middle of the turn that this is called from, "
            "so it would wait for ever. Ask in another session."
        )


def run(
    exchanges: Iterable[Exchange],
    watcher: Watcher,
    at_once: int | None = None,
    on_done: Callable[[Exchange], None] = lambda _: None,
) -> None:
    """Until all have ended. An interrupt cancels them; a second one ends their processes.

    The next of `exchanges` is taken only when fewer than `at_once` are running.
    """
    alarms: SimpleQueue[None] = SimpleQueue()
    waiting = iter(exchanges)
    active: list[Exchange] = []
    outer = _waiting_for_us.get()
    interrupted = cancelled = False

    def interrupt() -> None:
        nonlocal interrupted
        interrupted = True
        alarms.put(None)

    try:
        with interrupts.deferred(interrupt):
            while True:
                for exchange in (
                    () if cancelled else islice(waiting, at_once and at_once - len(active))
                ):
                    exchange.wake = partial(alarms.put, None)
                    active.append(exchange)
                    _waiting_for_us.set((*outer, *active))
                    _refuse_deadlock(exchange, outer)
                if not active:
                    break
                if interrupted and not cancelled:
                    cancelled = True
                    for exchange in active:
                        exchange.cancel()
                due = min([exchange.step() for exchange in active])
                if finished := [exchange for exchange in active if exchange.done]:
                    active = [exchange for exchange in active if not exchange.done]
                    for exchange in finished:
                        on_done(exchange)
                    continue
                try:
                    due = min(due, watcher.attend(active))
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
        _waiting_for_us.set(outer)
        for exchange in active:
            exchange.abandon()
            on_done(exchange)
    if interrupted:
        raise Interrupted("The turn was cancelled. The conversation can go on.")


def complete(exchange: Exchange, watcher: Watcher) -> Reply:
    """Run one turn, and raise its error unless its options say not to."""
    try:
        run([exchange], watcher)
    except Interrupted as interrupted:
        interrupted.reply = exchange.reply
        raise
    if exchange.turn.error and not exchange.options.no_raise_error:
        raise exchange.turn.error
    return exchange.reply


def in_background[T](work: Callable[[], T], *, detached: bool = False) -> Future[T]:
    """`detached` says that no running turn waits for it."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def do() -> None:
        if detached:
            _waiting_for_us.set(())
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # In the caller's context, so that a turn's span has the caller's as its parent.
    threading.Thread(
        target=contextvars.copy_context().run, args=[do], name="acp-magic worker", daemon=True
    ).start()
    return future
