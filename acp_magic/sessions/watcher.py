"""Who attends a running turn: shows it, and answers the requests that rules leave open."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.forms import Form
from acp_magic.core.turn import ToolCall
from acp_magic.sessions import keyboard
from acp_magic.sessions.desk import Choice, Inquiry, Question
from acp_magic.sessions.exchange import Exchange

OnPermission = Callable[[ToolCall], bool]
OnQuestion = Callable[[Form], Mapping[str, Any] | None]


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

    def attend(self, exchanges: Sequence[Exchange]) -> float:
        """Called after every step. Returns the monotonic time by which to be called again."""
        for exchange in exchanges:
            self.ask(exchange)
        return math.inf

    def ask(self, exchange: Exchange) -> None:
        match exchange.waiting:
            case Question() as question:
                exchange.decide(question, *self._choose(exchange, question))
            case Inquiry() as inquiry:
                exchange.fill(inquiry, self._fill(exchange, inquiry.form))

    def _choose(self, exchange: Exchange, question: Question) -> tuple[Choice, str]:
        if self._on_permission:
            allowed = self._on_permission(question.call) is True
            return Choice.ONCE if allowed else Choice.DENY, "on_permission"
        try:
            return keyboard.choose(exchange.turn, question), "user"
        except keyboard.NobodyThere:
            return Choice.DENY, "nobody"

    def _fill(self, exchange: Exchange, form: Form) -> Mapping[str, Any] | None:
        try:
            return (
                self._on_question(form) if self._on_question else keyboard.fill(exchange.turn, form)
            )
        except keyboard.NobodyThere:
            return None


class Unattended(Watcher):
    """For a batch, which one question at the keyboard would bring to a halt."""

    def _choose(self, exchange: Exchange, question: Question) -> tuple[Choice, str]:
        return (
            super()._choose(exchange, question) if self._on_permission else (Choice.DENY, "nobody")
        )

    def _fill(self, exchange: Exchange, form: Form) -> None:
        return None
