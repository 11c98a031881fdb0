"""Codex's own app-server protocol, so that no adapter has to be installed."""

import contextlib
from collections.abc import Mapping
from typing import Any

from acp_magic.agents.launch import LATEST
from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.version import VERSION
from acp_magic.transports import forms
from acp_magic.transports.codex_tools import tool_fields, unwrapped
from acp_magic.transports.figures import usage
from acp_magic.transports.jsonlines import Json, error_text
from acp_magic.transports.jsonrpc import Calls, JsonRpcTransport, RpcError

_APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")
# Its terminal interface has slash commands; its server has a method for each.
_COMMANDS: dict[str, tuple[str, Json, str]] = {
    "/compact": ("thread/compact/start", {}, "Summarise the conversation, to free up context"),
    "/review": ("review/start", {"target": {"type": "uncommittedChanges"}}, "Review the changes"),
}
_THOUGHTS = ("item/reasoning/summaryTextDelta", "item/reasoning/textDelta")


def _mcp_server(name: str, server: Mapping[str, Any]) -> Json:
    if server["type"] == "sse":
        raise BadInput(f"Codex cannot reach MCP servers over sse, as {name} needs.")
    renamed = {"headers": "http_headers"}
    return {renamed.get(key, key): value for key, value in server.items() if key != "type"}


def _unauthorized(error: object) -> bool:
    info = error.get("codexErrorInfo") if isinstance(error, dict) else None
    details = [d for d in info.values() if isinstance(d, dict)] if isinstance(info, dict) else []
    return info == "unauthorized" or any(d.get("httpStatusCode") == 401 for d in details)


