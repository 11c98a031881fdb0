"""The Agent Client Protocol, version 1."""

import re
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.text import suggestion
from acp_magic.core.version import VERSION
from acp_magic.transports.acp_tools import content_text, tool_fields
from acp_magic.transports.figures import Meter, count
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls, JsonRpcTransport, RpcError

_SIGN_IN_CODES = (-32000, 401)
_UNAUTHORIZED = re.compile(r"\b401\b|^Authentication (failed|required)", re.IGNORECASE)
_STATUS_OF_STOP: dict[object, ev.Status] = {
    "max_tokens": "truncated",
    "max_turn_requests": "truncated",
    "refusal": "refused",
    "cancelled": "cancelled",
}
_TOKEN_KEYS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")


def _choices(option: Json) -> dict[str, str]:
    """The values of a config option, which may come in groups, with their names."""
    flat = [item for entry in option["options"] for item in entry.get("options", [entry])]
    return {item["value"]: item.get("name", item["value"]) for item in flat}


class AcpTransport(JsonRpcTransport):
    by_protocol = frozenset({"model", "resume"})

    _session_id: str | None = None
    _model: str | None = None
    _prompted = False
    _cancelling = False
    _mid_passage = False
    _used_tools = False
    _counted_calls = False
    #: A chunk that is an error if the turn ends on it, and answer text if more follows.
    _suspect = ""

    def _open(self) -> None:
        self._token_meters = {key: Meter(from_zero=True) for key in (*_TOKEN_KEYS, "totalTokens")}
        self._cost = Meter(from_zero=self.resume is None)
        self._has_quirks = bool(self.agent.status_pattern or self.agent.error_pattern)
        self._run(self._handshake())

    def _handshake(self) -> Calls:
        hello = yield (
            "initialize",
            {
                "protocolVersion": 1,
                "clientInfo": {"name": "acp-magic", "version": VERSION},
                "clientCapabilities": {"session": {"notices": {}}},
            },
        )
        if hello.get("protocolVersion") != 1:
            raise self._failure(
                f"it speaks ACP version {hello.get('protocolVersion')}; acp-magic speaks 1."
            )
        able = hello.get("agentCapabilities") or {}
        resumes = (able.get("sessionCapabilities") or {}).get("resume") is not None
        place = {"cwd": self.launch.cwd, "mcpServers": []}
        if self.resume is None:
            session = yield "session/new", place
        else:
            method = "session/resume" if resumes else "session/load"
            session = yield method, {**place, "sessionId": self.resume}
        self._session_id = self.resume or session["sessionId"]
        if resumes or able.get("loadSession"):
            self.conversation_id = self._session_id
        yield from self._choose_model(session)
        self._emit(ev.Ready())

    def _choose_model(self, session: Json) -> Calls:
        options = session.get("configOptions") or []
        option = next((o for o in options if o.get("category") == "model"), None)
        legacy = session.get("models") or {}
        if option:
            offered, current = _choices(option), option.get("currentValue")
        else:
            offered = {m["modelId"]: m["name"] for m in legacy.get("availableModels") or []}
            current = legacy.get("currentModelId")
        wanted = self.launch.model
        # Some ids are opaque handles, such as "$runtime|openai|name(openai)".
        readable = current if re.fullmatch(r"[\w./:@-]+", current or "") else offered.get(current)
        self._model = wanted or readable
        if wanted is None or self.agent.model_args:
            return
        value = self._pick(wanted, offered)
        target = {"sessionId": self._session_id}
        if option:
            yield "session/set_config_option", {**target, "configId": option["id"], "value": value}
        else:
            yield "session/set_model", {**target, "modelId": value}

    def _pick(self, wanted: str, offered: dict[str, str]) -> str:
        for value, name in offered.items():
            if wanted.lower() in (value.lower(), name.lower()):
                return value
        if not offered:
            raise BadInput(
                f"{self.agent.name} offers no choice of model. Leave the model out, "
                "or pass the agent's own flag with --arg."
            )
        raise BadInput(
            f"{self.agent.name} has no model {wanted!r}.{suggestion(wanted, offered)}\n"
            f"It offers: {', '.join(list(offered)[:30])}"
        )

    def _prompt(self, text: str) -> None:
        self._prompted = True
        self._cancelling = self._mid_passage = self._used_tools = self._counted_calls = False
        self._suspect = ""
        if self._model:
            self._emit(ev.ModelUsed(self._model))
        self._run(self._turn(text))

    def _turn(self, text: str) -> Calls:
        prompt = [{"type": "text", "text": text}]
        result = yield "session/prompt", {"sessionId": self._session_id, "prompt": prompt}
        usage = None if self._counted_calls else self._report_tokens(result.get("usage"))
        # With no tool call there was one model call; if it wrote tokens, it did not fail.
        if usage and usage.output_tokens and not self._used_tools:
            self._clear_suspect()
        if self._suspect and not self._cancelling:
            reason = re.sub(self.agent.error_pattern or "", "", self._suspect, count=1)
            self._fail(self._rpc_failure(RpcError(reason)))
        else:
            self._emit(ev.Ended(_STATUS_OF_STOP.get(result.get("stopReason"), "ok")))

    def _cancel(self) -> None:
        self._cancelling = True
        self._notification("session/cancel", {"sessionId": self._session_id})

    def _rpc_failure(self, error: RpcError) -> AcpError:
        signed_out = error.code in _SIGN_IN_CODES or bool(_UNAUTHORIZED.search(str(error)))
        return self._failure(str(error), signed_out=signed_out)

    def _report_tokens(self, reported: object) -> ev.Usage | None:
        if not isinstance(reported, dict):
            return None
        if self.agent.cumulative_tokens:
            reported = {k: m.increase(reported.get(k)) for k, m in self._token_meters.items()}
        given, written, cached, stored = (count(reported.get(key)) for key in _TOKEN_KEYS)
        cache = (cached or 0) + (stored or 0)
        # Only the total tells whether this agent counts cached input in `inputTokens`.
        if (
            given is not None
            and count(reported.get("totalTokens")) == given + (written or 0) + cache
        ):
            given += cache
        self._emit(usage := ev.Usage(given, written, cached))
        return usage

    def _clear_suspect(self) -> None:
        self._say(self._suspect)
        self._suspect = ""

    def _sift(self, text: str) -> None:
        """Keep the program's own remarks out of the answer."""
        status, error = self.agent.status_pattern, self.agent.error_pattern
        if status and (self._cancelling or not self._mid_passage) and re.match(status, text):
            self._emit(ev.Notice(text, shown=text.startswith("Warning")))
        elif text:
            self._clear_suspect()
            self._mid_passage = True
            if error and re.match(error, text):
                self._suspect = text
            else:
                self._say(text)

    def _on_notification(self, method: str, params: Json) -> None:
        if method != "session/update":
            return
        update = params["update"]
        kind = update["sessionUpdate"]
        if kind == "usage_update":
            self._on_cost(update.get("cost") or {})
        # Before the first prompt, an agent that loads a conversation replays its old answers.
        elif not self._prompted or params.get("sessionId", self._session_id) != self._session_id:
            return
        elif kind == "agent_message_chunk":
            (self._sift if self._has_quirks else self._say)(content_text(update["content"]))
            if "_meta" in update and self._report_tokens(update["_meta"].get("usage")):
                self._counted_calls = True
        elif kind == "agent_thought_chunk":
            self._emit(ev.Thought(content_text(update["content"])))
        elif kind in ("tool_call", "tool_call_update"):
            self._on_tool(update)
        elif kind == "plan":
            steps = [
                ev.PlanStep(str(e["content"]), str(e.get("status"))) for e in update["entries"]
            ]
            self._emit(ev.Plan(steps))
        elif kind == "notice":
            text = ": ".join(filter(None, (update["title"], update.get("description"))))
            self._emit(ev.Notice(text, shown=update.get("severity") != "info"))

    def _on_cost(self, cost: Json) -> None:
        if cost.get("currency") == "USD":
            spent = self._cost.increase(cost.get("amount"))
            if self._prompted:
                self._emit(ev.Usage(cost_usd=spent))

    def _on_tool(self, call: Json) -> None:
        self._clear_suspect()
        self._mid_passage, self._used_tools = False, True
        fields = tool_fields(call)
        if self.agent.command_in_title and fields["kind"] == "execute":
            fields["command"] = fields["command"] or fields["title"]
        self._tool(call["toolCallId"], **fields)

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        if method != "session/request_permission":
            return False
        # Ids are the agent's own, so choose by kind. "Always" would outlast the user's consent.
        options = {option.get("kind"): option["optionId"] for option in params["options"][::-1]}
        call = {"toolCallId": f"request-{request_id}", **(params.get("toolCall") or {})}

        def respond(allow: bool | None) -> None:
            chosen = (
                None if allow is None else options.get("allow_once" if allow else "reject_once")
            )
            if chosen is not None:
                outcome = {"outcome": "selected", "optionId": chosen}
            else:
                outcome = {"outcome": "cancelled"}
                if allow:
                    self._emit(ev.Notice("The agent offered no way to allow this just once."))
                    self._emit(ev.Decision(str(call["toolCallId"]), False, "no once-only option"))
            self._respond(request_id, {"outcome": outcome})

        self._on_tool(call)
        self._ask(call["toolCallId"], respond)
        return True
