"""An ACP turn as events. An agent with quirks overrides the `_on_*` methods in its own file."""

import re
from collections.abc import Callable
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.processes.launcher import Launcher
from acp_magic.transports import notices
from acp_magic.transports.acp.session import AUTH_REQUIRED, AcpSession
from acp_magic.transports.acp.tokens import TokenCounter
from acp_magic.transports.acp.tools import ToolReader, content_text, meta_of, text_or_none
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls, JsonRpcTransport, RpcError
from acp_magic.transports.usage import RunningTotal
lazy from acp_magic.transports import forms
lazy from acp_magic.transports.acp.shapes import FRAMES, RESULTS

_SIGN_IN_CODES = (AUTH_REQUIRED, 401)
_UNAUTHORIZED = (
    r"(?i)\b401\b|^Authentication (failed|required)|\b(invalid|incorrect) (x-)?api[ -]key"
)
_STATUS_OF_STOP: dict[str, ev.Status] = {
    "max_tokens": "truncated",
    "max_turn_requests": "truncated",
    "refusal": "refused",
    "cancelled": "cancelled",
}


class AcpTransport(JsonRpcTransport):
    by_protocol = frozenset(
        {"model", "effort", "mode", "add-dir", "mcp-config", "resume", "continue"}
    )

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self._session = AcpSession(self.launch, launcher.resume)
        self._was_command = False
        self._reset_turn()

    def _shapes(self) -> list[Any]:
        return [FRAMES]

    def _result_shapes(self) -> list[Any]:
        return [RESULTS]

    def _open(self) -> None:
        self._run(self._get_ready(self._session.handshake()))

    def _reopen(self) -> bool:
        self._run(self._get_ready(self._session.renew()))
        return True

    def _get_ready(self, opening: Calls) -> Calls:
        self._tokens = TokenCounter(self.agent)
        self._cost = RunningTotal(from_zero=self.launcher.resume is None)
        yield from opening
        session = self._session
        self.conversation_id = session.id if session.can_reopen else None
        self.models, self.takes_images = session.models, session.takes_images
        yield from self._on_opened()
        self._out.emit(ev.Ready())

    def _on_opened(self) -> Calls:
        """A dialect's last checks before the first prompt."""
        yield from ()

    def _ping(self) -> None:
        self._call("_acp-magic/ping", {})  # Refusing an unknown method is a sign of life too.

    def _reset_turn(self) -> None:
        self._cancelling = self._mid_passage = self._used_tools = self._counted_calls = False
        #: A chunk that is an error if the turn ends on it, and answer text if more follows.
        self._possible_error = ""
        self._message_id: object = None
        self._tools = ToolReader(self.launch)

    def _prompt(self, text: str) -> None:
        self._reset_turn()
        if self._session.model:
            self._out.emit(ev.ModelUsed(self._session.model))
        self._run(self._turn(text))

    def _turn(self, text: str) -> Calls:
        yield from self._session.hold_mode(after_command=self._was_command)
        self._was_command = text.lstrip().startswith("/")
        if self._cancelling:
            self._out.emit(ev.Ended("cancelled"))
            return
        images = ({"type": "image", "mimeType": mime, "data": data} for mime, data in self._images)
        prompt = [{"type": "text", "text": text}, *images]
        result = yield "session/prompt", {"sessionId": self._session.id, "prompt": prompt}
        for tool_id, output in self._tools.printed.all_unreported().items():
            self._out.tool(tool_id, output=output)
        # The last model call's count is not the turn's, and a cancelled turn repeats an old one.
        partial = self.agent.tokens_cover == "last call" and (self._used_tools or self._cancelling)
        usage = None if self._counted_calls or partial else self._report_tokens(result.get("usage"))
        # With no tool call there was one model call; if it wrote tokens, it did not fail.
        fresh = usage and self.agent.tokens_cover != "last call"
        if fresh and usage and usage.output_tokens and not self._used_tools:
            self._release_possible_error()
        if self._possible_error and not self._cancelling:
            reason = re.sub(self.agent.error_pattern or "", "", self._possible_error, count=1)
            self._out.fail(self._rpc_failure(RpcError(reason)))
        else:
            self._end(_STATUS_OF_STOP.get(str(result.get("stopReason")), "ok"))

    def _end(self, status: ev.Status) -> None:
        self._out.emit(ev.Ended(status))

    def _cancel(self) -> None:
        self._cancelling = True
        self._notification("session/cancel", {"sessionId": self._session.id})

    def _rpc_failure(self, error: RpcError) -> AcpError:
        signed_out = error.code in _SIGN_IN_CODES or bool(re.search(_UNAUTHORIZED, str(error)))
        return self.agent.failure(str(error), signed_out=signed_out)

    def _report_tokens(self, reported: object) -> ev.Usage | None:
        if usage := self._tokens.usage(reported):
            self._out.emit(usage)
        return usage

    def _release_possible_error(self) -> None:
        self._out.say(self._possible_error)
        self._possible_error = ""

    def _filter_chunk(self, text: str) -> None:
        """Keep the program's own remarks out of the answer."""
        status, error = self.agent.status_pattern, self.agent.error_pattern
        if status and (self._cancelling or not self._mid_passage) and re.match(status, text):
            self._out.emit(ev.Notice(text, shown=text.startswith("Warning")))
        elif text:
            self._release_possible_error()
            self._mid_passage = True
            if error and re.match(error, text):
                self._possible_error = text
            else:
                self._out.say(text)

    def _on_notification(self, method: str, params: Json) -> None:
        if method != "session/update":
            return
        update = params["update"]
        kind = update["sessionUpdate"]
        if kind == "usage_update":
            self._on_cost(update.get("cost") or {})
        elif kind == "available_commands_update":
            offered = update["availableCommands"]
            self.commands = {f"/{c['name']}": str(c.get("description", "")) for c in offered}
        elif kind == "config_option_update":
            self._session.state["configOptions"] = update["configOptions"]
        elif kind == "current_mode_update":
            self._session.note_mode(update["currentModeId"])
        # Before the first prompt, an agent that loads a conversation replays its old answers.
        elif (
            not self._out.prompted or params.get("sessionId", self._session.id) != self._session.id
        ):
            return
        elif kind == "agent_message_chunk":
            self._on_chunk(update)
        elif kind == "agent_thought_chunk":
            self._on_thought(update)
        elif kind in ("tool_call", "tool_call_update"):
            self._on_tool(update)
        elif kind == "plan":
            steps = [
                ev.PlanStep(str(e["content"]), str(e.get("status"))) for e in update["entries"]
            ]
            self._out.emit(ev.Plan(steps))
        elif kind == "notice":
            text = ": ".join(filter(None, (update["title"], update.get("description"))))
            self._out.emit(ev.Notice(text, shown=update.get("severity") != "info"))
        elif kind == "compaction_update" and update["status"] == "completed":
            self._out.notice(notices.COMPACTED)

    def _on_chunk(self, update: Json) -> None:
        text = content_text(update["content"])
        if "_meta" in update:
            self._counted_calls |= bool(self._report_tokens(meta_of(update).get("usage")))
            if self._parent_of(update):  # A sub-agent's talk is not the answer.
                return
        if text and (message_id := update.get("messageId")) and message_id != self._message_id:
            self._begin_message(message_id)
        if self.agent.status_pattern or self.agent.error_pattern:
            self._filter_chunk(text)
        else:
            self._out.say(text)

    def _begin_message(self, message_id: object) -> None:
        self._release_possible_error()
        self._message_id, self._mid_passage = message_id, False
        self._out.new_paragraph()

    def _on_thought(self, update: Json) -> None:
        if not ("_meta" in update and self._parent_of(update)):
            self._out.think(content_text(update["content"]))

    def _on_cost(self, cost: Json) -> None:
        if cost.get("currency") == "USD":
            spent = self._cost.increase(cost.get("amount"))
            if self._out.prompted:
                self._out.emit(ev.Usage(cost_usd=spent))

    def _on_tool(self, call: Json) -> None:
        self._release_possible_error()
        self._mid_passage, self._used_tools = False, True
        fields = self._fields(call)
        if fields["kind"] == "switch_mode" and not fields["parent"]:
            match fields["input"]:
                case {"plan": str(plan)}:
                    self._out.say_plan(plan)
        self._out.tool(call["toolCallId"], **fields)

    def _fields(self, call: Json) -> Json:
        if "_meta" not in call:
            return self._tools.fields(call, None, None)
        return self._tools.fields(call, self._tool_name(call), self._parent_of(call))

    def _tool_name(self, call: Json) -> str | None:
        """The name that `_meta` gives. An MCP tool's must be mcp__SERVER__TOOL."""
        return text_or_none(meta_of(call).get("toolName"))

    def _parent_of(self, update: Json) -> str | None:
        """If the update comes from a sub-agent, the call that started that sub-agent."""
        return text_or_none(meta_of(update).get("parentToolCallId"))

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        match method:
            case "session/request_permission":
                self._on_permission(request_id, params)
            case "elicitation/create" if params.get("mode", "form") == "form":
                self._out.inquire(
                    forms.from_schema(params),
                    lambda answers: self._respond(request_id, forms.elicited(answers)),
                )
            case "elicitation/create":
                self._respond(request_id, forms.elicited(None))
            case _:
                return False
        return True

    def _on_permission(self, request_id: Any, params: Json) -> None:
        # Option ids vary, so choose by kind. Never "always": the user allowed only this call.
        options = {option.get("kind"): option["optionId"] for option in params["options"][::-1]}
        call = {"toolCallId": f"request-{request_id}", **(params.get("toolCall") or {})}

        def respond(allow: bool | None, **more: object) -> None:
            chosen = (
                None if allow is None else options.get("allow_once" if allow else "reject_once")
            )
            outcome = {"outcome": "selected", "optionId": chosen}
            if chosen is None:
                outcome = {"outcome": "cancelled"}
                if allow:
                    self._out.emit(ev.Notice("The agent offered no way to allow this just once."))
                    self._out.emit(
                        ev.Decision(str(call["toolCallId"]), False, "no once-only option")
                    )
            self._respond(request_id, {"outcome": outcome, **more})

        self._on_tool(call)
        self._request_permission(call, respond)

    def _request_permission(self, call: Json, respond: Callable[..., None]) -> None:
        self._out.ask(call["toolCallId"], respond)
