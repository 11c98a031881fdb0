"""What a batch shows about each agent, and how far to trust it.

Repeats of one task are alike, so the task is the unit: each counts once, at the share of its runs
that passed. A run that crashed or timed out has not passed, or crashing would raise the rate.
A lead must hold even if every run that never happened had gone against the leader.
"""

from collections.abc import Hashable, Sequence
from math import comb, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from acp_magic.core.events import CHECK_RAISED, SCORABLE

#: Every run has exactly one of these.
OUTCOMES = ("passed", "wrong", "denied", "errors", "timeouts", "unchecked")

_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)
_SIGN_FLIPS = 100_000
_TYPES = {
    **dict.fromkeys(("runs", "tasks"), "Int64"),
    **dict.fromkeys(("pass_rate", "ci_low", "ci_high"), "Float64"),
    "clear_lead": "boolean",
    **dict.fromkeys(OUTCOMES, "Int64"),
    **dict.fromkeys(("median_s", "median_tokens", "median_cost_usd", "total_cost_usd"), "Float64"),
}


def summarise(
    metrics: pd.DataFrame, unfinished: Sequence[tuple[Hashable, str]] = ()
) -> pd.DataFrame:
    """A row per target, best first. `.attrs["verdict"]` says whether the lead is clear.

    `unfinished` has the task and the target of each planned run that has no row.
    """
    numbers: dict[Hashable, int] = {}
    runs = _classified(
        metrics, [numbers.setdefault(task, len(numbers)) for task in metrics["task"]]
    )
    absent = [(numbers.setdefault(task, len(numbers)), target) for task, target in unfinished]
    scored = _scored(runs)
    padding = pd.DataFrame(absent, columns=["task", "target"]).assign(success=False, missed=True)
    planned = pd.concat([scored, padding]) if absent else scored
    scores = _shares(scored, scored["success"])
    at_worst = _shares(planned, planned["success"])
    at_best = _shares(planned, planned["success"] | planned["missed"])
    rows = {
        target: {**_figures(of_target), **_rate(scores.get(str(target)))}
        for target, of_target in runs.groupby("target", sort=False)
    }
    ranked = sorted(scores, key=lambda target: -round(rows[target]["pass_rate"], 9))
    clear, verdict = _verdict({target: scores[target] for target in ranked}, at_worst, at_best)
    if len(ranked) > 1:
        for target in ranked:
            rows[target]["clear_lead"] = clear and target == ranked[0]
    order = list(dict.fromkeys([*ranked, *rows]))
    summary = pd.DataFrame(
        {
            name: pd.Series([rows[target].get(name) for target in order], dtype=dtype)
            for name, dtype in _TYPES.items()
        }
    ).set_axis(pd.Index(order, name="target"))
    summary.attrs["verdict"] = " ".join([verdict, *_caveats(metrics, len(unfinished))])
    return summary


def _shares(runs: pd.DataFrame, success: pd.Series[bool]) -> dict[str, pd.DataFrame]:
    """For each target, a row per task: the share of its runs that succeeded, and their number."""
    return {
        str(target): of_target.groupby("task")["success"].agg(["mean", "size"])
        for target, of_target in runs.assign(success=success).groupby("target", sort=False)
    }


def _caveats(metrics: pd.DataFrame, unfinished: int) -> list[str]:
    def counted(count: int, noun: str) -> str:
        return f"{count:,} {noun}{'' if count == 1 else 's'}"

    down = metrics.loc[metrics["unavailable"].astype(bool), "target"].value_counts(sort=False)
    raised = (
        metrics["error"].astype("string").str.extract(rf"^{CHECK_RAISED} (\w+)")[0].value_counts()
    )
    return [
        *(
            f"{counted(n, 'run')} never happened, as {who} was unavailable."
            for who, n in down.items()
        ),
        *[f"{counted(unfinished, 'run')} never happened, as the batch ended early."]
        * bool(unfinished),
        *(f"{CHECK_RAISED} {name} on {counted(n, 'answer')}." for name, n in raised.items()),
    ]


