"""A Codex turn as events.

A sub-agent has a thread and turns of its own, and may work on after its parent has answered.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.forms import Field, Form
from acp_magic.processes.launcher import Launcher
from acp_magic.transports import notices
from acp_magic.transports.codex.requests import CodexRequests
from acp_magic.transports.codex.session import COMMANDS, CodexSession
from acp_magic.transports.codex.tools import tool_fields
from acp_magic.transports.jsonlines import Json, error_text
from acp_magic.transports.jsonrpc import Calls, JsonRpcTransport, RpcError
from acp_magic.transports.outputs import GrowingOutputs
from acp_magic.transports.usage import number, usage
lazy from acp_magic.transports.codex.shapes import FRAMES, RESULTS

_THOUGHTS = ("item/reasoning/summaryTextDelta", "item/reasoning/textDelta")
_REFUSALS = ("cyberPolicy", "bioPolicy", "misalignmentPolicyViolation")
_WINDOWS = {300: "five-hour", 10_080: "weekly"}
_STATUS_OF_TURN = {"completed": "completed", "interrupted": "cancelled"}


def _unauthorized(error: object) -> bool:
    info = error.get("codexErrorInfo") if isinstance(error, dict) else None
    details = [d for d in info.values() if isinstance(d, dict)] if isinstance(info, dict) else []
    return info == "unauthorized" or any(d.get("httpStatusCode") == 401 for d in details)


@dataclass
class _Thread:
    turn_id: str | None = None
    working: bool = False
    total_tokens: object = None
    #: It has been announced as a sub-agent, whose row goes by the thread's id.
    title: str | None = None


class CodexTransport(JsonRpcTransport):
    by_protocol = frozenset(
        {"model", "effort", "mode", "add-dir", "mcp-config", "resume", "continue"}
    )
    takes_images = True

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.commands = {name: about for name, (_, _, about) in COMMANDS.items()}
        self._session = CodexSession(self.launch, launcher.resume)
        self._requests = CodexRequests(self._out, self._respond)
        self._threads: dict[str | None, _Thread] = {}
        #: What still comes for these is no part of a later turn.
        self._past_turns: set[str] = set()
        self._reset_turn()

    def _reset_turn(self) -> None:
        self._cancelling = False
        #: How the turn ends once no sub-agent is working and no question is open.
        self._ending: ev.Ended | None = None
        #: Where in the answer the message that is being streamed began.
        self._draft_at: int | None = None
        #: The latest whole message, and the one that a retried model call may repeat.
        self._last_message = self._retried_message = ""
        self._outputs, self._questions = GrowingOutputs(), 0
        self._streamed: set[str] = set()
        self._requests.mcp_calls.clear()

    def _shapes(self) -> list[Any]:
        return [FRAMES]

    def _result_shapes(self) -> list[Any]:
        return [RESULTS]

    def _open(self) -> None:
        self._run(self._get_ready(self._session.handshake(self._notification)))

    def _reopen(self) -> bool:
        self._threads.clear()
        self._run(self._get_ready(self._session.renew()))
        return True

    def _get_ready(self, opening: Calls) -> Calls:
        yield from opening
        self.conversation_id, self.models = self._session.thread_id, self._session.models
        self._out.emit(ev.Ready())

    def _ping(self) -> None:
        self._call("thread/loaded/list", {})

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        return self._requests.receive(request_id, method, params)

    def _thread(self, thread_id: str | None) -> _Thread:
        if thread_id not in self._threads:
            self._out.limits.count_update(len(thread_id or ""))
            self._threads[thread_id] = _Thread()
        return self._threads[thread_id]

    def _prompt(self, text: str) -> None:
        self._past_turns.update(t.turn_id for t in self._threads.values() if t.turn_id)
        self._thread(self.conversation_id).turn_id = None
        self._reset_turn()
        self._out.emit(ev.ModelUsed(self._session.model))
        self._run(self._start_turn(text))

    def _start_turn(self, text: str) -> Calls:
        images = (
            {"type": "image", "url": f"data:{mime};base64,{data}"} for mime, data in self._images
        )
        turn = {"input": [{"type": "text", "text": text}, *images], **self._session.turn_settings}
        method, params, _ = COMMANDS.get(text.strip(), ("turn/start", turn, ""))
        yield method, {"threadId": self.conversation_id, **params}

    def _cancel(self) -> None:
        self._cancelling = True
        for thread_id, thread in self._threads.items():
            if thread.working and thread.turn_id:
                self._call("turn/interrupt", {"threadId": thread_id, "turnId": thread.turn_id})

    def _on_notification(self, method: str, params: Json) -> None:
        if method.startswith(("item/", "turn/")) and (
            not self._out.prompted or params.get("turnId") in self._past_turns
        ):
            return
        match method:
            case "item/agentMessage/delta" if params.get("threadId") == self.conversation_id:
                self._on_delta(params["itemId"], params["delta"])
            case "item/started" | "item/completed":
                self._on_item(params["threadId"], params["item"], method == "item/completed")
            case "item/commandExecution/outputDelta":
                if output := self._outputs.add(params["itemId"], params["delta"]):
                    self._out.tool(params["itemId"], output=output)
            case "serverRequest/resolved":
                self._out.withdraw(params["requestId"])
            case "thread/tokenUsage/updated":
                self._on_tokens(params)
            case "turn/started":
                self._on_started(params["threadId"], params["turn"]["id"])
            case "turn/completed":
                self._on_completed(params["threadId"], params["turn"])
            case "hook/completed" if params["run"]["status"] == "blocked":
                self._on_blocked(params["run"])
            case "mcpServer/startupStatus/updated" if params["status"] in ("ready", "failed"):
                failed = params["status"] == "failed"
                self._out.server_started(params["name"], failed=failed, cause=params.get("error"))
            case "account/rateLimits/updated":
                self._on_rate_limits(params["rateLimits"])
            # A sub-agent's talk is not the answer.
            case _ if params.get("threadId") == self.conversation_id:
                self._on_own_notification(method, params)

    def _on_own_notification(self, method: str, params: Json) -> None:
        match method:
            case _ if method in _THOUGHTS:
                self._out.think(params["delta"])
            case "item/reasoning/summaryPartAdded" if params["summaryIndex"]:
                self._out.think("\n\n")
            case "turn/plan/updated":
                steps = [(s["step"], s["status"].replace("inP", "in_p")) for s in params["plan"]]
                self._out.emit(ev.Plan([ev.PlanStep(*step) for step in steps]))
            case "model/rerouted":
                self._out.emit(ev.ModelUsed(params["toModel"]))
                self._out.notice(notices.rerouted(params["toModel"]))
            case "warning":
                self._out.emit(ev.Notice(params["message"], shown=False))
            case "error" if params.get("willRetry"):
                if self._draft_at is None:
                    self._retried_message = self._last_message
                else:
                    self._out.take_back(self._draft_at)
                self._draft_at = None
                self._out.emit(ev.Notice(notices.retrying(error_text(params["error"]))))

    def _on_delta(self, item_id: str, text: str) -> None:
        self._out.say(text)
        if item_id not in self._streamed:
            self._out.limits.count_update(len(item_id))
            self._streamed.add(item_id)

    def _on_rate_limits(self, limits: Json) -> None:
        for window in filter(None, (limits.get("primary"), limits.get("secondary"))):
            used = number(window["usedPercent"]) or 0
            if used >= notices.QUOTA_WARNING_PERCENT:
                name = _WINDOWS.get(window.get("windowDurationMins"), "current")
                self._out.notice(notices.quota(used, name), about=name)

    def _on_blocked(self, run: Json) -> None:
        """A call that a hook stopped never becomes an item."""
        reason, _, subject = run["entries"][0]["text"].partition("\n")
        tool_id = f"{run['id']}-{next(self._call_ids)}"
        self._out.tool(tool_id, title=subject or reason)
        self._out.emit(ev.Decision(tool_id, False, reason.removeprefix("Denied by ")))

    def _on_tokens(self, params: Json) -> None:
        # The total also holds the turns of a reopened thread, so add up the model calls instead.
        thread, tokens = self._thread(params["threadId"]), params["tokenUsage"]
        repeated, thread.total_tokens = tokens["total"] == thread.total_tokens, tokens["total"]
        if params["turnId"] == thread.turn_id and not repeated:
            call = tokens["last"]
            self._out.emit(
                usage(call["inputTokens"], call["outputTokens"], call["cachedInputTokens"])
            )

    def _on_started(self, thread_id: str, turn_id: str) -> None:
        thread = self._thread(thread_id)
        thread.turn_id, thread.working = turn_id, True
        if thread.title:
            self._out.tool(thread_id, kind="think", title=thread.title, status="in_progress")
        if self._cancelling:
            self._cancel()

    def _on_completed(self, thread_id: str, turn: Json) -> None:
        thread = self._thread(thread_id)
        thread.working = False
        if thread_id == self.conversation_id:
            self._ending = self._ending_of(turn)
        elif thread.title:
            problem = error_text(turn.get("error") or "") or None
            status = _STATUS_OF_TURN.get(turn.get("status", ""), "failed")
            self._out.tool(thread_id, status=status, output=problem)
        self._end_if_due()

    def _ending_of(self, turn: Json) -> ev.Ended:
        match turn:
            case {"error": {"codexErrorInfo": str(info)} as error} if info in _REFUSALS:
                self._out.notice(error_text(error))
                return ev.Ended("refused")
            case {"status": "failed"}:
                error = turn.get("error") or {}
                failure = self.agent.failure(error_text(error), signed_out=_unauthorized(error))
                return ev.Ended("failed", failure)
        return ev.Ended("cancelled" if turn.get("status") == "interrupted" else "ok")

    def _end_if_due(self) -> None:
        if self._ending is None:
            return
        if any(thread.working and thread.title for thread in self._threads.values()):
            if self._ending.status != "ok" and not self._cancelling:
                self._cancel()
        elif not (self._questions and self._ending.status == "ok"):
            self._run(self._end(self._ending))

    def _end(self, ending: ev.Ended) -> Calls:
        self._ending = None
        for tool_id, output in self._outputs.all_unreported().items():
            self._out.tool(tool_id, output=output)
        # An interrupt leaves the turn's commands running.
        for thread_id in list(self._threads) if self._cancelling else ():
            with contextlib.suppress(RpcError):
                yield "thread/backgroundTerminals/clean", {"threadId": thread_id}
        self._out.emit(ending)

    def _on_item(self, thread_id: str, item: Json, finished: bool) -> None:
        own = thread_id == self.conversation_id
        parent = thread_id if not own and self._thread(thread_id).title else None
        if fields := tool_fields(item, finished=finished):
            if finished:
                rest = self._outputs.unreported(item["id"])
                fields["output"] = fields.get("output") or rest
            self._out.tool(item["id"], parent=parent, **fields)
        match item["type"]:
            case "mcpToolCall" if not finished:
                call = {key: item.get(key) for key in ("id", "tool", "arguments")}
                self._requests.mcp_calls.setdefault(item["server"], []).append(call)
            case "subAgentActivity" if item["kind"] == "started":
                name = item["agentPath"].rpartition("/")[2]
                self._on_sub_agent(item["agentThreadId"], name, parent)
            case "collabAgentToolCall" if item["tool"] == "spawnAgent":
                for started in item["receiverThreadIds"]:
                    self._on_sub_agent(started, item.get("prompt") or "", parent)
            case "agentMessage" if own and item.get("questions"):
                if finished:
                    self._on_questions(item["questions"])
            case "agentMessage" | "plan" if own:
                self._on_message(item, finished)
            case "agentMessage" if parent and finished:
                self._out.tool(parent, output=item["text"])
            case "contextCompaction" if own and finished:
                self._out.notice(notices.COMPACTED)

    def _on_sub_agent(self, thread_id: str, task: str, parent: str | None) -> None:
        thread = self._thread(thread_id)
        thread.title = f"Sub-agent: {task}"
        # Its own turn may not have begun yet.
        thread.working |= thread.turn_id is None
        status = "in_progress" if thread.working else "completed"
        self._out.tool(thread_id, kind="think", title=thread.title, status=status, parent=parent)

    def _on_message(self, item: Json, finished: bool) -> None:
        if not finished or (self._draft_at is None and item["id"] not in self._streamed):
            self._draft_at = self._out.mark()
            self._out.new_paragraph()
        if not finished:
            return
        if item["id"] not in self._streamed:
            self._out.say(item["text"])
        if self._draft_at is not None and item["text"] == self._retried_message:
            self._out.take_back(self._draft_at)
        self._draft_at, self._last_message, self._retried_message = None, item["text"], ""

    def _on_questions(self, questions: list[Json]) -> None:
        """Codex keeps working while it waits, so the answer joins its turn or begins another."""

        def respond(given: Json | None) -> None:
            if given:
                self._run(self._pass_on("\n".join(f"{q}\n{a}" for q, a in given.items())))
            else:
                self._questions -= 1
                self._end_if_due()

        fields = (
            Field(
                q["title"],
                q["title"],
                choices={option: option for option in q.get("options") or ()},
                open_ended=True,
            )
            for q in questions
        )
        self._out.inquire(Form("", tuple(fields)), respond)
        self._questions += 1

    def _pass_on(self, answer: str) -> Calls:
        own = self._thread(self.conversation_id)
        message = {"threadId": self.conversation_id, "input": [{"type": "text", "text": answer}]}
        try:
            yield "turn/steer", {**message, "expectedTurnId": own.turn_id}
        except RpcError:
            yield "turn/start", {**message, **self._session.turn_settings}
            self._ending = None
        self._questions -= 1
        self._end_if_due()
