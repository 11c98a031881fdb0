"""What drawing a large card costs, in real kernels: time beside the floor, and peak memory."""

from contextlib import closing

import numpy as np

from benchmarks.turns import CLIENTS, LARGE, timed
from tests.support.helpers import ROOT
from tests.support.kernel import Kernel

KERNELS = 5
CASES = {name: LARGE[name] for name in ("markdown", "diff")}
CASES["huge"] = "2,000,000 characters of dense Markdown"
# Linux's own figure, as that of getrusage() is inherited from the parent.
PEAK_MB = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1e3"


def measure(client, prompt):
    """Seconds for a kernel's first such turn, for its second, and with no card; and its peak MB."""
    load, magic, python = CLIENTS[client]
    with closing(Kernel(ROOT)) as kernel:
        for cell in (load, f"{magic}\ngive:bold", f"{magic}\ngive:second", python):
            timed(kernel, cell)
        first, peak = timed(kernel, f"{magic}\ngive:{prompt}")[0], kernel.value(PEAK_MB)
        later = f"{magic}\ngive:{prompt}", f"reply = ask('give:{prompt}')"
        return first, *(timed(kernel, cell)[0] for cell in later), peak


def main():
    print(
        "| measure | floor, ms | first, ms | ratio | second, ms | ratio | no card, ms | peak MB |"
    )
    print("|---" * 8 + "|")
    for prompt, label in CASES.items():
        rounds = [[measure(client, prompt) for client in CLIENTS] for _ in range(KERNELS)]
        floor, ours = (np.median(runs, axis=0) for runs in zip(*rounds, strict=True))
        drawn = " | ".join(f"{ours[n] * 1e3:.0f} | {ours[n] / floor[n]:.1f}" for n in (0, 1))
        print(f"| {label} | {floor[0] * 1e3:.0f} | {drawn} | {ours[2] * 1e3:.0f} | {ours[3]:.0f} |")


if __name__ == "__main__":
    main()
