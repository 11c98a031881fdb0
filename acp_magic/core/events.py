"""What happens in a turn, in one vocabulary for every agent.

Transports translate their wire into these. Cards, metrics and replies only read them.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from acp_magic.core.errors import AcpError
from acp_magic.core.score import Judged, Score
lazy from acp_magic.core.forms import Form

# A dataclass evaluates its annotations, which would import the forms. An alias stays lazy.
type _Form = Form

Status = Literal["ok", "truncated", "refused", "cancelled", "timeout", "failed"]
#: The statuses of a turn that gave an answer to score; a refusal gives none.
SCORABLE = ("ok", "truncated")
ANSWERED = (*SCORABLE, "refused")
#: How a check's problem begins if its function raised. The name of the exception follows.
CHECK_RAISED = "The check raised"


class Diff(NamedTuple):
    path: str
    #: Unified diff hunks, without file headers.
    patch: str


class PlanStep(NamedTuple):
    text: str
    #: pending, in_progress or completed
    status: str


@dataclass(eq=False, repr=False)
class Event:
    """Its methods are written once, as generating them for each class slows the first answer."""

    #: Seconds since the turn began. It is no part of equality.
    at: float = field(default=0.0, kw_only=True)

    def _content(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__match_args__}  # type: ignore[var-annotated]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._content() == self._content()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._content().items())
        return f"{type(self).__name__}({fields})"


@dataclass(eq=False, repr=False)
class Ready(Event):
    """The agent has started and can take a prompt."""


@dataclass(eq=False, repr=False)
class Text(Event):
    text: str


@dataclass(eq=False, repr=False)
class Retracted(Event):
    """The last `length` characters of `Text` are void, as when a model call is tried again."""

    length: int


@dataclass(eq=False, repr=False)
class Thought(Event):
    text: str


@dataclass(eq=False, repr=False)
class Notice(Event):
    """A remark from the agent's program or from us, which is no part of the answer."""

    text: str
    shown: bool = True
    #: It is about this kernel's session, so it is not recorded.
    passing: bool = False


@dataclass(eq=False, repr=False)
class Plan(Event):
    """The whole plan, replacing any earlier one."""

    steps: list[PlanStep]


@dataclass(eq=False, repr=False)
class ToolUpdate(Event):
    """An update to a tool call: `changes` maps fields of `ToolCall` to their new values."""

    id: str
    changes: dict[str, Any]


@dataclass(eq=False, repr=False)
class PermissionRequest(Event):
    """The agent waits for consent to a tool call that it has already announced."""

    id: int
    tool_id: str
    #: The agent would go ahead unasked, and only wants to know whether a rule forbids it.
    only_if_denied: bool = False
    #: It comes from our own tool server, at the moment of the call.
    ours: bool = False


@dataclass(eq=False, repr=False)
class FormRequest(Event):
    """The agent waits for the user to answer a question."""

    id: int
    form: _Form


@dataclass(eq=False, repr=False)
class RequestWithdrawn(Event):
    id: int


@dataclass(eq=False, repr=False)
class Decision(Event):
    tool_id: str
    allowed: bool
    #: "user", "nobody", "cancel", or the flag or rule that decided.
    by: str


@dataclass(eq=False, repr=False)
class Usage(Event):
    """An amount to add to the turn's figures. None is "not reported", which is not zero."""

    #: All input, cached or not.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None


@dataclass(eq=False, repr=False)
class ModelUsed(Event):
    name: str


@dataclass(eq=False, repr=False)
class Ended(Event):
    status: Status
    error: AcpError | None = None


@dataclass(eq=False, repr=False)
class Confined(Event):
    """Whether a sandbox holds the turn in its private copy."""

    sandboxed: bool


@dataclass(eq=False, repr=False)
class Changed(Event):
    """All that differs in a private copy, since it was made."""

    patch: str
    diffs: list[Diff]
    test_files: list[str]
    #: Something was taken out of the patch, so it must not be applied.
    redacted: bool = False


@dataclass(eq=False, repr=False)
class Checked(Event):
    check: str
    #: None if it could not run.
    passed: bool | None
    output: str
    problem: str | None
    graded: float | None = None
    judged: Judged | None = None
    parts: tuple[tuple[str, Score], ...] = ()

    @property
    def score(self) -> Score:
        return Score(*(getattr(self, name) for name in Score._fields))


@dataclass(eq=False, repr=False)
class Recorded(Event):
    when: str


@dataclass(eq=False, repr=False)
class Exited(Event):
    """The agent's process is gone; `error` says how."""

    error: AcpError
