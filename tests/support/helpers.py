import contextlib
import subprocess
import sys
import time
from pathlib import Path

import psutil

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parents[1]
SCRIPTED = [sys.executable, "-S", str(Path(__file__).with_name("scripted_agent.py"))]
LOAD = f"""
%load_ext acp_magic
import acp_magic as acp
acp.register_agent(acp.Agent("fake", {SCRIPTED!r}))
"""


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def in_runs(client, call, values=range(2), file="answers.jsonl"):
    """`call(value)` under a recording, each as in another run of the notebook."""
    results = []
    for value in values:
        with client.recording(file):
            results.append(call(value))
    return results


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def make_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def find_python(version, folder):
    """The one on PATH, or else one that is installed in `folder`."""
    script = Path(__file__).parents[1] / "find_python.sh"
    return subprocess.check_output([script, version, folder], text=True).strip()


def descendants(process, *attributes):
    """Facts on each of them. One that ends while it is being read is left out."""
    found = []
    for child in process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            found.append(child.as_dict(["pid", *attributes]))
    return found


def sleepers_under(process):
    return [child["pid"] for child in descendants(process, "name") if child["name"] == "sleep"]
