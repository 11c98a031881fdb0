"""A Claude Code turn as events.

A prompt is not one `result`. Sub-agents run on after the first, and each brings another. When a
background command ends, Claude Code begins a turn of its own, behind which a prompt must wait.
"""

import itertools
from typing import Any
from uuid import uuid4

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput
from acp_magic.processes.launcher import Launcher
from acp_magic.transports import notices
from acp_magic.transports.claude.requests import ClaudeRequests
from acp_magic.transports.claude.tools import PLAN_TOOLS, TaskList, result_text
from acp_magic.transports.claude.usage import usage_in
from acp_magic.transports.jsonlines import Json, JsonLinesTransport, error_text
from acp_magic.transports.sizes import size_of_json
from acp_magic.transports.usage import RunningTotal, number
lazy from acp_magic.transports.claude.shapes import FRAMES

_STATUS_OF_TASK = {"completed": "completed", "stopped": "cancelled"}


class ClaudeTransport(JsonLinesTransport):
    takes_images = True

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self._requests = ClaudeRequests(self.launch, self._out, self._send, self._on_plan)
        self._chosen_mode = self._requests.mode
        self._cost = RunningTotal(from_zero=launcher.resume is None)
        self._control_ids = itertools.count()
        self._tasks = TaskList()
        self._background: dict[str, Json] = {}
        self._prompt_id = self._message_id = ""
        self._clearing = False
        #: This version reports when it takes up a prompt.
        self._reports_starts = False
        #: What it says now answers our prompt.
        self._answering = False
        self._idle = True
        self._reset_turn()

    def _reset_turn(self) -> None:
        self._signed_out = self._refused = self._cancelling = False
        #: It has started a sub-agent in the background, so the turn ends only when it is idle.
        self._delegated = False
        #: How the turn ends if no more comes.
        self._ending: ev.Ended | None = None
        #: The length of the answer that is final. Streamed text beyond it is void on a retry.
        self._confirmed = 0
        self._plan_calls: dict[str, Json] = {}
        self._streamed: set[str] = set()
        #: By the uuid of a message: where in the answer it began.
        self._began_at: dict[str, int] = {}
        self._requests.started_by.clear()

    def _shapes(self) -> list[Any]:
        return [FRAMES]

    def _reject(self, frame: Json) -> None:
        self._requests.reject(frame)

    def _open(self) -> None:
        # The hook shows us the calls that Claude Code would not ask about, for deny rules to see.
        self._control("initialize", hooks={"PreToolUse": [{"hookCallbackIds": ["screen"]}]})

    def _control(self, subtype: str, **details: object) -> None:
        request_id = f"{subtype}-{next(self._control_ids)}"
        request = {"subtype": subtype, **details}
        self._send({"type": "control_request", "request_id": request_id, "request": request})

    def _ping(self) -> None:
        self._control("get_binary_version")

    def _on_initialized(self, response: Json) -> None:
        if response["subtype"] == "error":
            raise self.agent.failure(str(response.get("error")))
        about = response.get("response") or {}
        if about.get("hooks_applied") is False:
            raise BadInput(f"{self.agent.name} did not load the hook that holds it to the rules.")
        models, account = about.get("models") or [], about.get("account") or {}
        self.models = [model["value"] for model in models]
        offered = about.get("commands") or []
        self.commands = {f"/{c['name']}": str(c.get("description", "")) for c in offered}
        levels = dict.fromkeys(
            e for model in models for e in model.get("supportedEffortLevels", ())
        )
        if self.launch.effort and levels and self.launch.effort not in levels:
            raise self.launch.unknown("effort", self.launch.effort, levels)
        sources = account.get("tokenSource"), account.get("apiKeySource") or "none"
        if sources == ("none", "none") and account.get("apiProvider") == "firstParty":
            self.login_problem = self.agent.failure("it has no account.", signed_out=True)
        self._out.emit(ev.Ready())

    def _on_init(self, frame: Json) -> None:
        self.conversation_id = str(frame["session_id"])
        self._out.emit(ev.ModelUsed(frame["model"]))
        for server in frame.get("mcp_servers") or ():
            if server["status"] == "failed":
                self._out.notice(notices.server_failed(server["name"]))

    def _on_rate_limit(self, limit: Json) -> None:
        if limit["status"] != "allowed":
            share = 1 if limit["status"] == "rejected" else number(limit.get("utilization"))
            window = (limit.get("rateLimitType") or "current").replace("_", "-")
            self._out.notice(notices.quota(share and share * 100, window), about=window)

    def _on_plan(self, plan: str) -> None:
        self._out.say_plan(plan)
        self._confirmed = self._out.mark()

    def _reopen(self) -> bool:
        if "/clear" not in self.commands or self._background:
            return False
        self._clearing, self._tasks, self._images = True, TaskList(), ()
        self._prompt("/clear")
        return True

    def _prompt(self, text: str) -> None:
        self._reset_turn()
        self._prompt_id, self._answering = str(uuid4()), not self._reports_starts
        if self._chosen_mode and self._requests.mode != self._chosen_mode:
            self._control("set_permission_mode", mode=self._chosen_mode)
        sources = (
            {"type": "base64", "media_type": mime, "data": data} for mime, data in self._images
        )
        content = [
            *({"type": "image", "source": s} for s in sources),
            {"type": "text", "text": text},
        ]
        message = {"role": "user", "content": content if self._images else text}
        self._send({"type": "user", "uuid": self._prompt_id, "message": message})

    def _cancel(self) -> None:
        self._cancelling = True
        self._control("interrupt", cancel_queued=True)

    def _on_frame(self, frame: Json) -> bool:
        # A sub-agent's tool calls matter to the user; its talk is not the answer.
        parent = frame.get("parent_tool_use_id")
        match frame.get("type"):
            case None:
                return False
            case "result" if self._clearing:
                self._clearing = self._answering = False
                self._cost.increase(frame.get("total_cost_usd"))
                if frame.get("is_error"):
                    raise self.agent.failure("it could not begin a new conversation.")
                self._out.emit(ev.Ready())
            case "control_request":
                self._requests.receive(frame["request_id"], frame["request"])
            case _ if self._clearing:
                pass
            case "stream_event" | "assistant" | "user" if not self._out.prompted:
                pass
            case "result" if not (self._out.prompted or frame.get("is_error")):
                pass
            case "stream_event" if parent is None and self._answering:
                self._on_stream(frame["event"])
            case "assistant":
                self._on_assistant(frame, parent)
            case "user":
                self._on_user(frame, parent)
            case "system":
                self._on_system(frame)
            case "result":
                self._on_result(frame)
            case "command_lifecycle" if frame["command_uuid"] == self._prompt_id:
                self._on_lifecycle(frame["state"])
            case "rate_limit_event":
                self._on_rate_limit(frame["rate_limit_info"])
            case "control_cancel_request":
                self._out.withdraw(frame["request_id"])
            case "control_response" if frame["response"]["request_id"].startswith("initialize"):
                self._on_initialized(frame["response"])
        return True

    def _on_lifecycle(self, state: str) -> None:
        self._reports_starts = True
        if state in ("queued", "started"):
            self._answering = state == "started"
        elif state == "cancelled" and self._cancelling and not self._answering:
            self._end(ev.Ended("cancelled"))

    def _on_stream(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._begin_message(event["message"]["id"])
        elif event["type"] == "content_block_delta":
            if self._message_id not in self._streamed:
                self._out.limits.count_update(size_of_json(self._message_id))
                self._streamed.add(self._message_id)
            delta = event["delta"]
            if delta["type"] == "text_delta":
                self._out.say(delta["text"])
            elif delta["type"] == "thinking_delta":
                self._out.think(delta["thinking"])

    def _begin_message(self, message_id: str) -> None:
        """No paragraph break, as after a length limit a message goes on in mid-word."""
        hash(message_id)  # A malformed id must raise now, and not at each later chunk.
        self._message_id = message_id
        self._out.take_back(self._confirmed)
        if self._ending:
            self._ending = None
            self._out.new_paragraph()
            self._confirmed = self._out.mark()

    def _void(self, uuids: list[str]) -> None:
        """Whole messages are taken back when another model takes over from one that refused."""
        starts = [self._began_at.pop(uuid, self._confirmed) for uuid in uuids]
        self._confirmed = min([self._confirmed, *starts])
        self._out.take_back(self._confirmed)

    def _on_assistant(self, frame: Json, parent: str | None) -> None:
        if frame.get("error"):  # An error sent as answer text. The result repeats it.
            self._signed_out = frame["error"] == "authentication_failed"
            return
        message = frame["message"]
        text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
        if parent is None and self._answering:
            self._confirm(frame, text)
        elif parent is None and text.strip():
            self._out.emit(ev.Notice(notices.unasked(self.agent.name, text)))
        for block in message["content"]:
            if block["type"] == "tool_use" and block["name"] in PLAN_TOOLS:
                self._out.limits.count_update(size_of_json(block))
                self._plan_calls[block["id"]] = block
            elif block["type"] == "tool_use":
                self._requests.announce(block["id"], block["name"], block["input"], parent)

    def _confirm(self, frame: Json, text: str) -> None:
        """Each block of a message comes again whole, or only so if it was not streamed."""
        message_id = frame["message"].get("id")
        if message_id not in self._streamed:
            if superseded := frame.get("supersedes"):
                self._void(superseded)
            self._begin_message(message_id)
            self._out.say(text)
        if text and (uuid := frame.get("uuid")):
            self._out.limits.count_update(size_of_json(uuid))
            self._began_at[uuid] = self._confirmed
        self._confirmed = self._out.mark()

    def _on_user(self, frame: Json, parent: str | None) -> None:
        if frame.get("refused_message_id") and self._answering and not parent:
            # Claude Code continues, but tells the model not to finish the refused answer.
            self._refused = True
            self._out.new_paragraph()
            self._confirmed = self._out.mark()
        content = frame["message"]["content"]
        for block in content if isinstance(content, list) else ():
            if block["type"] != "tool_result":
                continue
            self._refused = False
            tool_id, failed = block["tool_use_id"], block.get("is_error")
            if call := self._plan_calls.pop(tool_id, None):
                if not failed:
                    result = frame.get("tool_use_result") or {}
                    self._out.emit(ev.Plan(self._tasks.apply(call["name"], call["input"], result)))
            # A background sub-agent's call returns at once, but its row stands for its work.
            elif tool_id not in map(self._requests.started_by.get, self._background):
                status = "failed" if failed else "completed"
                self._out.tool(tool_id, status=status, output=result_text(block.get("content")))

    def _on_system(self, frame: Json) -> None:
        self._requests.mode = frame.get("permissionMode", self._requests.mode)
        match frame["subtype"]:
            case "init":
                self._on_init(frame)
            case "api_retry":
                self._on_retry(frame.get("error_status"), frame.get("attempt", 0))
            case "session_state_changed":
                self._idle = frame["state"] == "idle"
                if self._idle and self._ending:
                    self._end(self._ending)
            case "background_tasks_changed":
                self._background = {task["task_id"]: task for task in frame["tasks"]}
                kinds = {task["task_type"] for task in frame["tasks"]}
                self._delegated |= bool(kinds - {"local_bash"})
            case "task_started" if frame.get("task_type") != "local_bash":
                self._out.limits.count_update(size_of_json(frame))
                if tool_id := frame.get("tool_use_id"):
                    self._requests.started_by[frame["task_id"]] = tool_id
            case "task_notification" if tool_id := self._requests.started_by.get(frame["task_id"]):
                status = _STATUS_OF_TASK.get(frame["status"], "failed")
                self._out.tool(tool_id, status=status, output=frame.get("summary"))
            case "compact_boundary":
                self._out.notice(notices.COMPACTED)
            case "model_refusal_fallback":
                self._refused = False
                self._void(frame.get("retracted_message_uuids") or [])
                self._out.emit(ev.ModelUsed(frame["fallback_model"]))
                self._out.notice(notices.rerouted(frame["fallback_model"]))
            case "informational" if frame.get("level") == "warning":
                self._out.notice(frame["content"])

    def _on_retry(self, status: object, attempt: int) -> None:
        # One retry may refresh a token. After that it would retry for minutes, in vain.
        if status == 401 and attempt > 1:
            raise self.agent.failure("its credentials were refused (401).", signed_out=True)
        if self._answering:
            self._out.take_back(self._confirmed)
        self._out.emit(ev.Notice(notices.retrying(status)))

    def _on_result(self, result: Json) -> None:
        """Read leniently: a result with odd fields must still end the turn."""
        self._out.emit(usage_in(result, self._cost.increase(result.get("total_cost_usd"))))
        if self._out.prompted and self._reports_starts and not self._answering:
            return
        ending = self._ending_of(result)
        if ending.status == "ok" and not self._out.mark():  # A slash command's only output.
            self._out.say(str(result.get("result") or ""))
        self._confirmed = self._out.mark()
        if ending.status == "ok" and self._delegated and not self._idle:
            self._ending = ending
        else:
            self._end(ending)

    def _ending_of(self, result: Json) -> ev.Ended:
        stop = result.get("stop_reason")
        if str(result.get("terminal_reason")).startswith("aborted"):
            return ev.Ended("cancelled")
        if stop == "refusal" or self._refused:
            return ev.Ended("refused")
        if result.get("subtype") == "error_max_turns":
            return ev.Ended("truncated")
        if result.get("is_error"):
            told = result.get("result") or result.get("errors") or result.get("subtype")
            reason = "; ".join(map(error_text, told)) if isinstance(told, list) else str(told)
            signed_out = self._signed_out or result.get("api_error_status") == 401
            return ev.Ended("failed", self.agent.failure(reason, signed_out=signed_out))
        return ev.Ended("truncated" if stop == "max_tokens" else "ok")

    def _end(self, ending: ev.Ended) -> None:
        for task in self._background.values():
            self._out.notice(f"Still running in the background: {task.get('description')}")
        self._ending, self._answering = None, not self._reports_starts
        self._out.emit(ending)
