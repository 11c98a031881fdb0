"""The requests of one turn that wait for an answer, and the time that they have waited."""

import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.turn import KERNEL_PREFIX, ToolCall, Turn
from acp_magic.processes.launch import Extras
from acp_magic.turns.policy import Policy
lazy from acp_magic.core.forms import Form
lazy from acp_magic.rules import Rule, grants_for
lazy from acp_magic.transports.base import Transport

_INSPECTING = (f"{KERNEL_PREFIX}list_variables", f"{KERNEL_PREFIX}describe_variable")


class Choice(Enum):
    ONCE = "Allow once"
    SESSION = "Allow for this session"
    DENY = "Deny"


class PendingPermission:
    """A permission request that is the user's to decide."""

    def __init__(self, request_id: int, call: ToolCall, grants: tuple[Rule, ...]) -> None:
        self.id, self.call = request_id, call
        #: The rules that "Allow for this session" would grant; none if no rule fits the call.
        self.grants = grants

    @property
    def choices(self) -> list[Choice]:
        return [choice for choice in Choice if self.grants or choice is not Choice.SESSION]


class PendingForm:
    """A question from the agent that is the user's to answer."""

    def __init__(self, request_id: int, form: Form) -> None:
        self.id, self.form = request_id, form


Pending = PendingPermission | PendingForm


class PendingRequests:
    def __init__(
        self,
        transport: Transport,
        turn: Turn,
        policy: Policy,
        granted: list[Rule],
        add: Callable[[ev.Event], None],
    ) -> None:
        self._transport, self._turn, self._policy = transport, turn, policy
        self._granted, self._add = granted, add
        #: By id, oldest first. A plain dict is slow to empty from its front.
        self._open: OrderedDict[int, Pending] = OrderedDict()
        #: The oldest, which views may read from any thread.
        self.first: Pending | None = None
        self.last_emptied = self._filled = time.monotonic()

    def receive(self, request: ev.PermissionRequest | ev.FormRequest) -> None:
        if isinstance(request, ev.FormRequest):
            self._add(request)
            self._hold(PendingForm(request.id, request.form))
            return
        call, launch = self._turn.tools[request.tool_id], self._transport.launch
        # Our own tools ask when they are called, whether or not the agent asked first.
        asks_later = (
            launch.tools and not request.ours and (call.name or "").startswith(KERNEL_PREFIX)
        )
        if request.only_if_denied or asks_later:
            if denial := self._policy.denial(call, launch):
                self._add(denial)
            self._transport.answer(request.id, denial is None)
        elif request.ours and not call.runs_code:
            allowed = ev.Decision(
                call.id, True, "--kernel" if call.name in _INSPECTING else "--tool"
            )
            self._settle(request.id, self._policy.denial(call, launch) or allowed)
        elif decision := self._policy.decision(call, launch, self._granted):
            self._settle(request.id, decision)
        else:
            self._add(request)
            self._hold(PendingPermission(request.id, call, grants_for(call, launch.cwd)))

    def explain_failure(self, tool_id: str) -> None:
        """A call that a deny rule stopped inside the agent comes to us as a mere failure."""
        call = self._turn.tools[tool_id]
        if call.decided_by is None and self._transport.launch.restrictions != Extras():
            if call.output.rstrip().endswith("denied by policy."):
                self._add(ev.Decision(tool_id, False, "--deny"))
            elif (call.command or call.files or call.url) and (
                denial := self._policy.denial(call, self._transport.launch)
            ):
                self._add(denial)

    def refuse(self, request: ev.PermissionRequest | ev.FormRequest, by: str) -> None:
        """For a request that comes when the turn is over, or being cancelled."""
        if isinstance(request, ev.PermissionRequest):
            self._add(ev.Decision(request.tool_id, False, by))
        denied = isinstance(request, ev.PermissionRequest) and by != "cancel"
        self._transport.answer(request.id, False if denied else None)

    def decide(self, question: PendingPermission, choice: Choice, by: str) -> None:
        if self._open.get(question.id) is not question:
            return
        self._settle(question.id, ev.Decision(question.call.id, choice is not Choice.DENY, by))
        if choice is Choice.SESSION:
            self._granted.extend(question.grants)
            for other in [q for q in self._open.values() if isinstance(q, PendingPermission)]:
                if decision := self._policy.decision(
                    other.call, self._transport.launch, self._granted
                ):
                    self._settle(other.id, decision)

    def fill(self, pending: PendingForm, answers: Mapping[str, Any] | None) -> None:
        if self._open.get(pending.id) is pending:
            self.drop(pending.id)
            form = pending.form
            asked = " ".join(filter(None, (form.message, *(field.label for field in form.fields))))
            self._add(ev.Notice(f"{'Declined' if answers is None else 'Answered'}: {asked}"))
            self._transport.answer(pending.id, None if answers is None else dict(answers))

    def clear(self) -> None:
        """The turn is ending, so nothing more is allowed or answered."""
        for waiting in list(self._open.values()):
            self.drop(waiting.id)
            if isinstance(waiting, PendingPermission):
                self._add(ev.Decision(waiting.call.id, False, "cancel"))
            self._transport.answer(waiting.id, None)

    def drop(self, request_id: int) -> None:
        dropped = self._open.pop(request_id, None)
        self.first = next(iter(self._open.values()), None)
        if dropped and not self._open:
            self.last_emptied = time.monotonic()
            self._turn.waiting_s += self.last_emptied - self._filled

    def _hold(self, waiting: Pending) -> None:
        if not self._open:
            self._filled, self.first = time.monotonic(), waiting
        self._open[waiting.id] = waiting

    def _settle(self, request_id: int, decision: ev.Decision) -> None:
        self.drop(request_id)
        self._add(decision)
        self._transport.answer(request_id, decision.allowed)
