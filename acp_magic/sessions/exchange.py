"""One prompt's life, from waiting for its session to its single ending.

Other threads only post mail here. The thread that runs the loop calls `step`, which opens the
mail in order, so there is one writer and every ending takes the same path.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentFailed, AgentTimeout, LoginRequired
from acp_magic.core.options import Options
from acp_magic.core.turn import Turn
from acp_magic.processes.launch import Launch
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.desk import Choice, Desk, Inquiry, Question
from acp_magic.sessions.pacing import Pacer
from acp_magic.sessions.permissions import Policy
from acp_magic.sessions.reply import Reply
from acp_magic.transports.base import Transport
lazy from acp_magic.sessions.session import Session

CANCEL_GRACE_S = 2.0
START_UP_S = 120.0
#: After this much silence an agent is asked for a sign of life, and it has as long to give one.
PING_S = 60.0
_AMENDMENTS = (ev.Text, ev.Retracted, ev.Thought, ev.ToolUpdate, ev.Usage, ev.Plan, ev.Notice)


class Phase(Enum):
    QUEUED = "Queued"
    COPYING = "Copying the folder"
    DELEGATED = "With a worker"
    STARTING = "Starting"
    RUNNING = "Working"
    CANCELLING = "Stopping"
    #: The process has been told to end, and the turn ends with it.
    CLOSING = "Closing"
    CHECKING = "Checking"
    DONE = "Done"


class Exchange:
    """With no prompt, it only starts the agent."""

    _transport: Transport

    def __init__(
        self,
        session: Session,
        prompt: str | None,
        options: Options,
        on_event: Callable[[ev.Event], object] | None = None,
        cell: Cell | None = None,
    ) -> None:
        self.session, self.prompt, self.options, self.cell = session, prompt, options, cell
        self.turn = Turn(
            session.agent, session.connection.launch.agent.name, prompt or "", session.cwd
        )
        self.reply = Reply(self.turn, session)
        self.phase = Phase.QUEUED
        self.policy = Policy(options)
        self._desk = Desk(self.turn, self.policy, session.granted, self._add)
        #: The prompt went to the session's process; or the turn was replayed, or run elsewhere.
        self.sent = self.adopted = False
        #: It was stopped from outside, before all that it had to do was done.
        self.cut_short = self.abandoned = False
        #: Set by the loop: has `step` called soon.
        self.wake: Callable[[], None] = lambda: None
        self._on_event = on_event
        self._mail: deque[Callable[[], None]] = deque()
        self._mail_lock = threading.RLock()
        self._outcome: ev.Ended | None = None
        #: The loop has left, so whoever brings mail opens it.
        self._unattended = False
        self._amendments = Pacer(self._amended, self._mail_lock)
        self._began = self._phase_began = time.monotonic()
        self._pinged = -math.inf
        session.enqueue(self)

    @property
    def done(self) -> bool:
        return self.phase is Phase.DONE

    @property
    def is_running(self) -> bool:
        return self.phase is Phase.RUNNING and self.turn.status is None

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._began

    @property
    def quiet_s(self) -> float:
        """For how long a running turn has had nothing new to show."""
        return self.elapsed_s - self.turn.events[-1].at if self.turn.events else self.elapsed_s

    @property
    def waiting(self) -> Question | Inquiry | None:
        """The first request that only the user can answer."""
        return next(iter(self._desk.open.values()), None)

    # From any thread.

    def cancel(self) -> None:
        self._post(partial(self._cancel, ev.Ended("cancelled")))

    def session_killed(self) -> None:
        """A turn learns of that from its process."""

    def decide(self, question: Question, choice: Choice, by: str = "user") -> None:
        self._post(partial(self._desk.decide, question, choice, by))

    def fill(self, inquiry: Inquiry, answers: Mapping[str, Any] | None) -> None:
        self._post(partial(self._desk.fill, inquiry, answers))

    def receive(self, events: list[ev.Event]) -> None:
        at = self.elapsed_s
        for event in events:
            event.at = at
        self._post(partial(self._take, events))

    def _post(self, letter: Callable[[], None]) -> None:
        with self._mail_lock:
            if self._unattended:
                letter()
            else:
                self._mail.append(letter)
                self.wake()

    # From the loop's thread.

    def step(self) -> float:
        """Do what is due, and return the monotonic time by which to be called again."""
        if self.phase is Phase.QUEUED and not self._mail and self.session.is_next(self):
            self._began = time.monotonic()
            self._attempt(self._begin)
        # Only what is there now: an agent that never pauses must still meet its deadlines.
        for _ in range(len(self._mail)):
            if not self.done:
                self._mail.popleft()()
        deadline, expire = self._deadline()
        if time.monotonic() < deadline:
            return deadline
        expire()
        return 0.0

    def abandon(self) -> None:
        """End now, whatever the state. The process is ended too, as nobody will listen to it."""
        if self.done:
            return
        self._on_event, self.cut_short, self.abandoned = None, True, True
        if self.turn.status is not None:
            self._complete()
            return
        if self.phase in (Phase.STARTING, Phase.RUNNING, Phase.CANCELLING):
            self._transport.stop()
        self._finish(self._outcome or ev.Ended("cancelled"))

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except AcpError as error:
            if self.turn.status is not None:
                raise
            self._finish(ev.Ended("failed", error))

    def _begin(self) -> None:
        self._start()

    def _enter(self, phase: Phase) -> None:
        self.phase, self._phase_began = phase, time.monotonic()

    def _add(self, event: ev.Event) -> None:
        event.at = event.at or self.elapsed_s
        self.turn.add(event)
        if self._on_event and not self.done:
            self._on_event(event)

    def _launch(self) -> Launch:
        return self.session.connection.with_options(self.options)

    def _start(self) -> None:
        connection = self.session.connection
        connection.locate()
        launch = self.policy.shape(self._launch())
        self._transport, starting = connection.connect(launch, self.receive)
        self._desk.transport, self.turn.agent_name = self._transport, launch.agent.name
        self._enter(Phase.STARTING)
        if note := self.policy.note(launch):
            self._add(ev.Notice(note))
        if not starting:
            self._send()

    def _send(self) -> None:
        if self.prompt is None:
            self._finish(ev.Ended("ok"))
            return
        session = self.session
        note = session.connection.send(
            self.turn, self.options.attachments, session.folder, self.receive
        )
        self._enter(Phase.RUNNING)
        self.sent = True
        if note:
            self._add(ev.Notice(note, passing=True))

    def _take(self, events: list[ev.Event]) -> None:
        for event in events:
            if self.turn.status is None:
                self._handle(event)
            else:
                self._handle_late(event)
        if self.turn.status is not None:
            self._amendments.run(at_once=isinstance(events[-1], ev.Exited))

    def _handle_late(self, event: ev.Event) -> None:
        if isinstance(event, ev.PermissionRequest | ev.FormRequest):
            self._desk.turn_away(event, "nobody")
        elif isinstance(event, _AMENDMENTS):
            self.turn.add(event)
            self._amendments.owed = True
        elif isinstance(event, ev.Ended) and event.error and self._transport.launcher.stopping:
            self._handle_late(ev.Notice(str(event.error), at=event.at))

    def _amended(self) -> None:
        self.reply.on_amended()

    def _handle(self, event: ev.Event) -> None:
        match event:
            case ev.Ended():
                self._on_ended(event)
            case ev.Exited():
                self._on_exited(event)
            case ev.PermissionRequest() | ev.FormRequest() if self.phase is Phase.RUNNING:
                self._desk.receive(event)
            case ev.PermissionRequest() | ev.FormRequest():
                self._desk.turn_away(event, "cancel")
            case ev.RequestWithdrawn():
                self._desk.drop(event.id)
            case _:
                self._add(event)
                if isinstance(event, ev.ToolUpdate) and event.changes.get("status") == "failed":
                    self._desk.explain_failure(event.id)
                elif isinstance(event, ev.Ready) and self.phase is Phase.STARTING:
                    self._attempt(self._send)

    def _on_ended(self, ended: ev.Ended) -> None:
        if self.phase is Phase.CLOSING:
            return
        # A new sign-in is seen only by a new process.
        if (
            not self.sent
            or self._transport.launcher.stopping
            or isinstance(ended.error, LoginRequired)
        ):
            self._close(ended)
            return
        said_nothing = not (self.turn.tools or self.turn.text.strip())
        if ended.status == "ok" and said_nothing and not self.turn.prompt.startswith("/"):
            reason = f"{self.turn.agent_name} ended its turn without an answer."
            ended = ev.Ended("failed", AgentFailed(reason + self._transport.printed()))
        self._finish(self._outcome or ended)

    def _on_exited(self, exited: ev.Exited) -> None:
        outcome = self._outcome or ev.Ended("failed", self.session.death() or exited.error)
        could_not_resume = (
            not self.sent and outcome.status == "failed" and self._transport.launcher.resume
        )
        has_transcript = not self.session.conversation.inherited
        if could_not_resume and has_transcript and not isinstance(outcome.error, LoginRequired):
            self.session.conversation.stored_as = self._outcome = None
            self._attempt(self._start)
        else:
            self._finish(outcome)

    def _deadline(self) -> tuple[float, Callable[[], None]]:
        if self.phase is Phase.STARTING:
            return self._phase_began + self._start_up_s, self._never_started
        if self.phase is Phase.CANCELLING:
            return self._phase_began + CANCEL_GRACE_S, partial(self._close, ev.Ended("cancelled"))
        if self.phase is not Phase.RUNNING or self.waiting:
            return math.inf, self.abandon
        limit = self.options.timeout
        too_long = self._began + self.turn.waiting_s + limit
        too_quiet, on_silence = self._silence_deadline()
        if too_long < too_quiet or self.turn.running_tools or not self._transport.streams:
            return too_long, partial(self._time_out, "was still working after", limit, "--timeout")
        return too_quiet, on_silence

    def _silence_deadline(self) -> tuple[float, Callable[[], None]]:
        """Thinking, sleeping and waiting out a rate limit are all silent, so we have to ask."""
        heard = max(self._transport.last_heard, self._desk.last_emptied)
        if stall := self.options.stall_timeout:
            what, due = "was silent for", heard + stall
        elif self._pinged <= heard:
            return heard + PING_S, self._ping
        else:
            what, due, stall = "gave no sign of life for", self._pinged + PING_S, 2 * PING_S
        return due, partial(self._time_out, what, stall, "--stall-timeout")

    def _ping(self) -> None:
        self._pinged = time.monotonic()
        self._transport.ping()

    @property
    def _start_up_s(self) -> float:
        return min(self.options.stall_timeout or START_UP_S, self.options.timeout)

    def _never_started(self) -> None:
        error = AgentTimeout(
            f"{self.turn.agent_name} did not start within {self._start_up_s:g} s."
            f"{self._transport.printed()}\n"
            f"It may be waiting for a sign-in. {self._transport.agent.login_advice}"
        )
        self._close(ev.Ended("timeout", error))

    def _time_out(self, what: str, seconds: float, flag: str) -> None:
        reason = f"{self.turn.agent_name} {what} {seconds:g} s. To wait longer, raise {flag}."
        self._cancel(ev.Ended("timeout", AgentTimeout(reason)))

    def _cancel(self, outcome: ev.Ended) -> None:
        self.cut_short |= outcome.status == "cancelled" and self.turn.status is None
        if self.phase is Phase.QUEUED:
            self._finish(outcome)
        elif self.phase is Phase.STARTING:
            self._close(outcome)
        elif self.phase is Phase.RUNNING:
            self._outcome = outcome
            self._enter(Phase.CANCELLING)
            self._transport.cancel()
            self._desk.clear()

    def _close(self, outcome: ev.Ended) -> None:
        self._outcome = self._outcome or outcome
        self._enter(Phase.CLOSING)
        self._transport.stop()
        self._desk.clear()

    def _finish(self, ended: ev.Ended) -> None:
        self._desk.clear()
        if ended.error:
            ended.error.reply = self.reply
        ended.at = self.elapsed_s
        self.reply.began_at = time.time() - ended.at
        self._add(ended)
        self._conclude()

    def _conclude(self) -> None:
        self._complete()

    def _complete(self) -> None:
        self.phase = Phase.DONE
        try:
            self.session.release(self)
            # In order, and not under the lock: a letter may need the transport's.
            while letter := self._last_letter():
                letter()
        finally:
            self._unattended = True

    def _last_letter(self) -> Callable[[], None] | None:
        with self._mail_lock:
            self._unattended = not self._mail
            return self._mail.popleft() if self._mail else None