def _classified(metrics: pd.DataFrame, tasks: list[int]) -> pd.DataFrame:
    metrics = metrics.reset_index(drop=True)
    status, passed = metrics["status"], metrics["passed"].astype("boolean")
    first_that_holds = {
        "passed": passed,
        "timeouts": status == "timeout",
        "errors": ~status.isin(SCORABLE),
        "denied": metrics["denied"].astype("Int64") > 0,
        "wrong": ~passed,
    }
    holds = [series.fillna(False).to_numpy(bool) for series in first_that_holds.values()]
    figures = metrics[["working_s", "input_tokens", "output_tokens", "cost_usd"]].astype("Float64")
    return figures.assign(
        target=metrics["target"].astype(object),
        task=tasks,
        missed=metrics["unavailable"].astype(bool),
        outcome=np.select(holds, list(first_that_holds), "unchecked"),
        success=holds[0],
        judged=passed.notna(),
        answered=status.isin(SCORABLE),
    )


def _scored(runs: pd.DataFrame) -> pd.DataFrame:
    """Without tasks that were answered but never once judged."""
    by_task = runs.groupby("task")
    has_check = by_task["judged"].transform("any") | ~by_task["answered"].transform("any")
    return runs[has_check & bool(runs["judged"].any())]


def _figures(runs: pd.DataFrame) -> dict[str, Any]:
    # Of answers only: a quick crash is not speed.
    answers = runs[runs["answered"]]

    def median(values: pd.Series[float]) -> float | None:
        return None if values.empty or values.hasnans else values.median()

    return {
        "runs": len(runs),
        **dict.fromkeys(OUTCOMES, 0),
        **{str(name): count for name, count in runs["outcome"].value_counts().items()},
        "median_s": median(answers["working_s"]),
        "median_tokens": median(answers["input_tokens"] + answers["output_tokens"]),
        "median_cost_usd": median(answers["cost_usd"]),
        "total_cost_usd": runs["cost_usd"].sum(skipna=False),
    }


def _rate(tasks: pd.DataFrame | None) -> dict[str, float]:
    if tasks is None:
        return {"tasks": 0}
    low, high = interval(tasks["mean"].to_numpy(), int(tasks["size"].sum()))
    return {"tasks": len(tasks), "pass_rate": tasks["mean"].mean(), "ci_low": low, "ci_high": high}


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
    sums = np.zeros(_SIGN_FLIPS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * generator.binomial(count, 0.5, _SIGN_FLIPS) - count)
    return float(np.mean(sums >= differences.sum() - 1e-5))


def _chance_on_one_task(best: pd.DataFrame, other: pd.DataFrame) -> float:
    """The p-value of Fisher's exact test."""
    (won, runs), (rival_won, rival_runs) = (
        (round(task["mean"].item() * task["size"].item()), task["size"].item())
        for task in (best, other)
    )
    passes = won + rival_won
    ways = sum(comb(runs, k) * comb(rival_runs, passes - k) for k in range(won, passes + 1))
    return ways / comb(runs + rival_runs, passes)


def _is_ahead(best: pd.DataFrame, other: pd.DataFrame) -> bool:
    if len(best) == 1 and best.index.equals(other.index):
        return _chance_on_one_task(best, other) < _TAIL
    return chance_of_lead((best["mean"] - other["mean"]).dropna().to_numpy()) < _TAIL


def _verdict(
    ranked: dict[str, pd.DataFrame],
    at_worst: dict[str, pd.DataFrame],
    at_best: dict[str, pd.DataFrame],
) -> tuple[bool, str]:
    """A lead is clear if it holds against every other target."""
    if not ranked:
        return False, "No answer was checked, so there is no pass rate."
    (best, tasks), *others = ranked.items()
    rate = tasks["mean"].mean()
    scope = "on this one task" if len(tasks) == 1 else f"over {len(tasks)} tasks"
    if not others:
        return False, f"{best} passed {rate:.0%} {scope}, with no other agent to compare."
    if level := [name for name, theirs in others if abs(theirs["mean"].mean() - rate) < 1e-9]:
        return False, f"{', '.join([best, *level[:-1]])} and {level[-1]} tie at {rate:.0%} {scope}."
    close = [
        (name, theirs) for name, theirs in others if not _is_ahead(at_worst[best], at_best[name])
    ]
    rival, theirs = (close or others)[0]
    gap = f"{rate:.0%} against {theirs['mean'].mean():.0%} for {rival}, {scope}"
    if close and _is_ahead(tasks, theirs):
        return False, f"{best} leads only if the missing runs would not have changed it: {gap}."
    if close:
        more = "repeats" if len(tasks) == 1 else "tasks"
        return False, f"{best} leads, but not clearly: {gap}. More {more} would help to tell."
    return True, f"{best} has a clear lead: {gap}."
