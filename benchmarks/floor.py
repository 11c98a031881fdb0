"""The floor: the least that any client must do. It checks nothing, and prints once."""

import json
import subprocess
import sys
from pathlib import Path

AGENT = [sys.executable, str(Path(__file__).with_name("instant_agent.py"))]
_agent = None


def _call(method, **params):
    _agent.stdin.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")
    _agent.stdin.flush()
    chunks = []
    while "id" not in (message := json.loads(_agent.stdout.readline())):
        update = message["params"]["update"]
        chunks.append(update.get("title") or update["content"]["text"])
    return "".join(chunks)


def ask(prompt):
    global _agent
    if _agent is None:
        _agent = subprocess.Popen(
            AGENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        _call("initialize")
        _call("session/new")
    return _call("session/prompt", prompt=[{"text": prompt}])


def load_ipython_extension(shell):
    shell.register_magic_function(lambda _, cell: print(ask(cell)), "cell", "floor")
