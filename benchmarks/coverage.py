"""How often a batch's 95% interval holds the true rate, and how often a lead is called by luck."""

from functools import partial

import numpy as np

from acp_magic.render.significance import chance_of_lead, interval

BATCHES = 4000
LEADS = 1000
SIZES = [(3, 3), (5, 1), (5, 5), (10, 3), (20, 1), (20, 3), (50, 5), (200, 3)]
# Each task's chance of a pass is drawn from a beta distribution with these parameters.
TASKS = {
    "alike, 50%": (50, 50),
    "mixed, 60%": (0.9, 0.6),
    "easy or hard, 50%": (0.1, 0.1),
    "mostly easy, 90%": (1.8, 0.2),
    "mostly hard, 15%": (0.3, 1.7),
}


def coverage(shape, tasks, repeats, batches=BATCHES, pooled=False):
    generator = np.random.default_rng(1)
    shares = generator.binomial(repeats, generator.beta(*shape, (batches, tasks))) / repeats
    if pooled:
        shares = shares.mean(axis=1, keepdims=True)
    bounds = np.array([interval(batch, tasks * repeats) for batch in shares])
    truth = shape[0] / sum(shape)
    return np.mean((bounds[:, 0] <= truth) & (truth <= bounds[:, 1]))


def clear_leads(first, second, tasks, repeats, batches=LEADS):
    """The share of batches in which either of two agents is said to lead clearly."""
    generator = np.random.default_rng(2)
    ours, theirs = (
        generator.binomial(repeats, generator.beta(*shape, (batches, tasks))) / repeats
        for shape in (first, second)
    )
    return np.mean([chance_of_lead(gaps * np.sign(gaps.sum())) < 0.025 for gaps in ours - theirs])


def table(title, rows):
    print(f"\n| {title} | " + " | ".join(f"{t} x {r}" for t, r in SIZES) + " |")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, measure in rows.items():
        print(f"| {name} | " + " | ".join(f"{measure(*size):.1%}" for size in SIZES) + " |")


def main():
    mixed, alike, split = TASKS["mixed, 60%"], TASKS["alike, 50%"], TASKS["easy or hard, 50%"]
    table(
        "coverage, tasks x repeats",
        {
            **{name: partial(coverage, shape) for name, shape in TASKS.items()},
            "mixed, if runs were pooled": partial(coverage, mixed, pooled=True),
        },
    )
    table(
        "lead called clear",
        {
            "equal agents": partial(clear_leads, mixed, mixed),
            "equal, one steady and one erratic": partial(clear_leads, alike, split),
            "equal at 90%, one steady": partial(clear_leads, (90, 10), (0.18, 0.02)),
            "90% against 60%": partial(clear_leads, TASKS["mostly easy, 90%"], mixed),
        },
    )


if __name__ == "__main__":
    main()
