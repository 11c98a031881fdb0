"""A turn in progress: what its pipeline works on, and what views and buttons hold."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Any
lazy from concurrent.futures import Future

from acp_magic.core import events as ev
from acp_magic.core.checks import Judge
from acp_magic.core.errors import AcpError, AgentFailed
from acp_magic.core.options import Options
from acp_magic.core.score import Score
from acp_magic.core.threads import in_background
from acp_magic.core.turn import Turn
from acp_magic.replies.reply import Reply
from acp_magic.turns.conversation import Conversation
from acp_magic.turns.history import Cell
from acp_magic.turns.mailbox import Mailbox, Stop, suspend
from acp_magic.turns.pending import Choice, Pending, PendingForm, PendingPermission, PendingRequests
from acp_magic.turns.policy import Policy
lazy from acp_magic.recordings.recording import Recording
lazy from acp_magic.replies.journal import Kept
lazy from acp_magic.replies.records import Place

#: Starts the whole turn on a worker. Returns its future reply, and a function that stops it.
type Delegate = Callable[[], tuple[Future[Reply], Callable[[], None]]]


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


class Cancelled(Exception):
    """The turn was stopped while it waited for something other than its agent."""


class Run:
    """With an empty prompt, it only starts the agent."""

    #: In a batch: which repeat this is, and which of several tasks with the same prompt, from 0.
    repeat = duplicate = 0
    #: In a batch that is continued: the turn that it had before, and the verdict on that.
    kept: Kept | None = None
    #: Why a check cannot be given the files as such a turn left them.
    lacks_files: str | None = None
    #: Writes the turn to the private history.
    journal: Callable[[Reply], None] | None = None
    place: Place | None = None
    #: Its check is that of the turn before it.
    inherits_check = False
    delegate: Delegate | None = None
    #: Without a private copy: the tests and their settings as the turn found them.
    tests_before: Mapping[str, Any] | None = None
    #: Has a judge score the reply, until the event says to stop.
    ask_judge: Callable[[Judge, Run, threading.Event], Score]
    #: In a batch: the back-off before a retry, and why the agent is not worth starting.
    delay_s = 0.0
    skipped_for: AcpError | None = None

    def __init__(
        self,
        conversation: Conversation,
        reply: Reply,
        options: Options,
        policy: Policy,
        recording: Recording | None,
        cell: Cell | None,
        on_event: Callable[[ev.Event], object] | None,
        on_done: Callable[[Run], None],
    ) -> None:
        self.conversation, self.reply, self.options = conversation, reply, options
        self.policy, self.recording, self.cell = policy, recording, cell
        self.on_event, self.on_done = on_event, on_done
        self.phase = Phase.QUEUED
        self.mailbox = Mailbox()
        #: Set once there is a process.
        self.requests: PendingRequests | None = None
        #: Calls to the user's tools, which wait for the thread that started the turn.
        self.tool_calls: deque[Callable[[], None]] = deque()
        #: Takes the messages that come after the answer.
        self.on_late: Callable[[Sequence[Any]], None] = lambda _: None
        #: The prompt went to the session's process; or the turn came from a recording or a worker.
        self.sent = self.adopted = False
        #: It was stopped from outside before all its steps were done.
        self.cut_short = False
        self.start_clock()
        conversation.join_line(self.mailbox)

    @property
    def turn(self) -> Turn:
        return self.reply.turn

    @property
    def asking(self) -> Turn:
        """The turn as a question to the user may name it."""
        if not self.reply.mask:
            return self.turn
        return self.reply.mask(Turn("", "", "", self.turn.cwd))

    @property
    def done(self) -> bool:
        return self.phase is Phase.DONE

    @property
    def is_running(self) -> bool:
        return self.phase is Phase.RUNNING and self.turn.status is None

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.began

    @property
    def quiet_s(self) -> float:
        """For how long a running turn has had nothing new to show."""
        return self.elapsed_s - self.turn.events[-1].at if self.turn.events else self.elapsed_s

    @property
    def waiting(self) -> Pending | None:
        """The first request that only the user can answer."""
        return self.requests.first if self.requests else None

    # For any thread.

    def cancel(self) -> None:
        self.mailbox.post(Stop.CANCEL)

    def decide(self, pending: PendingPermission, choice: Choice, by: str = "user") -> None:
        assert self.requests
        self.mailbox.post(partial(self.requests.decide, pending, choice, by))

    def fill(self, pending: PendingForm, answers: Mapping[str, Any] | None) -> None:
        assert self.requests
        self.mailbox.post(partial(self.requests.fill, pending, answers))

    def receive(self, events: list[ev.Event]) -> None:
        """A transport's sink. Events are timed on arrival, however late they are handled."""
        at = self.elapsed_s
        for event in events:
            event.at = at
        self.mailbox.post(*events)

    # For the pipeline.

    def start_clock(self) -> None:
        self.began, self.reply.began_at = time.monotonic(), time.time()

    def add(self, event: ev.Event) -> None:
        event.at = event.at or self.elapsed_s
        self.turn.add(event)

    def end(self, ended: ev.Ended) -> None:
        if error := ended.error:
            # It may quote what the agent printed, and it stays in the notebook.
            error.args = (self.reply.privacy.redactor.text(str(error)),)
            error.reply = self.reply
        self.add(ended)

    def adopt(self, turn: Turn) -> None:
        """Use a turn that did not take place here."""
        turn.folder_link = self.turn.folder_link
        self.reply.turn, self.adopted = turn, True
        if turn.error:
            turn.error.reply = self.reply

    async def wait_in_line(self) -> None:
        due = self.began + self.delay_s
        while not self.mailbox.has(Stop.CANCEL):
            if time.monotonic() < due:
                await suspend(due)
            elif self.conversation.line[0] is self.mailbox:
                self.start_clock()
                return
            else:
                await suspend()
        self.cut_short = True
        raise Cancelled

    async def in_thread[T](self, work: Callable[[threading.Event], T]) -> T:
        """Do slow work off the loop, so that other turns go on. Its argument tells it to stop."""
        stop = threading.Event()
        return await self.wait_for(in_background(partial(work, stop)), stop.set)

    async def wait_for[T](self, future: Future[T], stop: Callable[[], None]) -> T:
        """After `stop`, the future is still waited for."""
        future.add_done_callback(self.mailbox.post)
        try:
            while (message := await self.mailbox.receive()) is not future:
                if isinstance(message, Stop):
                    self.cut_short = True
                    stop()
                else:
                    self.on_late([message])
        except BaseException:
            stop()
            raise
        if self.cut_short and self.turn.status is None:
            raise Cancelled
        cause = InterruptedError() if future.cancelled() else future.exception()
        if cause is None or isinstance(cause, AcpError):
            result: T = future.result()
            return result
        raise AgentFailed(f"The run was lost: {cause!r}") from cause
