"""The agent's side of each wire protocol, in one vocabulary.

Nouns (`chunk`, `ending`) give what would be written; verbs (`say`, `end`) write it.
"""

import json
import os
import queue
import threading

MARKER = "ready% "


def line(**message):
    return json.dumps(message) + "\n"


class Dialect:
    def __init__(self, write):
        self.raw = write
        self.cancelled = threading.Event()
        self.responses = queue.Queue()
        self.received = []
        #: What the running turn goes by; None between turns.
        self.pending = None

    def greet(self):
        pass

    def hear(self, text):
        """Take a line of input. Returns the prompt, if it is one."""
        self.received.append(message := json.loads(text))
        return self.handle(message)

    def begin(self, turn, prompt):
        self.pending = turn
        self.cancelled.clear()
        return prompt

    def close_turn(self):
        turn, self.pending = self.pending, None
        return turn

    def say(self, *texts):
        self.raw("".join(map(self.chunk, texts)))

    def think(self, text):
        self.raw(self.thought(text))

    def end(self, *how, **fields):
        self.raw(self.ending(*how, **fields))

    def fail(self, error):
        self.raw(self.failure(error))

    def run(self, command, tool_id="t", request_id=0):
        """Asks to run a command, and says what the answer was."""
        self.raw(self.asking(command, tool_id, request_id))
        verdict = self.verdict(self.responses.get())
        self.raw(self.outcome(tool_id, ok=verdict == "allowed"))
        self.say(verdict)

    def wait_for(self, path):
        while not os.path.exists(path) and not self.cancelled.wait(0.01):
            pass


class JsonRpc(Dialect):
    def frame(self, **message):
        return line(jsonrpc="2.0", **message)

    def strange_request(self, request_id):
        return self.frame(id=request_id, method="tea/brew", params={})

    def echoed_id(self, response):
        return response["id"]


class Acp(JsonRpc):
    def __init__(self, write):
        super().__init__(write)
        self.HELLO = {"protocolVersion": 1, "agentCapabilities": {}}
        self.SESSION = {"sessionId": "s"}
        self.OPTIONS = [
            {"optionId": "x", "name": "Always", "kind": "allow_always"},
            {"optionId": "y", "name": "Once", "kind": "allow_once"},
            {"optionId": "z", "name": "No", "kind": "reject_once"},
        ]

    def handle(self, message):
        if "method" not in message:
            self.responses.put(message)
        elif message["method"] == "session/cancel":
            self.cancelled.set()
        elif message["method"] == "session/prompt":
            return self.begin(message["id"], message["params"]["prompt"][0]["text"])
        else:
            self.answer(message)
        return None

    def answer(self, message):
        result = {"initialize": self.HELLO, "session/new": self.SESSION}.get(message["method"], {})
        self.raw(self.frame(id=message["id"], result=result))

    def update_frame(self, kind, /, **fields):
        params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
        return self.frame(method="session/update", params=params)

    def chunk(self, text):
        return self.update_frame("agent_message_chunk", content={"type": "text", "text": text})

    def thought(self, text):
        return self.update_frame("agent_thought_chunk", content={"type": "text", "text": text})

    def plan(self, *steps):
        return self.update_frame("plan", entries=[{"content": s, "status": s} for s in steps])

    def call(self, command, tool_id="t"):
        fields = {"title": "A tool", "kind": "execute", "rawInput": {"command": command}}
        return self.update_frame("tool_call", toolCallId=tool_id, **fields)

    def edit(self, path, text, tool_id="t"):
        diff = {"type": "diff", "path": path, "newText": text}
        fields = {"title": path, "kind": "edit", "content": [diff]}
        return self.update_frame("tool_call", toolCallId=tool_id, **fields)

    def outcome(self, tool_id="t", output="", ok=True):
        status = "completed" if ok else "failed"
        return self.update_frame(
            "tool_call_update", toolCallId=tool_id, status=status, rawOutput=output
        )

    def asking(self, command, tool_id="t", request_id=0):
        call = {"toolCallId": tool_id, "title": "A tool", "kind": "execute"}
        call["rawInput"] = {"command": command}
        params = {"sessionId": "s", "toolCall": call, "options": self.OPTIONS}
        return self.frame(id=request_id, method="session/request_permission", params=params)

    def verdict(self, response):
        chosen = response["result"]["outcome"].get("optionId", "cancelled")
        return {"y": "allowed", "z": "denied"}.get(chosen, chosen)

    def novelty(self):
        return self.update_frame("hologram", depth=3)

    def ending(self, stop="end_turn", **fields):
        return self.frame(id=self.close_turn(), result={"stopReason": stop, **fields})

    def spending(self, given, written, total_cost):
        """An ending with the turn's tokens, and the cost of the conversation so far."""
        cost = {"amount": total_cost, "currency": "USD"}
        fill = self.update_frame("usage_update", used=9999, size=99999, cost=cost)
        return fill + self.ending(usage={"inputTokens": given, "outputTokens": written})

    def failure(self, error):
        return self.frame(id=self.close_turn(), error=error)

    # What follows has no like in the other protocols.

    def update(self, kind, /, **fields):
        self.raw(self.update_frame(kind, **fields))

    def tool(self, tool_id="t", **fields):
        self.update("tool_call", toolCallId=tool_id, **{"title": "A tool", **fields})

    def request(self, method, request_id=0, **params):
        self.raw(self.frame(id=request_id, method=method, params={"sessionId": "s", **params}))
        return self.responses.get()

    def ask(self, tool_id="t", options=None, request_id=0, **fields):
        """Returns the id of the chosen option, or "cancelled"."""
        call = {"toolCallId": tool_id, "title": "A tool", **fields}
        offered = self.OPTIONS if options is None else options
        response = self.request(
            "session/request_permission", request_id, toolCall=call, options=offered
        )
        return response["result"]["outcome"].get("optionId", "cancelled")


