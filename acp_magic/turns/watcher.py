"""Who attends a running turn: shows it, and answers the requests that rules leave open."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.events import Event
from acp_magic.core.turn import ToolCall
from acp_magic.turns.pending import Choice, PendingForm, PendingPermission
from acp_magic.turns.run import Run
lazy from acp_magic.core.forms import Form
lazy from acp_magic.turns import keyboard

_POLL_S = 0.1

type OnEvent = Callable[[Event], object]
type OnPermission = Callable[[ToolCall], bool]
type OnQuestion = Callable[[Form], Mapping[str, Any] | None]


def check_callbacks(**callbacks: object) -> None:
    for name, callback in callbacks.items():
        if callback is not None and not callable(callback):
            raise BadInput(f"{name}= must be a function, not {callback!r}.")


class Watcher:
    """Shows nothing. Asks the callbacks, else the keyboard; with nobody there, says no."""

    def __init__(
        self, on_permission: OnPermission | None = None, on_question: OnQuestion | None = None
    ) -> None:
        check_callbacks(on_permission=on_permission, on_question=on_question)
        self._on_permission, self._on_question = on_permission, on_question

    def show(self, runs: Sequence[Run]) -> float:
        """Called after every step. Returns the monotonic time by which to be called again."""
        return math.inf

    @property
    def stops_cell(self) -> bool:
        """The user has stopped the last turn that was running, which counts as an interrupt."""
        return False

    def will_ask(self, run: Run) -> bool:
        """For a run that is waiting. False if something else, such as a button, will answer."""
        return True

    def ask(self, run: Run) -> None:
        match run.waiting:
            case PendingPermission() as question:
                run.decide(question, *self._choose(run, question))
            case PendingForm() as pending:
                run.fill(pending, self._fill(run, pending.form))

    def _choose(self, run: Run, question: PendingPermission) -> tuple[Choice, str]:
        if self._on_permission:
            allowed = self._on_permission(question.call) is True
            return Choice.ONCE if allowed else Choice.DENY, "on_permission"
        try:
            return keyboard.choose(run.asking, question), "user"
        except keyboard.NobodyThere:
            return Choice.DENY, "nobody"

    def _fill(self, run: Run, form: Form) -> Mapping[str, Any] | None:
        try:
            return self._on_question(form) if self._on_question else keyboard.fill(run.asking, form)
        except keyboard.NobodyThere:
            return None


class Unattended(Watcher):
    """For a batch, which one question at the keyboard would bring to a halt."""

    def _choose(self, run: Run, question: PendingPermission) -> tuple[Choice, str]:
        return super()._choose(run, question) if self._on_permission else (Choice.DENY, "nobody")

    def _fill(self, run: Run, form: Form) -> None:
        return None


class Stoppable(Unattended):
    """For turns whose owner is on another thread or machine."""

    def __init__(self, is_to_stop: Callable[[], bool]) -> None:
        super().__init__()
        self._is_to_stop, self._stopped = is_to_stop, False

    def show(self, runs: Sequence[Run]) -> float:
        if not self._stopped and self._is_to_stop():
            self._stopped = True
            for run in runs:
                run.cancel()
        return time.monotonic() + _POLL_S
