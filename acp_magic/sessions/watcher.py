"""Who attends a running turn: shows it, and answers the questions that rules leave open."""

import builtins
import math
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from types import BuiltinFunctionType

from acp_magic.core.turn import ToolCall
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.permissions import Choice, Question

_TYPED = {"y": Choice.ONCE, "yes": Choice.ONCE, "s": Choice.SESSION}


def _someone_can_type() -> bool:
    if threading.current_thread() is not threading.main_thread():
        return False
    # A kernel replaces input(), and raises from it if the notebook runs unattended.
    in_kernel = not isinstance(builtins.input, BuiltinFunctionType)
    return in_kernel or (sys.stdin is not None and sys.stdin.isatty())


def _typed(prompt: str) -> str | None:
    if not _someone_can_type():
        return None
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return input(prompt)
    except (EOFError, NotImplementedError):
        return None
    finally:
        signal.signal(signal.SIGINT, previous)


class Watcher:
    """Shows nothing. Asks `on_permission`, else the keyboard; with nobody there, denies."""

    def __init__(self, on_permission: Callable[[ToolCall], bool] | None = None) -> None:
        self._on_permission = on_permission

    def attend(self, exchanges: Sequence[Exchange]) -> float:
        """Called after every step. Returns the monotonic time by which to be called again."""
        for exchange in exchanges:
            if exchange.questions:
                self.ask(exchange, exchange.questions[0])
        return math.inf

    def ask(self, exchange: Exchange, question: Question) -> None:
        if self._on_permission:
            allowed = self._on_permission(question.call) is True
            exchange.answer(question, Choice.ONCE if allowed else Choice.DENY, "on_permission")
            return
        from acp_magic.render.plain import question_text

        typed = _typed(question_text(exchange.turn, question.call, question.grants))
        # Anything unclear is a no: some front ends send an empty line for Escape.
        choice = _TYPED.get((typed or "").strip().lower(), Choice.DENY)
        exchange.answer(question, choice, "nobody" if typed is None else "user")
