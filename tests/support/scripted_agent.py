"""An ACP agent whose prompts are Python: each is run with this module's names in scope.

BEFORE, if set, is run at start-up, and may replace any of them. All that it receives is appended
to the file WIRE_LOG.
"""

import json
import os
import queue
import signal  # noqa: F401
import subprocess  # noqa: F401
import sys
import threading
import time  # noqa: F401

HELLO = {"protocolVersion": 1, "agentCapabilities": {}}
SESSION = {"sessionId": "s"}
OPTIONS = [
    {"optionId": "x", "name": "Always", "kind": "allow_always"},
    {"optionId": "y", "name": "Once", "kind": "allow_once"},
    {"optionId": "z", "name": "No", "kind": "reject_once"},
]
cancelled = threading.Event()
responses = queue.Queue()
received = []
pending = None


def raw(data):
    sys.stdout.buffer.write(data if isinstance(data, bytes) else data.encode())
    sys.stdout.buffer.flush()


def frame(**message):
    return json.dumps({"jsonrpc": "2.0", **message}) + "\n"


def update_frame(kind, /, **fields):
    params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
    return frame(method="session/update", params=params)


def chunk(text):
    return update_frame("agent_message_chunk", content={"type": "text", "text": text})


def update(kind, /, **fields):
    raw(update_frame(kind, **fields))


def say(*texts):
    raw("".join(map(chunk, texts)))


def think(text):
    update("agent_thought_chunk", content={"type": "text", "text": text})


def tool(tool_id="t", **fields):
    update("tool_call", toolCallId=tool_id, **{"title": "A tool", **fields})


def request(method, request_id=0, **params):
    raw(frame(id=request_id, method=method, params={"sessionId": "s", **params}))
    return responses.get()


def ask(tool_id="t", options=OPTIONS, request_id=0, **fields):
    """Returns the id of the chosen option, or "cancelled"."""
    call = {"toolCallId": tool_id, "title": "A tool", **fields}
    response = request("session/request_permission", request_id, toolCall=call, options=options)
    return response["result"]["outcome"].get("optionId", "cancelled")


def run(command, tool_id="t"):
    """Asks to run a command, and says what the answer was."""
    chosen = ask(tool_id, kind="execute", rawInput={"command": command})
    tool(tool_id, status="completed" if chosen == "y" else "failed")
    say({"y": "allowed", "z": "denied"}.get(chosen, chosen))


def ending(stop="end_turn", **fields):
    global pending
    request_id, pending = pending, None
    return frame(id=request_id, result={"stopReason": stop, **fields})


def end(stop="end_turn", **fields):
    raw(ending(stop, **fields))


def fail(error):
    global pending
    request_id, pending = pending, None
    raw(frame(id=request_id, error=error))


def wait_for(path):
    while not os.path.exists(path) and not cancelled.wait(0.01):
        pass


def turn(request_id, prompt):
    """A transcript and attachments are not run; the whole message is in `heard`."""
    global pending
    pending = request_id
    script = prompt.split("</earlier_turns>\n\n")[-1].partition("\n\nThe user attached")[0]
    exec(script, globals(), {"heard": prompt})
    if pending == request_id:
        end("cancelled" if cancelled.is_set() else "end_turn")


def answer(message):
    result = {"initialize": HELLO, "session/new": SESSION}.get(message["method"], {})
    raw(frame(id=message["id"], result=result))


exec(os.environ.get("BEFORE", ""))
for line in sys.stdin.buffer:
    with open(os.environ.get("WIRE_LOG", os.devnull), "ab", buffering=0) as log:
        log.write(line)
    message = json.loads(line)
    received.append(message)
    if "method" not in message:
        responses.put(message)
    elif message["method"] == "session/cancel":
        cancelled.set()
    elif message["method"] == "session/prompt":
        cancelled.clear()
        arguments = (message["id"], message["params"]["prompt"][0]["text"])
        threading.Thread(target=turn, args=arguments, daemon=True).start()
    else:
        answer(message)
exec(os.environ.get("AFTER", ""))
