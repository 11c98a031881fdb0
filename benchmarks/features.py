"""Each feature beyond a plain turn, small and large, through the magics and through Python.

Each figure is the better of two runs in one kernel, so the first use of a library is left out.
"""

import tempfile
from pathlib import Path

from benchmarks.floor import AGENT
from benchmarks.turns import timed
from benchmarks.workspaces import make_repository
from tests.support.kernel import Kernel

LOAD = f"""
%load_ext acp_magic
import acp_magic as acp, numpy as np, pandas as pd
acp.set_custom_agents(acp.Agent(name, {AGENT}) for name in "abcd")
"""
FORGET = "acp.manager.kill_all(); acp.manager.replies.clear(); s = acp.manager.spawn('a')\n"
TURNS = FORGET + "for _ in range({}): s.ask('give:hello')"
ASK = "s.ask('give:hello', "
#: What is timed, its sizes, what sets it up, and the two ways to do it.
FEATURES = [
    ("a metrics table, turns", (10, 10_000), TURNS, "%acp_metrics", "acp.metrics()"),
    ("an HTML export, turns", (10, 10_000), TURNS, "%acp_export a.html", "s.export('a.html')"),
    ("a Markdown export, turns", (10, 10_000), TURNS, "%acp_export a.md", "s.export('a.md')"),
    (
        "a follow-up, earlier turns",
        (10, 10_000),
        TURNS,
        "%acp a --session {s.id} give:hello",
        ASK + ")",
    ),
    (
        "a table of tool calls, calls",
        (2000, 20_000),
        FORGET + "for _ in range({} // 2000): s.ask('give:tools')",
        "%acp_metrics --tools",
        "acp.metrics(tools=True)",
    ),
    (
        "a turn with a frame, rows",
        (100, 10_000_000),
        FORGET + "df = pd.DataFrame(np.random.default_rng(0).random(({}, 5)))",
        "%acp a --session {s.id} --with df give:hello",
        ASK + "attach='df')",
    ),
    (
        "a turn with a prompt of, characters",
        (100, 5_000_000),
        FORGET + "prompt = 'give:hello ' + 'word ' * ({} // 5)",
        "get_ipython().run_cell_magic('acp', '--session ' + s.id, prompt)",
        "s.ask(prompt)",
    ),
    (
        "a batch with its summary, runs",
        (4, 1000),
        FORGET + "n = {}",
        "%acp a -n {n} give:hello",
        "acp.batch(['give:hello'], 'a', repeats=n).summary()",
    ),
    (
        "four agents in private copies, files",
        (50, 50_000),
        FORGET + "files = '{}'",
        "%acp a,b,c,d --isolate --cwd {files} give:hello",
        "acp.compare('a,b,c,d', 'give:hello', isolate=True, cwd=files)",
    ),
]


def best(kernel, code):
    """Magics expand no braces, so they are filled in here."""
    cell = kernel.value(f"f{code!r}") if code.startswith("%") else f"result = {code}"
    times = []
    for _ in range(2):
        times.append(timed(kernel, cell)[0])
        timed(kernel, "for session in acp.manager.sessions()[1:]: session.kill()")
    return min(times) * 1000


def main():
    with tempfile.TemporaryDirectory() as folder:
        for files in FEATURES[-1][1]:
            make_repository(Path(folder, str(files)), files)
        kernel = Kernel(folder)
        kernel.patience_s = 600  # Removing the copies can take a slow disk a minute.
        try:
            timed(kernel, LOAD)
            print("| feature | size | magic, ms | Python, ms |\n|---|---|---|---|")
            for name, sizes, set_up, *ways in FEATURES:
                for size in sizes:
                    timed(kernel, set_up.format(size))
                    magic, python = (best(kernel, way) for way in ways)
                    print(f"| {name} | {size:,} | {magic:,.0f} | {python:,.0f} |", flush=True)
            timed(kernel, FORGET)
        finally:
            kernel.close()


if __name__ == "__main__":
    main()
