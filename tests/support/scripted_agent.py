"""An agent whose prompts are Python: each is run with the names of its dialect in scope.

DIALECT chooses one from dialects.py; without it, it speaks ACP. BEFORE, if set, is run at start-up,
and may replace `answer`. All that it receives over ACP is appended to the file WIRE_LOG.
"""

import itertools  # noqa: F401
import json  # noqa: F401
import os
import signal
import subprocess  # noqa: F401
import sys
import threading
import time  # noqa: F401

from dialects import DIALECTS

DIALECT = os.environ.get("DIALECT", "acp")
LOG = os.environ.get("WIRE_LOG", os.devnull) if DIALECT == "acp" else os.devnull


def write(data):
    sys.stdout.buffer.write(data if isinstance(data, bytes) else data.encode())
    sys.stdout.buffer.flush()


def turn(turn_id, prompt):
    """A transcript and attachments are not run; the whole message is in `heard`."""
    script = prompt.rpartition("</earlier_turns>")[2].partition("\n\nThe user attached")[0]
    # Where a prompt is one line, its line breaks are spelt out.
    exec(script.removeprefix("\\n\\n"), globals(), {"heard": prompt})
    if agent.pending == turn_id:
        agent.end("cancelled" if agent.cancelled.is_set() else "end_turn")


def cancel_on_ctrl_c():
    """On a thread of its own, woken by the signal itself.

    A handler runs on the main thread, and misses a signal that comes just as that begins to read.
    """
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGINT, lambda *_: None)

    def listen():
        while True:
            if signal.SIGINT in os.read(woken, 64):
                agent.cancelled.set()

    threading.Thread(target=listen, daemon=True).start()


agent = DIALECTS[DIALECT](write)
globals().update({name: getattr(agent, name) for name in dir(agent) if name[0] != "_"})
if DIALECT == "pty":
    cancel_on_ctrl_c()
exec(os.environ.get("BEFORE", ""))
agent.answer = globals().get("answer")
agent.greet()
if DIALECT == "exec":
    turn(0, agent.hear(sys.stdin.buffer.read().decode()))
    sys.exit()
for heard_line in sys.stdin.buffer:
    with open(LOG, "ab", buffering=0) as log:
        log.write(heard_line)
    if (asked := agent.hear(heard_line.decode())) is not None:
        threading.Thread(target=turn, args=(agent.pending, asked), daemon=True).start()
exec(os.environ.get("AFTER", ""))
