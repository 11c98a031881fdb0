"""How sure a rate or a difference is."""

from math import ceil, comb, sqrt
from statistics import NormalDist

import numpy as np

#: Of each side.
TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - TAIL)
#: More evidence "would settle it" if it would do so four times in five.
_Z_POWER = NormalDist().inv_cdf(0.8)
_DRAWS = 100_000
#: With fewer differences, even all on one side is no surprise.
_FEWEST_DIFFERENCES, _FEWEST_REPEATS = 6, 4


def interval(shares: np.ndarray, runs: int) -> tuple[float, float]:
    """A 95% Wilson interval, at the number of independent trials that these tasks are worth.

    That is the number of tasks if repeats always agree, and nears `runs` as tasks grow alike.
    With a single task the interval is about that task, and every run is a trial.
    """
    count, rate = len(shares), float(shares.mean())
    if count == 1:
        trials = float(runs)
    else:
        agreement = float(shares.var()) / (rate * (1 - rate)) if 0 < rate < 1 else 1.0
        # A few tasks can look alike by chance, so the estimate is drawn towards the worst case.
        trials = min(runs, count / min(1.0, agreement + 2 / count))
    pull = _Z**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    reach = _Z * sqrt((rate * (1 - rate) + pull / 4) / trials) / (1 + pull)
    return (0.0 if rate == 0 else centre - reach), (1.0 if rate == 1 else centre + reach)


def chance_of_lead(differences: np.ndarray) -> float:
    """The p-value of a sign-flip test on the per-task differences."""
    generator = np.random.default_rng(0)
    sizes, counts = np.unique(np.abs(differences).round(9), return_counts=True)
    sums = np.zeros(_DRAWS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * generator.binomial(count, 0.5, _DRAWS) - count)
    return float(np.mean(sums >= differences.sum() - 1e-5))


def chance_on_one_task(best: np.ndarray, other: np.ndarray) -> float:
    """The p-value of a permutation test on the runs' scores. For passes, that is Fisher's test."""
    both, runs = np.concatenate([best, other]), len(best)
    if np.isin(both, (0, 1)).all():
        won, passes = round(best.sum()), round(both.sum())
        ways = sum(comb(runs, k) * comb(len(other), passes - k) for k in range(won, passes + 1))
        return ways / comb(len(both), passes)
    values, counts = np.unique(both, return_counts=True)
    drawn = np.random.default_rng(0).multivariate_hypergeometric(counts, runs, _DRAWS // 5)
    return float(np.mean(drawn @ values >= best.sum() - 1e-9))


def tasks_needed(differences: np.ndarray) -> int:
    """In all, for a gap like this one to be clear. Its mean must be above 0."""
    spread = _Z * sqrt(np.mean(differences**2)) + _Z_POWER * differences.std()
    differing = np.count_nonzero(differences) / len(differences)
    fewest = _FEWEST_DIFFERENCES + 2 * (differing < 1)
    return ceil(max((spread / differences.mean()) ** 2, fewest / differing))


def repeats_needed(best: np.ndarray, other: np.ndarray) -> int:
    """The same on one task."""
    gap = best.mean() - other.mean()
    spread = _Z * sqrt(2) * np.concatenate([best, other]).std()
    spread += _Z_POWER * sqrt(best.var() + other.var())
    return ceil(max((spread / gap) ** 2, _FEWEST_REPEATS))
