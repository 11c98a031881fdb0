"""Asking the user through `input()`, where there is a user to ask."""

import builtins
import sys
from types import BuiltinFunctionType
from typing import Any

from acp_magic.core.forms import Field, Form
from acp_magic.core.threads import on_main_thread
from acp_magic.core.turn import Turn
from acp_magic.turns.interrupts import interruptible
from acp_magic.turns.pending import Choice, PendingPermission
lazy from acp_magic.render import plain

_TYPED = {"y": Choice.ONCE, "yes": Choice.ONCE, "s": Choice.SESSION}


class NobodyThere(Exception):
    pass


def _someone_can_type() -> bool:
    if not on_main_thread():
        return False
    # A kernel replaces input(), and raises from it if the notebook runs unattended.
    in_kernel = not isinstance(builtins.input, BuiltinFunctionType)
    return in_kernel or (sys.stdin is not None and sys.stdin.isatty())


def _typed(prompt: str) -> str:
    if not _someone_can_type():
        raise NobodyThere
    try:
        with interruptible():
            return input(prompt).strip()
    except EOFError, NotImplementedError:
        raise NobodyThere from None


def choose(turn: Turn, question: PendingPermission) -> Choice:
    typed = _typed(plain.question_text(turn, question.call, list(map(str, question.grants))))
    # Anything unclear is a no: some front ends send an empty line for Escape.
    return _TYPED.get(typed.lower(), Choice.DENY)


def _value(field: Field, heading: str) -> Any:
    while typed := _typed(heading + plain.field_text(field)):
        try:
            return field.read(typed)
        except ValueError:
            heading = "That is not one of the possible answers.\n"
    return field.default


def fill(turn: Turn, form: Form) -> dict[str, Any] | None:
    """None if the user declines, by leaving a needed answer empty."""
    heading = plain.form_heading(turn, form)
    if not form.fields:
        return {} if _value(Field("", "Accept?", "boolean"), heading) else None
    answers = {}
    for field in form.fields:
        if (value := _value(field, heading)) is not None:
            answers[field.name] = value
        elif field.required:
            return None
        heading = ""
    return answers or None
