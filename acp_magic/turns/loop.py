"""The loop that steps turns: on the caller's thread, asleep until there is something to do."""

import contextlib
import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput, Interrupted
from acp_magic.core.threads import in_background
from acp_magic.replies.reply import Reply
from acp_magic.turns import interrupts
from acp_magic.turns.pipeline import run_turn
from acp_magic.turns.run import Phase, Run
from acp_magic.turns.watcher import Watcher

_LONGEST_SLEEP_S = 3600.0
#: The turns that wait for the code that is running now: a callback, a check or a tool.
_waiting_for_us = contextvars.ContextVar[tuple[Run, ...]]("waiting", default=())


class Task:
    """One turn's pipeline, which is resumed whenever there may be news for it."""

    def __init__(self, run: Run) -> None:
        self.run, self._pipeline = run, run_turn(run)
        self._turn, self._reported = run.turn, 0

    def step(self) -> float:
        """Returns the monotonic time by which to be called again."""
        self.run.mailbox.collect()
        try:
            due: float | None = self._pipeline.send(None)
        except StopIteration:
            due = None
        self._report_events()
        if due is None:
            self._finish()
        return due or 0.0

    def abandon(self) -> None:
        """End now, in whatever state. The agent's process is ended too."""
        run = self.run
        if not run.done:
            run.cut_short = True
            self._pipeline.close()
            if run.turn.status is None:
                run.end(ev.Ended("cancelled"))
            self._finish()

    def _report_events(self) -> None:
        """Outside the pipeline, so that an error in the user's callback is not the turn's."""
        if on_event := self.run.on_event:
            if self._turn is not self.run.turn:
                self._turn, self._reported = self.run.turn, 0
            for event in self._turn.events[self._reported :]:
                self._reported += 1
                on_event(event)

    def _finish(self) -> None:
        run = self.run
        run.phase = Phase.DONE
        try:
            run.on_done(run)
        finally:
            run.mailbox.forward_to(run.on_late)


class _Loop:
    def __init__(self, runs: Iterable[Run], watcher: Watcher, at_once: int | None) -> None:
        self._queued, self._watcher, self._at_once = iter(runs), watcher, at_once
        self._tasks: list[Task] = []
        self._outer = _waiting_for_us.get()
        self._alarms: SimpleQueue[None] = SimpleQueue()
        self._wake = partial(self._alarms.put, None)
        self._stepping = threading.Lock()
        self.interrupted = self._cancelled = False

    def run(self, on_done: Callable[[Run], None]) -> None:
        try:
            with interrupts.deferred(self._interrupt):
                while self._admit():
                    due = self._step()
                    if finished := [task for task in self._tasks if task.run.done]:
                        for task in finished:
                            self._tasks.remove(task)
                            on_done(task.run)
                    else:
                        self._sleep(min(due, self._attend()))
        except KeyboardInterrupt:
            self.interrupted = True
        finally:
            _waiting_for_us.set(self._outer)
            for task in self._tasks:
                with self._stepping:
                    task.abandon()
                on_done(task.run)

    def _interrupt(self) -> None:
        self.interrupted = True
        self._wake()

    def _admit(self) -> bool:
        """Fill the free places. Returns whether any turn is left."""
        room = 0 if self._cancelled else self._at_once and self._at_once - len(self._tasks)
        admitted = len(self._tasks)
        for run in islice(self._queued, room):
            run.mailbox.wake = self._wake
            self._tasks.append(Task(run))
        if new := self._tasks[admitted:]:
            _waiting_for_us.set((*self._outer, *(task.run for task in self._tasks)))
            for task in new:
                _refuse_deadlock(task.run, self._outer)
        return bool(self._tasks)

    def _step(self) -> float:
        with self._stepping:
            if self.interrupted and not self._cancelled:
                self._cancelled = True
                for task in self._tasks:
                    task.run.cancel()
            dues = [task.step() for task in self._tasks if not task.run.done]
        return min(dues, default=math.inf)

    def _attend(self) -> float:
        """Show the turns, ask the user and call their tools. Returns when to show them again."""
        runs = [task.run for task in self._tasks]
        try:
            due = self._watcher.show(runs)
            for run in runs:
                if run.waiting and self._watcher.will_ask(run):
                    with self._others_running():
                        self._watcher.ask(run)
                while run.tool_calls:
                    with self._others_running():
                        run.tool_calls.popleft()()
        except KeyboardInterrupt:  # A wait for the user, or for their code, lets it through.
            if self.interrupted:
                raise
            self._interrupt()
            return 0.0
        return due

    @contextlib.contextmanager
    def _others_running(self) -> Iterator[None]:
        """While the user's code has this thread, another steps the turns, so none is held up."""
        if len(self._tasks) == 1:
            yield
            return
        returned = False

        def keep_stepping() -> None:
            while not returned:
                self._sleep(self._step())

        helper = in_background(keep_stepping)
        try:
            yield
        finally:
            returned = True
            self._wake()
            helper.result()
            self._wake()  # The helper may have taken an alarm that was not acted on.

    def _sleep(self, until: float) -> None:
        with contextlib.suppress(Empty):
            self._alarms.get(timeout=min(max(until - time.monotonic(), 0), _LONGEST_SLEEP_S))
            for _ in range(self._alarms.qsize()):
                self._alarms.get()


def _refuse_deadlock(run: Run, outer: Iterable[Run]) -> None:
    if any(other.conversation is run.conversation and not other.done for other in outer):
        raise BadInput(
            f"Session {run.conversation.id} is in the middle of the turn that this is called from, "
            "so it would wait for ever. Ask in another session."
        )


def run_all(
    runs: Iterable[Run],
    watcher: Watcher,
    at_once: int | None = None,
    on_done: Callable[[Run], None] = lambda _: None,
) -> None:
    """Until all have ended. An interrupt cancels them; a second one ends their processes.

    The next of `runs` is taken only when fewer than `at_once` are running.
    """
    loop = _Loop(runs, watcher, at_once)
    loop.run(on_done)
    if loop.interrupted or watcher.stops_cell:
        raise Interrupted("The turn was cancelled. The conversation can go on.")


def complete(run: Run, watcher: Watcher) -> Reply:
    """Run one turn, and raise its error unless its options say not to."""
    try:
        run_all([run], watcher)
    except Interrupted as interrupted:
        interrupted.reply = run.reply
        raise
    if run.turn.error and not run.options["no_raise_error"]:
        raise run.turn.error
    return run.reply


def detach() -> None:
    """For a new thread that no turn of its creator waits for."""
    _waiting_for_us.set(())
