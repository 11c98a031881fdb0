"""An ACP agent that answers at once. The prompt names one of the answers below: `give:hello`."""

import json
import os
import sys
import time
from itertools import count, islice, takewhile


def text(piece):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": piece}}


def tool(number, **fields):
    call = {"toolCallId": str(number), "title": f"Step {number}", "status": "completed"}
    return {"sessionUpdate": "tool_call", **call, **fields}


def cut(whole, size):
    return (text(whole[start : start + size]) for start in range(0, len(whole), size))


def big_diff():
    old = "".join(f"line {n}\n" for n in range(10_000))
    diff = {"type": "diff", "path": "/big", "oldText": old, "newText": old.replace("0\n", "O\n")}
    return [tool(0, kind="edit", content=[diff])]


def paced():
    """After 1 s, 200 kB in ten-byte chunks over 10 s. Paragraphs end with the time of sending."""
    time.sleep(1)
    began, sent = time.monotonic(), 0
    while sent < 200_000:
        for part in (part.replace("#N", str(os.getpid() + sent)) for part in REPORT):
            for start in range(0, len(part), 10):
                yield text(part[start : start + 10])
            sent += len(part)
            yield text(f" @{time.time() * 1000:.0f}@\n\n")
            time.sleep(max(0, began + sent / 20_000 - time.monotonic()))


def busy(pause):
    """After 1 s, 500 calls that each start and then end with twenty lines of output."""
    time.sleep(1)
    for number in range(500):
        if number % 25 == 0:
            yield text(f"{SENTENCE} @{time.time() * 1000:.0f}@\n\n")
        yield tool(number, kind="execute", status="in_progress")
        time.sleep(pause)
        output = {"status": "completed", "rawOutput": f"Line of call {number}\n" * 20}
        yield {"sessionUpdate": "tool_call_update", "toolCallId": str(number), **output}
    time.sleep(1)


def fix():
    with open("calc.py", "r+") as file:
        mended = file.read().replace("a - b", "a + b")
        file.seek(0)
        file.write(mended)
    return [text("Fixed.")]


SENTENCE = "The join drops rows whose key is missing, so the totals differ from the source table. "
REPORT = [
    f"## Findings\n\n{SENTENCE * 4}Pass `dropna=False` to **keep** them.",
    f"- {SENTENCE}\n- {SENTENCE}\n- {SENTENCE}",
    "```python\n" + 'totals = df.groupby("key", dropna=False)["amount"][#N]\n' * 4 + "```\n\nSo:",
    SENTENCE * 6,
]
SECTION = (
    "## Step\n\nSome **bold** text, `code` and $x^2$.\n\n- one\n- two\n\n```python\nx = {}\n```\n\n"
)
numbers = count()  # No two code blocks are the same, so no cache can help.
ANSWERS = {
    "hello": lambda: [text("Hello.")],
    "bold": lambda: [text("**Hello.**")],
    "second": lambda: time.sleep(1) or [text("Hello.")],
    "chunks": lambda: (text(f"w{n:05} ") for n in range(20_000)),
    "markdown": lambda: cut("".join(map(SECTION.format, islice(numbers, 1650))), 7),
    "huge": lambda: cut("—" + "".join(map(SECTION.format, range(24_000)))[:1_999_000], 100),
    "code": lambda: cut("```python\n" + "x = f(1)\n" * 111_111 + "```", 50),
    "tools": lambda: map(tool, range(2000)),
    "diff": big_diff,
    "paced": paced,
    "busy": lambda: busy(0.02),
    "burst": lambda: busy(0),
    "fix": fix,
}


def send(**message):
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


for line in sys.stdin:
    request = json.loads(line)
    if request["method"] == "session/prompt":
        # Some clients wrap the prompt in words of their own.
        name = "".join(takewhile(str.isalpha, line.partition("give:")[2]))
        for update in ANSWERS[name]():
            send(method="session/update", params={"sessionId": "s", "update": update})
    if "id" in request:
        result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
        send(id=request["id"], result=result)
