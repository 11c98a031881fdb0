"""How other threads reach a running turn.

They only post messages, and the turn's coroutine takes them in order. So a turn has one writer.
"""

import math
import threading
import time
import types
from collections import deque
from collections.abc import Callable, Generator, Sequence
from enum import Enum, auto
from typing import Any


class Stop(Enum):
    CANCEL = auto()
    SESSION_KILLED = auto()


@types.coroutine
def suspend(until: float = math.inf) -> Generator[float]:
    """Give way to the loop, until the mailbox is woken or this monotonic time has come."""
    yield until


class Mailbox:
    """A message is an event, a `Stop`, a finished future, or a function for `receive` to call."""

    def __init__(self) -> None:
        #: Set by the loop: has the coroutine resumed soon.
        self.wake: Callable[[], None] = lambda: None
        self.lock = threading.RLock()
        self._posted: list[Any] = []
        self._collected: deque[Any] = deque()
        self._forward: Callable[[Sequence[Any]], None] | None = None

    def post(self, *messages: Any) -> None:
        with self.lock:
            if self._forward:
                self._forward(messages)
            else:
                self._posted += messages
                self.wake()

    def collect(self) -> None:
        """Called once for each step, so that an agent that never pauses still meets a deadline."""
        with self.lock:
            self._collected += self._posted
            self._posted = []

    async def receive(self, deadline: Callable[[], float] = lambda: math.inf) -> Any:
        """The next message, or None once the deadline has passed."""
        while True:
            while self._collected:
                if not callable(message := self._collected.popleft()):
                    return message
                message()
            if time.monotonic() >= (due := deadline()):
                return None
            await suspend(due)

    def has(self, message: Stop) -> bool:
        return message in self._collected

    def forward_to(self, handle: Callable[[Sequence[Any]], None]) -> None:
        """The turn has left the loop, so later messages are handled on the thread that posts."""
        try:
            while True:
                with self.lock:
                    self.collect()
                    if not self._collected:
                        self._forward = handle
                        return
                    waiting, self._collected = list(self._collected), deque()
                # Not under the lock: handling may need the transport's, which a poster holds.
                handle(waiting)
        finally:
            self._forward = handle
