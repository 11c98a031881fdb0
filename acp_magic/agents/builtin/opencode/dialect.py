"""OpenCode reports sub-agents, retries and summaries on its own server, and not over ACP.

The server's events and the ACP stream may overtake each other, so void text is tracked by count.
"""

import contextlib
import sys
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from acp_magic.agents.builtin.opencode.server import UNREACHABLE, OpenCodeServer
from acp_magic.core import events as ev
from acp_magic.core.threads import in_background
from acp_magic.processes.command import Command
from acp_magic.transports import notices
from acp_magic.transports.acp.tools import content_text
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls
from acp_magic.transports.shapes import Kinds, by_kind
from acp_magic.transports.usage import number

_KINDS = {
    **dict.fromkeys(("edit", "write", "patch", "apply_patch", "multiedit"), "edit"),
    **dict.fromkeys(("grep", "glob", "list"), "search"),
    **dict.fromkeys(("task", "todowrite", "skill"), "think"),
    "bash": "execute",
    "read": "read",
    "webfetch": "fetch",
}
_STATUSES = {"running": "in_progress", "error": "failed"}
_SUBJECTS = ("filePath", "url", "pattern", "description")
_TOOL_STATE = {"status": str, "input?": dict, "metadata?": {"sessionId?": str}}
_PART = {"id": str, "type": Kinds(tool={"tool": str, "callID": str, "state": _TOOL_STATE})}
_PROPERTIES = {
    "message.part.updated": {"part": _PART},
    "message.part.delta": {"messageID": str, "partID": str, "delta": str},
    "message.updated": {"info": {"id": str, "role": str}},
    "session.status": {"status": {"type": str}},
    "permission.asked": {"id": str, "permission": str, "tool?": {"callID": str}, "metadata?": dict},
    "permission.replied": {"requestID": str},
}
_EVENT = {"type": by_kind("properties", _PROPERTIES), "properties": {"sessionID?": str}}


