"""Times turns in real kernels, beside the floor. Each figure is a median over fresh kernels."""

import json
import time
from collections import defaultdict
from contextlib import closing
from itertools import product
from statistics import median

import psutil

from benchmarks.floor import AGENT
from tests.support.helpers import ROOT
from tests.support.kernel import Kernel

KERNELS = 7
WARM_TURNS = 100
CLIENTS = {
    "floor": ("%load_ext benchmarks.floor", "%%floor", "from benchmarks.floor import ask"),
    "ours": (
        "%load_ext acp_magic\nimport acp_magic as acp\n"
        f"acp.register_agent(acp.Agent('a', {AGENT}))",
        "%%acp a",
        "ask = acp.manager.sessions()[0].ask",
    ),
}
LARGE = {
    "chunks": "20,000 chunks",
    "markdown": "20,000 chunks of dense Markdown",
    "code": "one 1 MB code block",
    "tools": "2,000 tool calls",
    "diff": "a diff of a 10,000-line file",
}
#: A fresh kernel gives only one such figure, so these take more kernels.
FIRST_ANSWERS = {"hello": "load and first answer", "bold": "load and first answer, in Markdown"}
FIRST_KERNELS = 21
TARGETS = {"load and first answer": 2, "warm turn": 1.2, "20,000 chunks": 2}


def timed(kernel, code):
    began = time.perf_counter()
    run = kernel.run(code, live=True)
    seconds = time.perf_counter() - began
    assert not run.error, run.error
    return seconds, run


def first_answer(load, magic, prompt):
    with closing(Kernel(ROOT)) as kernel:
        return timed(kernel, load)[0] + timed(kernel, f"{magic}\ngive:{prompt}")[0]


def warm_turns():
    """The clients alternate, so that a change in the machine's speed falls on both."""
    with closing(Kernel(ROOT)) as floor, closing(Kernel(ROOT)) as ours:
        kernels, seconds = {"floor": floor, "ours": ours}, defaultdict(list)
        for client, kernel in kernels.items():
            kernel.run(CLIENTS[client][0])
        for _, (client, kernel) in product(range(WARM_TURNS), kernels.items()):
            seconds[client].append(timed(kernel, f"{CLIENTS[client][1]}\ngive:hello")[0])
    return {client: median(figures) for client, figures in seconds.items()}


def measure(load, magic, python):
    kernel = Kernel(ROOT)
    try:
        process = psutil.Process(kernel.value("__import__('os').getpid()"))
        times, bare = {}, process.memory_info().rss
        times["load"] = timed(kernel, load)[0]
        timed(kernel, f"{magic}\ngive:hello")
        times["20,000 chunks"], run = timed(kernel, f"{magic}\ngive:chunks")
        assert run.text.split()[:20_000] == [f"w{n:05}" for n in range(20_000)], "text was lost"
        timed(kernel, f"{magic}\ngive:second")  # Slow enough to load the widgets.
        costs = {
            "messages for 20,000 chunks": len(run.messages),
            "MB for 20,000 chunks": len(json.dumps([m["content"] for m in run.messages])) / 1e6,
            "MB added to the kernel": (process.memory_info().rss - bare) / 1e6,
        }
        family = [process, *process.children(recursive=True)]
        before = sum(sum(member.cpu_times()[:2]) for member in family)
        time.sleep(2)
        idle = sum(sum(member.cpu_times()[:2]) for member in family) - before
        costs["CPU ms in 2 s idle"] = idle * 1000
        kernel.run(python)
        for prompt, label in LARGE.items():
            if label not in times:
                times[label] = timed(kernel, f"{magic}\ngive:{prompt}")[0]
            times[f"{label}, from Python"] = timed(kernel, f"reply = ask('give:{prompt}')")[0]
        return times, costs
    finally:
        kernel.close()


def main():
    times, costs = (defaultdict(lambda: defaultdict(list)) for _ in range(2))
    for _, prompt, client in product(range(FIRST_KERNELS), FIRST_ANSWERS, CLIENTS):
        times[FIRST_ANSWERS[prompt]][client].append(first_answer(*CLIENTS[client][:2], prompt))
    for _ in range(KERNELS):
        for client, seconds in warm_turns().items():
            times["warm turn"][client].append(seconds)
        for client, cells in CLIENTS.items():
            for table, figures in zip((times, costs), measure(*cells), strict=True):
                for name, figure in figures.items():
                    table[name][client].append(figure)
    print("| measure | floor, ms | acp-magic, ms | ratio | target |\n|---|---|---|---|---|")
    for name, figures in times.items():
        floor, ours = (median(figures[client]) * 1000 for client in CLIENTS)
        target = TARGETS.get(name)
        verdict = f"{target}x: {'met' if ours <= target * floor else 'missed'}" if target else ""
        print(f"| {name} | {floor:.1f} | {ours:.1f} | {ours / floor:.2f}x | {verdict} |")
    print("\n| cost | floor | acp-magic |\n|---|---|---|")
    for name, figures in costs.items():
        print(f"| {name} | {median(figures['floor']):.3g} | {median(figures['ours']):.3g} |")


if __name__ == "__main__":
    main()