class Claude(Dialect):
    model = "a-model"

    def handle(self, message):
        if message["type"] == "control_response":
            self.responses.put(message["response"])
        elif message["type"] == "user":
            prompt = self.begin(f"message-{len(self.received)}", message["message"]["content"])
            self.raw(line(type="system", subtype="init", session_id="s", model=self.model))
            self.raw(self.event(type="message_start", message={"id": self.pending}))
            return prompt
        elif message["request"]["subtype"] == "interrupt":
            self.cancelled.set()
        else:
            self.answer(message)
        return None

    def answer(self, message):
        response = {"subtype": "success", "request_id": message["request_id"], "response": {}}
        self.raw(line(type="control_response", response=response))

    def event(self, **event):
        return line(type="stream_event", event=event, parent_tool_use_id=None)

    def message(self, role, *blocks):
        return line(type=role, message={"id": self.pending, "content": blocks})

    def system(self, subtype, **fields):
        return line(type="system", subtype=subtype, **fields)

    def quota(self, share):
        limit = {"status": "allowed_warning", "utilization": share, "rateLimitType": "five_hour"}
        return line(type="rate_limit_event", rate_limit_info=limit)

    def use(self, tool_id, name, **arguments):
        block = {"type": "tool_use", "id": tool_id, "name": name, "input": arguments}
        return self.message("assistant", block)

    def chunk(self, text):
        return self.event(type="content_block_delta", delta={"type": "text_delta", "text": text})

    def thought(self, text):
        delta = {"type": "thinking_delta", "thinking": text}
        return self.event(type="content_block_delta", delta=delta)

    def plan(self, *steps):
        todos = [{"content": step, "status": step} for step in steps]
        return self.use("todo", "TodoWrite", todos=todos) + self.outcome("todo")

    def call(self, command, tool_id="t"):
        return self.use(tool_id, "Bash", command=command)

    def edit(self, path, text, tool_id="t"):
        return self.use(tool_id, "Edit", file_path=path, old_string="", new_string=text)

    def outcome(self, tool_id="t", output="", ok=True):
        block = {"type": "tool_result", "tool_use_id": tool_id, "content": output}
        return self.message("user", {**block, "is_error": not ok})

    def control(self, request_id, **request):
        return line(type="control_request", request_id=request_id, request=request)

    def asking(self, command, tool_id="t", request_id=0):
        call = {"tool_name": "Bash", "tool_use_id": tool_id, "input": {"command": command}}
        return self.control(request_id, subtype="can_use_tool", **call)

    def verdict(self, response):
        return {"allow": "allowed", "deny": "denied"}[response["response"]["behavior"]]

    def strange_request(self, request_id):
        return self.control(request_id, subtype="brew_tea")

    def echoed_id(self, response):
        return response["request_id"]

    def novelty(self):
        return line(type="hologram", depth=3)

    def ending(self, stop="end_turn", **fields):
        self.close_turn()
        reason = "aborted_streaming" if stop == "cancelled" else "completed"
        return line(
            type="result", subtype="success", stop_reason=stop, terminal_reason=reason, **fields
        )

    def spending(self, given, written, total_cost):
        usage = {"input_tokens": given, "output_tokens": written}
        return self.ending(usage=usage, total_cost_usd=total_cost)

    def failure(self, error):
        said = {"id": "error", "content": [{"type": "text", "text": error}]}
        as_text = line(type="assistant", message=said, error="unknown")
        return as_text + self.ending(is_error=True, result=error)


