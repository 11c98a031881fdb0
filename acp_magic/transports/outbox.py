"""The events that a transport has made and not yet handed over, counted against the limits."""

import itertools
from collections.abc import Callable
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.transports import notices
from acp_magic.transports.limits import LimitCounter
from acp_magic.transports.sizes import Malformed
lazy from acp_magic.core.forms import Form

#: Sends the agent the answer to one of its requests.
Respond = Callable[[Any], None]


class Outbox:
    def __init__(self) -> None:
        #: Before its first prompt, an agent only replays the conversation that it has loaded.
        self.prompted = False
        self._events: list[ev.Event] = []
        #: Joined into one event when something else comes, or the read ends.
        self._chunks: list[str] = []
        self._thinking = False
        #: Both are keyed by subject.
        self._waiting_notices: dict[str, str] = {}
        self._failed_servers: dict[str, str] = {}
        self._open_requests: dict[int, Respond] = {}
        #: Our id for each request, by the agent's.
        self._request_ids: dict[object, int] = {}
        self._numbers = itertools.count()
        self._reset()

    def _reset(self) -> None:
        self.limits = LimitCounter()
        self._answer_length = 0
        #: The marks at which a new paragraph begins.
        self._breaks: set[int] = set()
        self._owes_break = self._mid_passage = False
        self._noticed: set[str] = set()
        self._plan = ""

    def begin_turn(self) -> None:
        self._reset()
        self._request_ids.clear()
        self.prompted = True
        self._waiting_notices |= self._failed_servers
        self._release_notices()

    def take(self) -> list[ev.Event]:
        events, self._events = self._events, []
        return events

    def emit(self, event: ev.Event) -> None:
        self.join_chunks()
        self._mid_passage = False
        if self._waiting_notices and self.prompted:
            self._release_notices()
        if not isinstance(event, ev.Exited):
            self.limits.count(event)
        self._events.append(event)

    def abort(self, ending: ev.Ended) -> None:
        """Not counted against the limits, as passing one may be the reason."""
        self._events.append(ending)

    def fail(self, error: AcpError) -> None:
        self.emit(ev.Ended("failed", error))

    def tool(self, tool_id: object, **changes: object) -> None:
        """Report on a tool call; fields that are None are left as they were."""
        known = {name: value for name, value in changes.items() if value is not None}
        self.emit(ev.ToolUpdate(str(tool_id), known))

    # The answer.

    def say(self, text: str, thought: bool = False) -> None:
        if not isinstance(text, str):
            raise Malformed("a chunk is not text")
        if text:
            if thought is not self._thinking:
                self.join_chunks()
                self._thinking = thought
            if self._owes_break and not thought:
                self._owes_break = False
                self._chunks.append("\n\n")
            self._chunks.append(text)
            self._mid_passage = True

    def think(self, text: str) -> None:
        self.say(text, thought=True)

    def say_plan(self, plan: str) -> None:
        """A plan comes as a tool's input, perhaps more than once, but it is the answer."""
        if plan and plan != self._plan:
            self.new_paragraph()
            self.say(plan)
            self.new_paragraph()
            self._plan = plan

    def new_paragraph(self) -> None:
        """The break is made only if more is said."""
        if mark := self.mark():
            self._owes_break = True
            self._breaks.add(mark)

    def mark(self) -> int:
        """The answer's length so far, for `take_back`."""
        self.join_chunks()
        return self._answer_length

    def take_back(self, mark: int) -> None:
        if (length := self.mark() - mark) > 0:
            self._answer_length, self._owes_break = mark, mark in self._breaks
            self.emit(ev.Retracted(length))

    def join_chunks(self) -> None:
        if self._chunks:
            text = "".join(self._chunks)
            self._chunks.clear()
            self.limits.count_answer(text)
            self._answer_length += 0 if self._thinking else len(text)
            self._events.append(ev.Thought(text) if self._thinking else ev.Text(text))

    # Requests. `key` is the agent's own id, by which it may withdraw one.

    def ask(self, tool_id: object, respond: Respond, key: object = None, **how: bool) -> None:
        self._request(ev.PermissionRequest(next(self._numbers), str(tool_id), **how), respond, key)

    def inquire(self, form: Form, respond: Respond, key: object = None) -> None:
        self._request(ev.FormRequest(next(self._numbers), form), respond, key)

    def _request(
        self, request: ev.PermissionRequest | ev.FormRequest, respond: Respond, key: object
    ) -> None:
        if key is not None:
            self._request_ids[key] = request.id
        self.emit(request)
        self._open_requests[request.id] = respond

    def answer(self, request_id: int, answer: object) -> None:
        if respond := self._open_requests.pop(request_id, None):
            respond(answer)

    def withdraw(self, key: object) -> None:
        if self._open_requests.pop(request_id := self._request_ids.get(key, -1), None):
            self.emit(ev.RequestWithdrawn(request_id))

    def cancel_requests(self) -> None:
        for request_id in list(self._open_requests):
            self.answer(request_id, None)

    # Notices.

    def notice(self, text: str, about: str = "") -> None:
        """Shown once in a turn; of several `about` one subject, only the first is.

        It waits for a turn to begin and a passage to end, so as not to split a code block.
        """
        if self.prompted and (about or text) in self._noticed:
            return
        self.limits.count(ev.Notice(text))
        self._waiting_notices[about or text] = text
        if self.prompted and not self._mid_passage:
            self._release_notices()

    def server_started(self, name: str, *, failed: bool, cause: str | None = None) -> None:
        """An MCP server that failed is named in every turn that lacks it."""
        about = f"server {name}"
        self._failed_servers.pop(about, None)
        if failed:
            self._failed_servers[about] = notices.server_failed(name, cause)
            self.notice(self._failed_servers[about], about)

    def _release_notices(self) -> None:
        self._events += map(ev.Notice, self._waiting_notices.values())
        self._noticed.update(self._waiting_notices)
        self._waiting_notices.clear()
