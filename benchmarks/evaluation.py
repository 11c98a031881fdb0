"""Comparisons and recordings, against the agent that answers at once."""

import json
import tempfile
import time
from pathlib import Path
from statistics import median

import acp_magic as acp
from benchmarks.floor import AGENT


def seconds(action, times=1):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return median(once() for _ in range(times))


def turns(count, prompt="give:hello"):
    """The median turn of one conversation."""
    session = acp.manager.spawn("a")
    return seconds(lambda: session.ask(prompt)._repr_mimebundle_(), count)


def main():
    names = [chr(ord("a") + n) for n in range(16)]
    acp.set_custom_agents(acp.Agent(name, AGENT) for name in names)
    rows = [
        (
            "three 1 s agents compared",
            seconds(lambda: acp.compare(names[:3], "give:second"), 5),
            "1,300",
        ),
        ("sixteen 1 s agents compared", seconds(lambda: acp.compare(names, "give:second"), 3), ""),
        ("a batch of 1,000 runs", seconds(lambda: acp.batch(["give:hello"] * 1000, "a")), ""),
    ]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "answers.jsonl")
        with acp.recording(file, "record"):
            rows.append(("a turn recorded to a new file", turns(200), ""))
            turns(10_000)
            rows.append(("a turn recorded to a file of 10,000", turns(200), "as above"))
        rows.append(("opening that file", seconds(lambda: acp.recording(file), 5), "100"))
        longer = Path(folder, "longer.jsonl")
        longer.write_text(file.read_text().replace("Hello.", "Hello. " * 200))
        rows.append(("the same, at 2 kB a turn", seconds(lambda: acp.recording(longer), 5), "100"))
        parsing = seconds(lambda: list(map(json.loads, longer.read_bytes().splitlines())), 5)
        rows.append(("parsing each line of that", parsing, ""))
        with acp.recording(file, "replay"):
            replayed = turns(500)
        rows.append(("a warm live turn, with its card", turns(500), ""))
        rows.append(("a replayed turn, with its card", replayed, "less than that"))
    rows.append((f"a metrics table of {len(acp.metrics()):,} turns", seconds(acp.metrics, 3), ""))
    acp.manager.kill_all()
    print("| measure | ms | target, ms |\n|---|---|---|")
    for name, taken, target in rows:
        print(f"| {name} | {taken * 1000:,.{2 if taken < 0.01 else 0}f} | {target} |")


if __name__ == "__main__":
    main()
