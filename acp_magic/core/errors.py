"""The errors that users see: a cause and a next step, with no traceback in IPython.

AcpError
├── BadInput        a flag, option, definition or prompt that cannot be used
├── AgentNotFound   unknown, or not installed
├── LoginRequired   the agent's sign-in is missing or was refused
├── AgentExited     its process is gone
├── AgentTimeout    too slow to start, silent for too long, or past the turn's limit
├── AgentFailed     it, or its model, reported an error
└── ReplayMiss      a recording in replay mode has no such turn
Interrupted         a KeyboardInterrupt that holds the partial reply
"""

from typing import Any

from acp_magic.core.text import printable


class _NoTraceback(BaseException):
    #: What had arrived before the error, as a `Reply`; None if no turn had begun.
    reply: Any = None

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))

    def _render_traceback_(self) -> list[str]:
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class AcpError(_NoTraceback, Exception):
    """The base of every error that acp-magic raises."""


class BadInput(AcpError):
    """A flag, option, definition or prompt cannot be used. Nothing was sent."""


class AgentNotFound(AcpError):
    """The agent is unknown, or its program is not installed."""


class LoginRequired(AcpError):
    """The agent is not signed in, or its sign-in was refused."""


class AgentExited(AcpError):
    """The agent's process is gone."""

    exit_code: int | None = None


class AgentTimeout(AcpError):
    """The agent ran past a time limit."""


class AgentFailed(AcpError):
    """The agent, or its model, reported an error."""


class ReplayMiss(AcpError):
    """A recording in replay mode has no answer to this prompt."""


class Interrupted(_NoTraceback, KeyboardInterrupt):
    """The user interrupted a turn. Not an `AcpError`, so `except Exception` lets it through."""

    def holding(self, so_far: object) -> Interrupted:
        self.reply = so_far
        return self
