"""Codex's own app-server protocol, so that no adapter has to be installed."""

import contextlib
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.version import VERSION
from acp_magic.transports.codex_tools import tool_fields, unwrapped
from acp_magic.transports.jsonlines import Json, error_text
from acp_magic.transports.jsonrpc import Calls, JsonRpcTransport, RpcError

_APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")
_THOUGHTS = ("item/reasoning/summaryTextDelta", "item/reasoning/textDelta")


def _unauthorized(error: Json) -> bool:
    info = error.get("codexErrorInfo")
    details = info.values() if isinstance(info, dict) else ()
    return info == "unauthorized" or any(d.get("httpStatusCode") == 401 for d in details)


class CodexTransport(JsonRpcTransport):
    by_protocol = frozenset({"model", "resume"})

    _turn_id: str | None = None
    _cancelling = False
    _total_tokens: object = None

    def _open(self) -> None:
        self._turn_settings: Json = {}
        self._asked: dict[object, int] = {}
        self._streamed: set[str] = set()
        self._run(self._handshake())

    def _handshake(self) -> Calls:
        yield (
            "initialize",
            {
                "clientInfo": {"name": "acp-magic", "version": VERSION},
                "capabilities": {"experimentalApi": True},
            },
        )
        self._notification("initialized", {})
        account = yield "account/read", {}
        if account.get("requiresOpenaiAuth") and not account.get("account"):
            raise self._failure("it has no account.", signed_out=True)
        settings = {
            "cwd": self.launch.cwd,
            "model": self.launch.model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
        }
        if self.resume is None:
            opened = yield "thread/start", settings
        else:
            opened = yield "thread/resume", {**settings, "threadId": self.resume}
        self.conversation_id, self._model = opened["thread"]["id"], opened["model"]
        # In its default read-only sandbox a command that the user allowed could not write.
        # Every command still asks, and a sandbox that the user chose is kept.
        if opened["sandbox"]["type"] == "readOnly":
            config = yield "config/read", {"cwd": self.launch.cwd}
            if not any(map(config["config"].get, ("sandbox_mode", "default_permissions"))):
                self._turn_settings["sandboxPolicy"] = {"type": "workspaceWrite"}
        self._emit(ev.Ready())

    def _prompt(self, text: str) -> None:
        self._turn_id, self._cancelling, self._after_message = None, False, False
        self._streamed.clear()
        self._asked.clear()
        self._emit(ev.ModelUsed(self._model))
        self._run(self._start_turn(text))

    def _start_turn(self, text: str) -> Calls:
        turn = {"threadId": self.conversation_id, "input": [{"type": "text", "text": text}]}
        yield "turn/start", {**turn, **self._turn_settings}

    def _cancel(self) -> None:
        self._cancelling = True
        if self._turn_id is not None:
            self._run(self._interrupt())

    def _interrupt(self) -> Calls:
        with contextlib.suppress(RpcError):  # The turn may have just ended.
            yield "turn/interrupt", {"threadId": self.conversation_id, "turnId": self._turn_id}

    def _end_interrupted(self) -> Calls:
        with contextlib.suppress(RpcError):  # An interrupt leaves the turn's commands running.
            yield "thread/backgroundTerminals/clean", {"threadId": self.conversation_id}
        self._emit(ev.Ended("cancelled"))

    def _turn_failure(self, error: Json) -> AcpError:
        return self._failure(error_text(error), signed_out=_unauthorized(error))

    def _on_notification(self, method: str, params: Json) -> None:
        if method in ("item/started", "item/completed"):
            self._on_item(params, finished=method == "item/completed")
        elif method == "serverRequest/resolved":
            self._withdraw(self._asked.get(params["requestId"]))
        elif params.get("threadId") != self.conversation_id:
            return  # A sub-agent's talk is not the answer.
        elif method == "item/agentMessage/delta":
            self._streamed.add(params["itemId"])
            self._say(params["delta"])
        elif method in _THOUGHTS:
            self._emit(ev.Thought(params["delta"]))
        elif method == "item/reasoning/summaryPartAdded" and params["summaryIndex"]:
            self._emit(ev.Thought("\n\n"))
        elif method == "turn/plan/updated":
            steps = [(s["step"], s["status"].replace("inP", "in_p")) for s in params["plan"]]
            self._emit(ev.Plan([ev.PlanStep(*step) for step in steps]))
        elif method == "thread/tokenUsage/updated":
            self._on_tokens(params)
        elif method == "warning":
            self._emit(ev.Notice(params["message"], shown=False))
        elif method == "error" and params.get("willRetry"):
            self._emit(ev.Notice(error_text(params["error"])))
        elif method == "turn/started":
            self._turn_id = params["turn"]["id"]
            if self._cancelling:
                self._cancel()
        elif method == "turn/completed":
            self._on_completed(params["turn"])

    def _on_tokens(self, params: Json) -> None:
        # The total also holds the turns of a reopened thread, so add up the model calls instead.
        usage = params["tokenUsage"]
        repeated, self._total_tokens = usage["total"] == self._total_tokens, usage["total"]
        if params["turnId"] == self._turn_id and not repeated:
            call = usage["last"]
            self._emit(
                ev.Usage(call["inputTokens"], call["outputTokens"], call["cachedInputTokens"])
            )

    def _on_completed(self, turn: Json) -> None:
        if turn["status"] == "failed":
            self._fail(self._turn_failure(turn.get("error") or {}))
        elif turn["status"] == "interrupted":
            self._run(self._end_interrupted())
        else:
            self._emit(ev.Ended("ok"))

    def _on_item(self, params: Json, *, finished: bool) -> None:
        item = params["item"]
        if fields := tool_fields(item, finished=finished):
            self._after_message = False
            self._tool(item["id"], **fields)
        elif (
            item["type"] in ("agentMessage", "plan") and params["threadId"] == self.conversation_id
        ):
            if not finished and self._after_message:
                self._say("\n\n")
            elif finished and item["id"] not in self._streamed:
                self._say(item["text"])
            self._after_message = finished

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        if method not in _APPROVALS:
            return False

        def respond(allow: bool | None) -> None:
            decision = {True: "accept", False: "decline", None: "cancel"}[allow]
            self._respond(request_id, {"decision": decision})

        command = params.get("command")
        self._tool(params["itemId"], command=command and unwrapped(command))
        self._asked[request_id] = self._ask(params["itemId"], respond)
        return True
