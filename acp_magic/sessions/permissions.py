"""Deciding a tool call without asking, where the user has already said."""

import os
from dataclasses import dataclass
from enum import Enum

from acp_magic.core.events import Decision
from acp_magic.core.options import Options
from acp_magic.core.turn import WRITING_KINDS, ToolCall


class Choice(Enum):
    ONCE = "Allow once"
    SESSION = "Allow for this session"
    DENY = "Deny"


@dataclass(frozen=True, eq=False)
class Question:
    """A permission request that is the user's to decide."""

    id: int
    call: ToolCall
    #: The rules that "Allow for this session" would grant; none if no rule fits the call.
    grants: tuple[str, ...]

    @property
    def choices(self) -> list[Choice]:
        return [choice for choice in Choice if self.grants or choice is not Choice.SESSION]


def grants_for(call: ToolCall, cwd: str) -> tuple[str, ...]:
    if call.kind == "execute" and call.command:
        return (f"shell({call.command})",)
    if call.kind in WRITING_KINDS:
        return tuple(f"write({os.path.relpath(os.path.join(cwd, p), cwd)})" for p in call.files)
    return ()


def decide(call: ToolCall, options: Options, granted: list[str], cwd: str) -> Decision | None:
    if options.allow_all:
        return Decision(call.id, True, "--allow-all")
    if (needed := grants_for(call, cwd)) and set(needed) <= set(granted):
        return Decision(call.id, True, ", ".join(needed))
    return None