class Acp(AcpTransport):
    _server: OpenCodeServer | None = None
    _nested_cost = 0.0

    def _start(self, command: Command) -> None:
        self._env = command.env
        super()._start(command)

    def _on_opened(self) -> Calls:
        try:
            if self._server is None:
                server = OpenCodeServer(self.launcher.pid or 0, self._env, self.launch.cwd)
                server.listen(self._on_server_event, self._on_server_gone)
                self._server = server
            for name, state in self._server.call("/mcp").items():
                failed = state["status"] == "failed"
                self._out.server_started(name, failed=failed, cause=state.get("error"))
        except UNREACHABLE as error:
            self._out.notice(f"{self.agent.name}'s own server cannot be reached ({error}).")
        yield from ()

    def _reset_turn(self) -> None:
        #: By the id of a sub-agent's session: the call that started it.
        self._started_by: dict[str, str] = {}
        #: The calls of sub-agents whose input has been told.
        self._described: set[str] = set()
        self._text_parts: set[str] = set()
        #: By message: how many characters the server has sent, and how many of those are void.
        self._sent: dict[str, int] = {}
        self._void: dict[object, int] = {}
        self._heard, self._heard_length, self._began_at = list[str](), 0, 0
        #: By call, in order: the ids of its requests on the server, and our answers over ACP.
        self._requests = defaultdict[str, deque[str]](deque)
        self._answers = defaultdict[str, deque[bool | None]](deque)
        super()._reset_turn()

    def _on_chunk(self, update: Json) -> None:
        text, message_id = content_text(update["content"]), update.get("messageId")
        if message_id != self._message_id:
            self._begin_message(message_id)
            self._heard, self._heard_length, self._began_at = [], 0, self._out.mark()
        self._out.say(text[max(self._void.get(message_id, 0) - self._heard_length, 0) :])
        self._heard.append(text)
        self._heard_length += len(text)

    def _on_tool(self, call: Json) -> None:
        if self._server is None and call.get("title") == "task":
            raise self.agent.failure("it began a sub-agent, whose requests need its own server.")
        super()._on_tool(call)

    def _on_cost(self, cost: Json) -> None:
        """Sub-agents' cost is added only to a known cost, or it would pass for the total."""
        super()._on_cost(cost)
        if cost and self._nested_cost:
            self._out.emit(ev.Usage(cost_usd=self._nested_cost))
            self._nested_cost = 0

    def _declare_void(self, message_id: str, length: int) -> None:
        if self._void.get(message_id) != length:
            self._void[message_id] = length
            if message_id == self._message_id:
                self._out.take_back(self._began_at)
                self._out.say("".join(self._heard)[length:])

    def _on_server_gone(self) -> None:
        with self._step():
            self._server = None

    def _on_server_event(self, event: Json) -> None:
        with self._step():
            try:
                if self._out.prompted and not self._gave_up:
                    self._read_event(event["type"], event["properties"])
            except Exception as error:
                self._skipped(self._flaw(error, event, _EVENT))

    def _read_event(self, kind: str, about: Json) -> None:
        session = about.get("sessionID")
        own, parent = session == self._session.id, self._started_by.get(session or "")
        match kind:
            case "message.part.updated" if own or parent:
                self._on_part(about["part"], parent)
            case "message.part.delta" if own and about["partID"] in self._text_parts:
                message_id = about["messageID"]
                self._sent[message_id] = self._sent.get(message_id, 0) + len(about["delta"])
            case "message.updated" if own and about["info"]["role"] == "assistant":
                self._sent.setdefault(about["info"]["id"], 0)
                if about["info"].get("summary"):
                    self._declare_void(about["info"]["id"], sys.maxsize)
            case "session.status" if own and about["status"]["type"] == "retry":
                if self._sent:
                    self._declare_void(*next(reversed(self._sent.items())))
                self._out.emit(ev.Notice(notices.retrying(about["status"].get("message"))))
            case "session.compacted" if own:
                self._out.notice(notices.COMPACTED)
            case "permission.asked" if own:
                self._requests[call_id := _call_of(about)].append(about["id"])
                self._repeat_answers(call_id)
            case "permission.asked":
                self._on_asked(about, parent)
            case "permission.replied":
                self._out.withdraw(about["requestID"])

    def _on_part(self, part: Json, parent: str | None) -> None:
        self._out.limits.count_update(len(part["id"]))
        if part["type"] == "text" and not parent:
            self._text_parts.add(part["id"])
        elif part["type"] == "step-finish" and parent:
            self._nested_cost += number(part.get("cost")) or 0
        elif part["type"] == "tool":
            state, call_id = part["state"], part["callID"]
            if part["tool"] == "task" and (child := (state.get("metadata") or {}).get("sessionId")):
                if child not in self._started_by:
                    self._out.tool(call_id, parent=parent)  # Its row must be there to nest in.
                self._started_by[child] = call_id
            if parent:
                self._on_nested_call(part["tool"], call_id, state, parent)

    def _on_nested_call(self, tool: str, call_id: str, state: Json, parent: str | None) -> None:
        """Reported in the form that its own calls have over ACP."""
        arguments = state.get("input") or {}
        if arguments:
            self._described.add(call_id)
        call = {
            "toolCallId": call_id,
            "name": tool,
            "title": f"{tool} {next(filter(None, map(arguments.get, _SUBJECTS)), '')}".strip(),
            "kind": _KINDS.get(tool, "other"),
            "rawInput": arguments,
            "status": _STATUSES.get(state["status"], state["status"]),
            "rawOutput": state.get("output") or state.get("error"),
            "_meta": {"parentToolCallId": parent},
        }
        self._out.tool(call_id, **self._fields(call))

    def _on_asked(self, request: Json, parent: str | None) -> None:
        if (call_id := _call_of(request)) not in self._described:
            state = {"status": "pending", "input": request.get("metadata")}
            self._on_nested_call(request["permission"], call_id, state, parent)
        self._out.ask(call_id, partial(self._reply, request["id"]), request["id"])

    def _request_permission(self, call: Json, respond: Callable[..., None]) -> None:
        def respond_twice(allow: bool | None) -> None:
            respond(allow)
            self._answers[call["toolCallId"]].append(allow)
            self._repeat_answers(call["toolCallId"])

        super()._request_permission(call, respond_twice)

    def _repeat_answers(self, call_id: str) -> None:
        """It now and then loses an answer between ACP and its server, and then waits for ever."""
        requests, answers = self._requests[call_id], self._answers[call_id]
        while requests and answers:
            in_background(partial(self._reply, requests.popleft(), answers.popleft()))

    def _reply(self, request_id: str, allow: bool | None) -> None:
        with contextlib.suppress(*UNREACHABLE):  # It may have been answered or withdrawn.
            if server := self._server:
                reply = {"reply": "once" if allow else "reject"}
                server.call(f"/permission/{request_id}/reply", reply)


def _call_of(request: Json) -> str:
    return str((request.get("tool") or {}).get("callID") or request["id"])
