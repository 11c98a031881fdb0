"""What an agent sends after its turn has ended. It is added to the reply, and shown and recorded.

Doing those for every late chunk would be quadratic, so the pause between them doubles each time.
"""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from acp_magic.core import events as ev
from acp_magic.turns.run import Run

_AMENDMENTS = (ev.Text, ev.Retracted, ev.Thought, ev.ToolUpdate, ev.Usage, ev.Plan, ev.Notice)
_FIRST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 60.0


class LateMessages:
    def __init__(self, run: Run, publish: Callable[[], None]) -> None:
        self._run, self._publish = run, publish
        self._unpublished = False
        self._pause, self._not_before = _FIRST_PAUSE_S, 0.0
        self._timer: threading.Timer | None = None

    def handle(self, messages: Sequence[Any]) -> None:
        requests = self._run.requests
        for message in messages:
            match message:
                case ev.PermissionRequest() | ev.FormRequest() if requests:
                    requests.refuse(message, "nobody")
                case ev.Ended(error=error) if error and not self._run.conversation.alive:
                    self._amend(ev.Notice(str(error), at=message.at))
                case _ if isinstance(message, _AMENDMENTS):
                    self._amend(message)
                case _ if callable(message):
                    message()
        self._flush(at_once=isinstance(messages[-1], ev.Exited))

    def _amend(self, event: ev.Event) -> None:
        self._run.turn.add(event)
        self._unpublished = True

    def _flush(self, at_once: bool) -> None:
        with self._run.mailbox.lock:
            if not self._unpublished:
                return
            if at_once or time.monotonic() >= self._not_before:
                if self._timer:
                    self._timer.cancel()
                self._unpublished, self._timer = False, None
                self._publish()
                self._not_before = time.monotonic() + self._pause
                self._pause = min(2 * self._pause, _LONGEST_PAUSE_S)
            elif self._timer is None:
                wait = self._not_before - time.monotonic()
                self._timer = threading.Timer(wait, self._flush, [True])
                self._timer.daemon = True
                self._timer.start()
