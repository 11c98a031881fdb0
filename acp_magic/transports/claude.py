"""Claude Code's own stream-json protocol, so that no adapter has to be installed."""

from acp_magic.core import events as ev
from acp_magic.transports.claude_tools import PLAN_TOOLS, TaskList, result_text, tool_fields
from acp_magic.transports.figures import Meter, count
from acp_magic.transports.jsonlines import Json, JsonLinesTransport

_STATUS_OF_STOP: dict[object, ev.Status] = {"max_tokens": "truncated", "refusal": "refused"}
_INPUT_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeTransport(JsonLinesTransport):
    _signed_out = False
    _spoke = False

    def _open(self) -> None:
        self._cost = Meter(from_zero=self.resume is None)
        self._tasks = TaskList()
        self._plan_calls: dict[str, Json] = {}
        self._asked: dict[str, int] = {}
        self._streamed: set[str] = set()
        self._control("initialize")

    def _control(self, subtype: str) -> None:
        request_id = f"{subtype}-{next(self._request_ids)}"
        self._send(
            {"type": "control_request", "request_id": request_id, "request": {"subtype": subtype}}
        )

    def _prompt(self, text: str) -> None:
        self._signed_out = self._spoke = False
        self._streamed.clear()
        self._asked.clear()
        self._send({"type": "user", "message": {"role": "user", "content": text}})

    def _cancel(self) -> None:
        self._control("interrupt")

    def _say(self, text: str) -> None:
        self._spoke = True
        super()._say(text)

    def _on_frame(self, frame: Json) -> None:
        # A sub-agent's tool calls matter to the user; its talk is not the answer.
        own = frame.get("parent_tool_use_id") is None
        match frame["type"]:
            case "stream_event" if own:
                self._on_stream(frame["event"])
            case "assistant":
                self._on_assistant(frame, own)
            case "user":
                self._on_tool_results(frame)
            case "system":
                self._on_system(frame)
            case "result":
                self._on_result(frame)
            case "control_request":
                self._on_request(frame["request_id"], frame["request"])
            case "control_cancel_request":
                self._withdraw(self._asked.get(frame["request_id"]))
            case "control_response" if frame["response"]["request_id"].startswith("initialize"):
                if frame["response"]["subtype"] == "error":
                    raise self._failure(str(frame["response"].get("error")))
                self._emit(ev.Ready())

    def _on_stream(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._message_id = event["message"]["id"]
        elif event["type"] == "content_block_delta":
            self._streamed.add(self._message_id)
            delta = event["delta"]
            if delta["type"] == "text_delta":
                self._say(delta["text"])
            elif delta["type"] == "thinking_delta":
                self._emit(ev.Thought(delta["thinking"]))

    def _on_assistant(self, frame: Json, own: bool) -> None:
        if frame.get("error"):  # An error dressed as an answer; the result repeats it.
            self._signed_out = frame["error"] == "authentication_failed"
            return
        message = frame["message"]
        for block in message["content"]:
            if block["type"] == "text" and own and message.get("id") not in self._streamed:
                self._say(block["text"])
            elif block["type"] == "tool_use" and block["name"] in PLAN_TOOLS:
                self._plan_calls[block["id"]] = block
            elif block["type"] == "tool_use":
                fields = tool_fields(block["name"], block["input"], self.launch.cwd)
                self._tool(block["id"], status="in_progress", **fields)

    def _on_tool_results(self, frame: Json) -> None:
        content = frame["message"]["content"]
        for block in content if isinstance(content, list) else ():
            if block["type"] != "tool_result":
                continue
            failed = block.get("is_error")
            call = self._plan_calls.pop(block["tool_use_id"], None)
            if call is None:
                status, output = "failed" if failed else "completed", block.get("content")
                self._tool(block["tool_use_id"], status=status, output=result_text(output))
            elif not failed:
                result = frame.get("tool_use_result") or {}
                self._emit(ev.Plan(self._tasks.apply(call["name"], call["input"], result)))

    def _on_system(self, frame: Json) -> None:
        if frame["subtype"] == "init":
            self.conversation_id = frame["session_id"]
            self._emit(ev.ModelUsed(frame["model"]))
        elif frame["subtype"] == "api_retry":
            status = frame.get("error_status")
            # One retry may refresh a token. After that it would retry for minutes, in vain.
            if status == 401 and frame.get("attempt", 0) > 1:
                raise self._failure("its credentials were refused (401).", signed_out=True)
            self._emit(ev.Notice(f"The model call failed ({status or 'no response'}); retrying."))

    def _usage(self, result: Json) -> ev.Usage:
        cost = self._cost.increase(result.get("total_cost_usd"))
        # Exact even in a reopened conversation, and it counts sub-agents; older versions lack it.
        if models := list((result.get("model_usage_since_last_result") or {}).values()):
            return ev.Usage(
                sum(model.get(key, 0) for model in models for key in _INPUT_KEYS),
                sum(model["outputTokens"] for model in models),
                sum(model.get("cacheReadInputTokens", 0) for model in models),
                sum(model.get("costUSD", 0) for model in models),
            )
        usage = result.get("usage") or {}
        given, cached = count(usage.get("input_tokens")), usage.get("cache_read_input_tokens")
        if given is not None:
            given += (cached or 0) + (usage.get("cache_creation_input_tokens") or 0)
        return ev.Usage(given, count(usage.get("output_tokens")), count(cached), cost)

    def _on_result(self, result: Json) -> None:
        self._emit(self._usage(result))
        if str(result.get("terminal_reason")).startswith("aborted"):
            self._emit(ev.Ended("cancelled"))
        elif result.get("subtype") == "error_max_turns":
            self._emit(ev.Ended("truncated"))
        elif result.get("is_error"):
            reason = result.get("result") or "; ".join(result.get("errors") or [result["subtype"]])
            signed_out = self._signed_out or result.get("api_error_status") == 401
            self._fail(self._failure(reason, signed_out=signed_out))
        else:
            if not self._spoke:  # A slash command answers here alone.
                self._say(result.get("result") or "")
            self._emit(ev.Ended(_STATUS_OF_STOP.get(result.get("stop_reason"), "ok")))

    def _on_request(self, request_id: str, request: Json) -> None:
        def reply(**body: object) -> None:
            self._send({"type": "control_response", "response": {"request_id": request_id, **body}})

        def respond(allow: bool | None) -> None:
            allowed = {"behavior": "allow", "updatedInput": request["input"]}
            denied = {"behavior": "deny", "message": "The user did not allow this."}
            reply(subtype="success", response=allowed if allow else denied)

        if request["subtype"] != "can_use_tool":
            reply(subtype="error", error="Not supported")
            return
        tool_id = request.get("tool_use_id", request_id)
        self._tool(tool_id, **tool_fields(request["tool_name"], request["input"], self.launch.cwd))
        self._asked[request_id] = self._ask(tool_id, respond)
