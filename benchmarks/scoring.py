"""Scored runs in private copies, beside the agent and the check alone.

The floor starts the same agent and runs the same check, in folders that were made beforehand.
Figures are medians of alternating rounds.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd

import acp_magic as acp
from benchmarks.floor import AGENT
from benchmarks.workspaces import make_repository

TASKS, REPEATS, WORKERS, ROUNDS = 12, 2, 4, 5
PYTEST = f"{sys.executable} -m pytest -q"
GIT = "git -c user.name=bench -c user.email=bench@example.invalid"
MESSAGES = [
    {"id": 1, "method": "initialize"},
    {"id": 2, "method": "session/new"},
    {"id": 3, "method": "session/prompt", "params": {"prompt": [{"text": "give:fix"}]}},
]
shell = partial(subprocess.run, shell=True, capture_output=True)


def make_history(root, files):
    """Each commit adds a function with a bug, and its test. Returns the commits, oldest first."""
    make_repository(root, files - 2)
    for number in range(TASKS):
        functions = [f"def add{n}(a, b): return a {'+-'[n == number]} b" for n in range(number + 1)]
        tests = [f"def test_{n}(): assert calc.add{n}(1, 2) == 3" for n in range(number + 1)]
        (root / "calc.py").write_text("\n".join([*functions, ""]))
        (root / "test_calc.py").write_text("\n".join(["import calc", *tests, ""]))
        shell(f"git add . && {GIT} commit -qm {number}", cwd=root, check=True)
    return [f"HEAD~{back}" for back in reversed(range(TASKS))]


def floor(root, refs, check, workers, *, with_agent=True):
    def one(folder):
        if with_agent:
            sent = "".join(json.dumps(message) + "\n" for message in MESSAGES)
            subprocess.run(AGENT, cwd=folder, input=sent.encode(), capture_output=True, check=True)
        assert shell(check, cwd=folder).returncode == (not with_agent)

    with tempfile.TemporaryDirectory() as top, ThreadPoolExecutor(workers) as pool:
        folders = [tempfile.mkdtemp(dir=top) for _ in refs]
        for ref, folder in zip(refs, folders, strict=True):
            shell(f"git archive {ref} | tar -x -C {folder}", cwd=root, check=True)
        return seconds(lambda: list(pool.map(one, folders)))


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def batch(root, tasks, check, **options):
    def run():
        result = acp.batch(tasks, "instant", cwd=root, check=check, **options)
        acp.manager.kill_all()
        assert all(reply.passed and reply.metrics["sandboxed"] for reply in result.replies)

    return seconds(run)


def medians(*measures):
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [median(column) for column in zip(*rounds, strict=True)]


def overhead(root, files):
    runs, check = 20 if files < 1000 else 3, "grep -q 'a + b' calc.py"

    def alone():
        acp.ask("instant", "give:fix", cwd=root, isolate=True, check=check)
        acp.manager.kill_all()

    least, many, one = medians(
        lambda: floor(root, ["HEAD"] * runs, check, 1) / runs,
        lambda: batch(root, ["give:fix"], check, repeats=runs, workers=1) / runs,
        lambda: seconds(alone),
    )
    print(f"| {files:,} | {many - least:.3f} | {one - least:.3f} |", flush=True)


def from_history(root, refs, label):
    tasks = pd.DataFrame({"prompt": "give:fix", "ref": refs})
    ours, least, untouched = medians(
        lambda: batch(root, tasks, PYTEST, repeats=REPEATS, workers=WORKERS),
        lambda: floor(root, refs * REPEATS, PYTEST, WORKERS),
        lambda: floor(root, refs, PYTEST, WORKERS, with_agent=False),
    )
    ratios = f"{ours / least:.2f} | {least + untouched:.1f} | {ours / (least + untouched):.2f}"
    print(f"| {label} | {ours:.1f} | {least:.1f} | {ratios} |", flush=True)


def main():
    acp.register_agent(acp.Agent("instant", AGENT))
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        refs = make_history(Path(small), 50)
        make_history(Path(large), 5000)
        print("| files | a run of a batch, s | a single turn, s |\n|---|---|---|")
        overhead(small, 50)
        overhead(large, 5000)
        print("\n| pytest | batch, s | floor, s | ratio | with the untouched runs, s | ratio |")
        print("|---|---|---|---|---|---|")
        from_history(small, refs, "with the installed plug-ins")
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        from_history(small, refs, "with none")


if __name__ == "__main__":
    main()