class CodexTransport(JsonRpcTransport):
    by_protocol = frozenset(
        {"model", "effort", "mode", "add-dir", "mcp-config", "resume", "continue"}
    )

    takes_images = True

    _turn_id: str | None = None
    #: What still comes for the turn before is no part of this one.
    _past_turn_id = ""
    _cancelling = False
    _total_tokens: object = None

    def _open(self) -> None:
        self._mcp_calls: dict[str, list[Json]] = {}
        self._asked: dict[object, int] = {}
        self._streamed: set[str] = set()
        self._run(self._handshake())

    def _reopen(self) -> bool:
        self._total_tokens = None
        self._run(self._next_conversation())
        return True

    def _next_conversation(self) -> Calls:
        with contextlib.suppress(RpcError):
            yield "thread/unsubscribe", {"threadId": self.conversation_id}
        yield from self._open_conversation()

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
        with contextlib.suppress(RpcError):
            self.models = [model["id"] for model in (yield "model/list", {})["data"]]
        self.commands = {name: about for name, (_, _, about) in _COMMANDS.items()}
        yield from self._open_conversation()

    def _open_conversation(self) -> Calls:
        launch, thread_id = self.launch, self.resume
        if launch.mode not in (None, "plan"):
            raise launch.unknown("mode", launch.mode, ["plan"])
        settings = {
            "cwd": launch.cwd,
            "model": launch.model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "config": {
                f"mcp_servers.{n}": _mcp_server(n, s) for n, s in launch.mcp_servers.items()
            },
        }
        if thread_id == LATEST:
            wanted = {"cwd": launch.cwd, "limit": 1, "sortKey": "updated_at"}
            if not (stored := (yield "thread/list", wanted)["data"]):
                raise self._nothing_to_continue()
            thread_id = stored[0]["id"]
        if thread_id is None:
            opened = yield "thread/start", settings
        else:
            opened = yield "thread/resume", {**settings, "threadId": thread_id}
        self.conversation_id, self._model = opened["thread"]["id"], opened["model"]
        config = (yield "config/read", {"cwd": launch.cwd})["config"]
        self._turn_settings = {"sandboxPolicy": self._sandbox(opened["sandbox"], config)}
        # A reopened thread remembers these, so they are always stated.
        effort = launch.effort or opened.get("reasoningEffort")
        self._turn_settings["collaborationMode"] = {
            "mode": launch.mode or "default",
            "settings": {"model": self._model, "reasoning_effort": effort},
        }
        self._emit(ev.Ready())

    def _sandbox(self, current: Json, config: Json) -> Json:
        if self.launch.mode == "plan":
            return {"type": "readOnly"}
        # In its default read-only sandbox a command that the user allowed could not write.
        # Every command still asks, and a sandbox that the user chose is kept.
        chosen = config.get("sandbox_mode") or config.get("default_permissions")
        if current["type"] == "readOnly" and not chosen:
            current = {"type": "workspaceWrite"}
        if current["type"] == "workspaceWrite":
            roots = dict.fromkeys([*current.get("writableRoots", ()), *self.launch.add_dirs])
            return {**current, "writableRoots": list(roots)}
        return current

    def _prompt(self, text: str) -> None:
        self._past_turn_id = self._turn_id or self._past_turn_id
        self._turn_id, self._cancelling, self._after_message = None, False, False
        self._streamed.clear()
        self._mcp_calls.clear()
        self._asked.clear()
        self._emit(ev.ModelUsed(self._model))
        self._run(self._start_turn(text))

    def _start_turn(self, text: str) -> Calls:
        images = (
            {"type": "image", "url": f"data:{mime};base64,{data}"} for mime, data in self.images
        )
        turn = {"input": [{"type": "text", "text": text}, *images], **self._turn_settings}
        method, params, _ = _COMMANDS.get(text.strip(), ("turn/start", turn, ""))
        yield method, {"threadId": self.conversation_id, **params}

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

    def _turn_failure(self, error: object) -> AcpError:
        return self._failure(error_text(error), signed_out=_unauthorized(error))

    def _on_notification(self, method: str, params: Json) -> None:
        if method.startswith(("item/", "turn/")) and (
            not self._prompted or params.get("turnId") == self._past_turn_id
        ):
            return
        if method in ("item/started", "item/completed"):
            self._on_item(params, finished=method == "item/completed")
        elif method == "serverRequest/resolved":
            self._withdraw(self._asked.get(params["requestId"]))
        elif params.get("threadId") != self.conversation_id:
            return  # A sub-agent's talk is not the answer.
        elif method == "item/agentMessage/delta":
            self._say(params["delta"])
            if params["itemId"] not in self._streamed:
                self._allowance.count_update(len(params["itemId"]))
                self._streamed.add(params["itemId"])
        elif method in _THOUGHTS:
            self._think(params["delta"])
        elif method == "item/reasoning/summaryPartAdded" and params["summaryIndex"]:
            self._think("\n\n")
        elif method == "turn/plan/updated":
            steps = [(s["step"], s["status"].replace("inP", "in_p")) for s in params["plan"]]
            self._emit(ev.Plan([ev.PlanStep(*step) for step in steps]))
        elif method == "thread/tokenUsage/updated":
            self._on_tokens(params)
        elif method == "hook/completed" and params["run"]["status"] == "blocked":
            self._on_blocked(params["run"])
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

    def _on_blocked(self, run: Json) -> None:
        """A call that a hook stopped never becomes an item."""
        reason, _, subject = run["entries"][0]["text"].partition("\n")
        tool_id = f"{run['id']}-{next(self._request_ids)}"
        self._tool(tool_id, title=subject or reason)
        self._emit(ev.Decision(tool_id, False, reason.removeprefix("Denied by ")))

    def _on_tokens(self, params: Json) -> None:
        # The total also holds the turns of a reopened thread, so add up the model calls instead.
        tokens = params["tokenUsage"]
        repeated, self._total_tokens = tokens["total"] == self._total_tokens, tokens["total"]
        if params["turnId"] == self._turn_id and not repeated:
            call = tokens["last"]
            self._emit(usage(call["inputTokens"], call["outputTokens"], call["cachedInputTokens"]))

    def _on_completed(self, turn: Json) -> None:
        if turn.get("status") == "failed":
            self._fail(self._turn_failure(turn.get("error") or {}))
        elif turn.get("status") == "interrupted":
            self._run(self._end_interrupted())
        else:
            self._emit(ev.Ended("ok"))

    def _on_item(self, params: Json, *, finished: bool) -> None:
        item = params["item"]
        if fields := tool_fields(item, finished=finished):
            self._after_message = False
            self._tool(item["id"], **fields)
            if item["type"] == "mcpToolCall" and not finished:
                call = {key: item.get(key) for key in ("id", "tool", "arguments")}
                self._mcp_calls.setdefault(item["server"], []).append(call)
        elif (
            item["type"] in ("agentMessage", "plan") and params["threadId"] == self.conversation_id
        ):
            if not finished and self._after_message:
                self._say("\n\n")
            elif finished and item["id"] not in self._streamed:
                self._say(item["text"])
            self._after_message = finished

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        def decide(allow: bool | None) -> None:
            decision = {True: "accept", False: "decline", None: "cancel"}[allow]
            self._respond(request_id, {"decision": decision})

        def answer(given: Json | None) -> None:
            lists = {name: {"answers": forms.as_list(said)} for name, said in (given or {}).items()}
            self._respond(request_id, {"answers": lists})

        hash(request_id)  # Refused now, before anything waits under it.
        if method in _APPROVALS:
            command = params.get("command")
            self._tool(params["itemId"], command=command and unwrapped(command))
            self._asked[request_id] = self._ask(params["itemId"], decide)
        elif method == "item/tool/requestUserInput":
            self._asked[request_id] = self._inquire(
                forms.from_questions(params["questions"]), answer
            )
        elif method == "mcpServer/elicitation/request":
            self._on_elicitation(request_id, params)
        else:
            return False
        return True

    def _on_elicitation(self, request_id: Any, params: Json) -> None:
        def answer(given: Json | None) -> None:
            self._respond(request_id, forms.elicited(given))

        meta = params.get("_meta") or {}
        if meta.get("codex_approval_kind") == "mcp_tool_call":
            # Consent to an MCP call comes as a form, which names the call only in its message.
            calls = self._mcp_calls[params["serverName"]]
            call = next(
                call
                for call in reversed(calls)
                if f'"{call["tool"]}"' in params["message"]
                and call["arguments"] == meta.get("tool_params", call["arguments"])
            )
            self._asked[request_id] = self._ask(call["id"], lambda yes: answer({} if yes else None))
        elif params["mode"] == "form":
            self._asked[request_id] = self._inquire(forms.from_schema(params), answer)
        else:
            answer(None)
