"""An exchange that waits for slow work off the loop, so that other cards go on and Stop works."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentFailed
from acp_magic.sessions.exchange import Exchange, Phase
from acp_magic.sessions.loop import in_background


class WaitingExchange(Exchange):
    _stop_job: Callable[[], object] | None = None

    def session_killed(self) -> None:
        if self._stop_job:
            self.cut_short = True  # At once: the job's folder is about to go.
            self.cancel()

    def abandon(self) -> None:
        if self._stop_job and not self.done:
            self.cut_short = True
            self._stop_job()
        super().abandon()

    def _cancel(self, outcome: ev.Ended) -> None:
        if self._stop_job and not self.done:
            self.cut_short = True
            self._stop_job()
        else:
            super()._cancel(outcome)

    def _in_thread(
        self, phase: Phase, work: Callable[[threading.Event], Any], then: Callable[[Any], None]
    ) -> None:
        stop = threading.Event()
        self._await(phase, in_background(partial(work, stop)), stop.set, then)

    def _await(
        self,
        phase: Phase,
        future: Future[Any],
        stop: Callable[[], object],
        then: Callable[[Any], None],
    ) -> None:
        self._stop_job = stop
        self._enter(phase)
        future.add_done_callback(lambda _: self._post(partial(self._job_done, future, then)))

    def _job_done(self, future: Future[Any], then: Callable[[Any], None]) -> None:
        self._stop_job = None
        if self.done:
            return
        cause = InterruptedError() if future.cancelled() else future.exception()
        if cause is None:
            self._attempt(partial(then, future.result()))
            return
        error = (
            cause if isinstance(cause, AcpError) else AgentFailed(f"The run was lost: {cause!r}")
        )
        if self.turn.status is None:
            self._finish(ev.Ended("cancelled") if self.cut_short else ev.Ended("failed", error))
        else:  # The answer stands.
            self._add(ev.Notice(f"Its changes could not be taken: {error}"))
            self._complete()
