"""Times us beside the floor and the peers, in real kernels and against one instant agent.

Each figure is a median over fresh kernels, which take turns. Starting a kernel or a server is free.
"""

import json
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from benchmarks.peer_clients import ACPX, FLOOR, OURS, PEERS, THREE, started

KERNELS = 5
WARM_TURNS, WARM_SECONDS = 30, 2
FIRST, WARM, CHUNKS = "load and first answer", "warm turn", "20,000 chunks"
COMPARED = "three 1 s agents compared"
#: How many times faster than the best peer.
TARGETS = {FIRST: 6, WARM: 1, CHUNKS: 4, COMPARED: 4}
COMPARE = {
    OURS: f"%%acp {','.join(THREE)}\ngive:second",
    ACPX: f"%%bash\nacpx compare {' '.join(THREE)} give:second",
}


def timed(action, *arguments, **keywords):
    began = time.perf_counter()
    result = action(*arguments, **keywords)
    return time.perf_counter() - began, result


def shown(run):
    return run.text + "".join(str(output) for output in run.outputs)


def hello(kernel):
    seconds, run = timed(kernel.ask, "give:hello")
    return seconds, "Hello." not in shown(run)


def measure(client, kernel):
    figures = {FIRST: timed(kernel.run, client.load)[0] if client.load else 0}
    figures[FIRST] += hello(kernel)[0]
    warm = []
    while len(warm) < WARM_TURNS and sum(seconds for seconds, _ in warm) < WARM_SECONDS:
        warm.append(hello(kernel))
    figures[WARM] = median(seconds for seconds, _ in warm)
    figures["warm answers lost, %"] = 100 * mean(lost for _, lost in warm)
    figures[CHUNKS], run = timed(kernel.ask, "give:chunks")
    figures["chunks lost"] = 20_000 - len(set(re.findall(r"w\d{5}", shown(run))))
    lost = figures["warm answers lost, %"] or figures["chunks lost"]
    assert client in PEERS or not lost, figures
    figures["messages"] = len(run.messages)
    figures["MB"] = sum(len(json.dumps(message["content"])) for message in run.messages) / 1e6
    if client in COMPARE:
        figures[COMPARED], run = timed(kernel.run, COMPARE[client], live=True)
        assert shown(run).count("Hello.") >= len(THREE), shown(run) + run.error
    return figures


def report(medians):
    print("| measure | " + " | ".join(client.name for client in medians) + " | lead | target |")
    print("|---" * (len(medians) + 3) + "|")
    for name, ours in medians[OURS].items():
        scale, unit = (1000, ", ms") if name in TARGETS else (1, "")
        cells = [f"{f[name] * scale:,.1f}" if name in f else "" for f in medians.values()]
        lead = verdict = ""
        if target := TARGETS.get(name):
            times = min(medians[peer][name] for peer in PEERS if name in medians[peer]) / ours
            lead, verdict = f"{times:.1f}x", f"{target}x: {'met' if times >= target else 'missed'}"
        print(f"| {name}{unit} | {' | '.join(cells)} | {lead} | {verdict} |")


def main():
    samples = {client: defaultdict(list) for client in (FLOOR, OURS, *PEERS)}
    for _ in range(KERNELS):
        for client, figures in samples.items():
            with tempfile.TemporaryDirectory() as home, started(client, Path(home)) as kernel:
                for name, figure in measure(client, kernel).items():
                    figures[name].append(figure)
    report({c: {name: median(f) for name, f in found.items()} for c, found in samples.items()})


if __name__ == "__main__":
    main()