class Codex(JsonRpc):
    model = "a-model"
    turn_id = "stored"

    def handle(self, message):
        if "method" not in message:
            self.responses.put(message)
        elif "id" in message:
            self.answer(message)
        if message.get("method") == "turn/interrupt":
            self.cancelled.set()
        if message.get("method") != "turn/start":
            return None
        self.turn_id = f"turn-{len(self.received)}"
        prompt = self.begin(message["id"], message["params"]["input"][0]["text"])
        self.raw(self.news("turn/started", turn={"id": self.turn_id}))
        return prompt

    def answer(self, message):
        thread = {"thread": {"id": "s"}, "model": self.model, "sandbox": {"type": "readOnly"}}
        results = {"model/list": {"data": []}, "config/read": {"config": {}}}
        results |= {"thread/start": thread, "thread/resume": thread}
        self.raw(self.frame(id=message["id"], result=results.get(message["method"], {})))

    def news(self, method, **params):
        return self.frame(method=method, params={"threadId": "s", "turnId": self.turn_id, **params})

    def quota(self, share):
        window = {"usedPercent": round(share * 100), "windowDurationMins": 300}
        return self.news("account/rateLimits/updated", rateLimits={"primary": window})

    def chunk(self, text):
        return self.news("item/agentMessage/delta", itemId="m", delta=text)

    def thought(self, text):
        return self.news("item/reasoning/textDelta", itemId="r", delta=text)

    def plan(self, *steps):
        return self.news("turn/plan/updated", plan=[{"step": s, "status": s} for s in steps])

    def call(self, command, tool_id="t"):
        self.item = {"type": "commandExecution", "command": command}
        return self.news("item/started", item={**self.item, "id": tool_id})

    def edit(self, path, text, tool_id="t"):
        change = {"path": path, "kind": {"type": "update"}, "diff": f"@@ -0,0 +1 @@\n+{text}"}
        self.item = {"type": "fileChange", "changes": [{**change, "diff": ""}]}
        return self.news("item/started", item={**self.item, "id": tool_id, "changes": [change]})

    def outcome(self, tool_id="t", output="", ok=True):
        result = {"id": tool_id, "status": "completed" if ok else "failed"}
        return self.news("item/completed", item={**self.item, **result, "aggregatedOutput": output})

    def asking(self, command, tool_id="t", request_id=0):
        method, params = "item/commandExecution/requestApproval", {"itemId": tool_id}
        return self.call(command, tool_id) + self.frame(id=request_id, method=method, params=params)

    def verdict(self, response):
        verdicts = {"accept": "allowed", "decline": "denied", "cancel": "cancelled"}
        return verdicts[response["result"]["decision"]]

    def novelty(self):
        return self.news("item/completed", item={"type": "hologram", "id": "h"})

    def ending(self, stop="end_turn", **fields):
        self.close_turn()
        status = {"end_turn": "completed", "cancelled": "interrupted"}.get(stop, stop)
        return self.news("turn/completed", turn={"id": self.turn_id, "status": status, **fields})

    def spending(self, given, written, total_cost):
        last = {"inputTokens": given, "outputTokens": written, "cachedInputTokens": 0}
        usage = {"last": last, "total": {"inputTokens": 9999 + len(self.received)}}
        return self.news("thread/tokenUsage/updated", tokenUsage=usage) + self.ending()

    def failure(self, error):
        return self.ending("failed", error={"message": error})


class Hooked(Dialect):
    """A terminal program with our hook in it."""

    model = "a-model"

    def __init__(self, write):
        super().__init__(write)
        self.secret = os.environ.get("ACP_MAGIC_HOOK", "-").split()[0]

    def tell(self, **message):
        return line(secret=self.secret, **message)

    def greet(self):
        self.raw(self.tell(ready=True))

    def handle(self, message):
        if "prompt" in message:
            prompt = self.begin(len(self.received), message["prompt"])
            self.raw(self.tell(model=self.model))
            return prompt
        if "ping" in message:
            self.raw(self.tell(alive=True))
        else:
            self.cancelled.set() if "cancel" in message else self.responses.put(message)
        return None

    def chunk(self, text):
        return self.tell(text=text)

    def thought(self, text):
        return self.tell(thought=text)

    def asking(self, command, tool_id="t", request_id=0):
        call = {"kind": "execute", "title": command, "command": command}
        return self.tell(ask=tool_id, call=call, change=None)

    def verdict(self, response):
        return "allowed" if response["allow"] else "denied"

    def outcome(self, tool_id="t", output="", ok=True):
        return self.tell(done=tool_id, ok=ok, output=output)

    def novelty(self):
        return self.tell(hologram=3)

    def ending(self, stop="end_turn", **fields):
        self.close_turn()
        return self.tell(ended="ok", **fields)

    def spending(self, given, written, total_cost):
        return self.tell(usage=[given, written]) + self.ending()

    def failure(self, error):
        self.close_turn()
        return self.tell(failed=error, signed_out=False)


class Repl(Dialect):
    """Plain text, on a terminal or on pipes."""

    def greet(self):
        self.raw(MARKER)

    def hear(self, text):
        self.received.append(text)
        return self.begin(len(self.received), text.removesuffix("\n"))

    def chunk(self, text):
        return text

    def ending(self, stop="end_turn"):
        self.close_turn()
        return "\n" + MARKER


class Once(Repl):
    """Plain text from a program that runs once: its turn ends when it exits."""

    def greet(self):
        pass

    def hear(self, text):
        return self.begin(0, text)

    def ending(self, stop="end_turn"):
        return ""


DIALECTS = {
    "acp": Acp,
    "claude": Claude,
    "codex": Codex,
    "hooked": Hooked,
    "pty": Repl,
    "stdio": Repl,
    "exec": Once,
}
