"""Claude Code's own stream-json protocol, so that no adapter has to be installed."""

import contextlib

from acp_magic.core import events as ev
from acp_magic.transports import forms
from acp_magic.transports.claude_tools import (
    PLAN_TOOLS,
    TaskList,
    kind_of,
    result_text,
    tool_fields,
)
from acp_magic.transports.figures import Meter, usage
from acp_magic.transports.jsonlines import MALFORMED, Json, JsonLinesTransport, error_text
from acp_magic.transports.shapes import size_of_json

_STATUS_OF_STOP: dict[str, ev.Status] = {"max_tokens": "truncated", "refusal": "refused"}
_DENIED = "The user did not allow this."
_INPUT_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _verdict(decision: str) -> Json:
    reason = {"permissionDecisionReason": _DENIED} if decision == "deny" else {}
    verdict = {"hookEventName": "PreToolUse", "permissionDecision": decision, **reason}
    return {"hookSpecificOutput": verdict}


class ClaudeTransport(JsonLinesTransport):
    takes_images = True

    _signed_out = False
    _spoke = False
    _clearing = False

    def _open(self) -> None:
        self._cost = Meter(from_zero=self.resume is None)
        self._tasks = TaskList()
        self._plan_calls: dict[str, Json] = {}
        self._asked: dict[str, int] = {}
        self._streamed: set[str] = set()
        self._mode = self._chosen_mode = self.launch.mode or self.agent.usual_mode
        # The hook shows us the calls that Claude Code would not ask about, for deny rules to see.
        self._control("initialize", hooks={"PreToolUse": [{"hookCallbackIds": ["screen"]}]})

    def _reopen(self) -> bool:
        if "/clear" not in self.commands:
            return False
        self._clearing, self._tasks, self.images = True, TaskList(), []
        self._prompt("/clear")
        return True

    def _control(self, subtype: str, **details: object) -> None:
        request_id = f"{subtype}-{next(self._request_ids)}"
        self._send(
            {
                "type": "control_request",
                "request_id": request_id,
                "request": {"subtype": subtype, **details},
            }
        )

    def _prompt(self, text: str) -> None:
        self._signed_out = self._spoke = False
        self._streamed.clear()
        self._asked.clear()
        self._plan_calls.clear()
        if self._chosen_mode and self._mode != self._chosen_mode:
            self._control("set_permission_mode", mode=self._chosen_mode)
        sources = (
            {"type": "base64", "media_type": mime, "data": data} for mime, data in self.images
        )
        content = [
            *({"type": "image", "source": s} for s in sources),
            {"type": "text", "text": text},
        ]
        self._send(
            {
                "type": "user",
                "message": {"role": "user", "content": content if self.images else text},
            }
        )

    def _cancel(self) -> None:
        self._control("interrupt")

    def _say(self, text: str, thought: bool = False) -> None:
        super()._say(text, thought)
        self._spoke |= not thought

    def _on_frame(self, frame: Json) -> None:
        # A sub-agent's tool calls matter to the user; its talk is not the answer.
        own = frame.get("parent_tool_use_id") is None
        match frame["type"]:
            case "result" if self._clearing:
                self._clearing = False
                self._cost.increase(frame.get("total_cost_usd"))
                if frame.get("is_error"):
                    raise self._failure("it could not begin a new conversation.")
                self._emit(ev.Ready())
            case _ if self._clearing and frame["type"] != "control_request":
                pass
            case "stream_event" | "assistant" | "user" if not self._prompted:
                pass
            case "result" if not (self._prompted or frame.get("is_error")):
                pass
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
                self._on_request(frame["request_id"], frame)
            case "control_cancel_request":
                self._withdraw(self._asked.get(frame["request_id"]))
            case "control_response" if frame["response"]["request_id"].startswith("initialize"):
                self._on_initialized(frame["response"])

    def _on_initialized(self, response: Json) -> None:
        if response["subtype"] == "error":
            raise self._failure(str(response.get("error")))
        about = response.get("response") or {}
        models, account = about.get("models") or [], about.get("account") or {}
        self.models = [model["value"] for model in models]
        offered = about.get("commands") or []
        self.commands = {f"/{c['name']}": str(c.get("description", "")) for c in offered}
        levels = dict.fromkeys(
            e for model in models for e in model.get("supportedEffortLevels", ())
        )
        if self.launch.effort and levels and self.launch.effort not in levels:
            raise self.launch.unknown("effort", self.launch.effort, levels)
        keyless = account.get("tokenSource") == "none" and account.get("apiKeySource") in (
            None,
            "none",
        )
        if keyless and account.get("apiProvider") == "firstParty":
            self.login_problem = self._failure("it has no account.", signed_out=True)
        self._emit(ev.Ready())

    def _on_stream(self, event: Json) -> None:
        if event["type"] == "message_start":
            self._message_id = event["message"]["id"]
        elif event["type"] == "content_block_delta":
            if self._message_id not in self._streamed:
                self._allowance.count_update(size_of_json(self._message_id))
                self._streamed.add(self._message_id)
            delta = event["delta"]
            if delta["type"] == "text_delta":
                self._say(delta["text"])
            elif delta["type"] == "thinking_delta":
                self._think(delta["thinking"])

    def _on_assistant(self, frame: Json, own: bool) -> None:
        if frame.get("error"):  # An error dressed as an answer; the result repeats it.
            self._signed_out = frame["error"] == "authentication_failed"
            return
        message = frame["message"]
        for block in message["content"]:
            if block["type"] == "text" and own and message.get("id") not in self._streamed:
                self._say(block["text"])
            elif block["type"] == "tool_use" and block["name"] in PLAN_TOOLS:
                self._allowance.count_update(size_of_json(block))
                self._plan_calls[block["id"]] = block
            elif block["type"] == "tool_use":
                self._announce(block["id"], block["name"], block["input"])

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
        self._mode = frame.get("permissionMode", self._mode)
        if frame["subtype"] == "init":
            self.conversation_id = str(frame["session_id"])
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
            return usage(
                sum(model.get(key, 0) for model in models for key in _INPUT_KEYS),
                sum(model["outputTokens"] for model in models),
                sum(model.get("cacheReadInputTokens", 0) for model in models),
                sum(model.get("costUSD", 0) for model in models),
            )
        tokens = result.get("usage") or {}
        given, cached = tokens.get("input_tokens"), tokens.get("cache_read_input_tokens")
        if given is not None:
            given += (cached or 0) + (tokens.get("cache_creation_input_tokens") or 0)
        return usage(given, tokens.get("output_tokens"), cached, cost)

    def _on_result(self, result: Json) -> None:
        """However odd its fields, it ends the turn."""
        with contextlib.suppress(*MALFORMED):
            self._emit(self._usage(result))
        if str(result.get("terminal_reason")).startswith("aborted"):
            self._emit(ev.Ended("cancelled"))
        elif result.get("subtype") == "error_max_turns":
            self._emit(ev.Ended("truncated"))
        elif result.get("is_error"):
            told = result.get("result") or result.get("errors") or result.get("subtype")
            reason = "; ".join(map(error_text, told)) if isinstance(told, list) else str(told)
            signed_out = self._signed_out or result.get("api_error_status") == 401
            self._fail(self._failure(reason, signed_out=signed_out))
        else:
            if not self._spoke:  # A slash command answers here alone.
                self._say(str(result.get("result") or ""))
            self._emit(ev.Ended(_STATUS_OF_STOP.get(str(result.get("stop_reason")), "ok")))

    def _reply(self, request_id: str, **body: object) -> None:
        self._send({"type": "control_response", "response": {"request_id": request_id, **body}})

    def _on_request(self, request_id: str, frame: Json) -> None:
        try:
            self._allowance.count_update(size_of_json(frame))
            hash(request_id)  # Refused now, before anything waits under it.
            self._serve(request_id, frame["request"])
        except MALFORMED:
            self._allowance.count_update(len(str(request_id)))
            self._refuse(request_id, frame.get("request"))

    def _refuse(self, request_id: str, request: object) -> None:
        # After a hook's error the call would go ahead, with no deny rule having seen it.
        if isinstance(request, dict) and request.get("subtype") == "hook_callback":
            self._reply(request_id, subtype="success", response=_verdict("deny"))
        else:
            self._reply(request_id, subtype="error", error="Invalid request")

    def _serve(self, request_id: str, request: Json) -> None:
        if request["subtype"] == "hook_callback":
            self._screen(request_id, request["input"])
        elif request["subtype"] == "can_use_tool":
            self._on_can_use(request_id, request)
        elif request["subtype"] == "elicitation" and request.get("requested_schema"):
            self._asked[request_id] = self._inquire(
                forms.from_schema({**request, "requestedSchema": request["requested_schema"]}),
                lambda given: self._reply(
                    request_id, subtype="success", response=forms.elicited(given)
                ),
            )
        else:
            self._reply(request_id, subtype="error", error="Not supported")

    def _screen(self, request_id: str, call: Json) -> None:
        def respond(passed: bool | None) -> None:
            # In plan mode a classifier, not the user, would decide on commands.
            must_ask = self._mode == "plan" and kind_of(call["tool_name"]) == "execute"
            output = _verdict("ask" if passed else "deny") if must_ask or not passed else {}
            self._reply(request_id, subtype="success", response=output)

        if call["tool_name"] in PLAN_TOOLS:
            respond(True)
        else:
            self._announce(call["tool_use_id"], call["tool_name"], call["tool_input"])
            self._asked[request_id] = self._ask(call["tool_use_id"], respond, only_if_denied=True)

    def _on_can_use(self, request_id: str, request: Json) -> None:
        def respond(allow: bool | None, **more: object) -> None:
            allowed = {"behavior": "allow", "updatedInput": {**arguments, **more}}
            denied = {"behavior": "deny", "message": _DENIED}
            self._reply(request_id, subtype="success", response=allowed if allow else denied)

        def answer(given: Json | None) -> None:
            texts = {asked: ", ".join(forms.as_list(said)) for asked, said in (given or {}).items()}
            respond(given is not None, answers=texts)

        tool_id, arguments = request.get("tool_use_id", request_id), {**request["input"]}
        self._announce(tool_id, request["tool_name"], arguments)
        if request["tool_name"] == "AskUserQuestion":
            form = forms.from_questions(arguments["questions"])
            self._asked[request_id] = self._inquire(form, answer)
        else:
            self._asked[request_id] = self._ask(tool_id, respond)

    def _announce(self, tool_id: str, name: str, arguments: Json) -> None:
        self._tool(tool_id, status="in_progress", **tool_fields(name, arguments, self.launch.cwd))
