"""Who is ahead in a batch, and how far to trust that.

Repeats of one task are alike, so the task is the unit: each counts once, at the mean of its runs.
A run that crashed or timed out has not passed, or crashing would raise the rate. A lead must hold
even if every run that is in doubt had gone against the leader.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acp_magic.core.events import SCORABLE
from acp_magic.render import significance

#: The task and the target of each planned run that has no row.
type Unfinished = Sequence[tuple[Hashable, str]]

_FIGURES = "working_s input_tokens output_tokens cost_usd estimated_cost_usd score"
_JUDGES = "judge_cost_usd judge_estimated_cost_usd"


def flag(metrics: pd.DataFrame, name: str) -> pd.Series[bool]:
    """A column that a table may lack."""
    return metrics.reindex(columns=[name])[name].astype("boolean").fillna(False).astype(bool)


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
    figures = metrics.reindex(columns=f"{_FIGURES} {_JUDGES}".split()).astype("Float64")
    return figures.assign(
        target=metrics["target"].astype(object),
        task=tasks,
        missed=flag(metrics, "unavailable"),
        fetched=flag(metrics, "fetched_upstream"),
        model_labelled=flag(metrics, "model_labelled"),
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


def _by_task(runs: pd.DataFrame, points: pd.Series[float]) -> dict[str, pd.DataFrame]:
    """For each target, a row per task: the mean and the number of its runs' points."""
    parts: list[Any] = ["mean", "size", *[list] * (runs["task"].nunique() == 1)]
    return {
        str(target): of_target.groupby("task")["points"].agg(parts)
        for target, of_target in runs.assign(points=points).groupby("target", sort=False)
    }


def _is_ahead(best: pd.DataFrame, other: pd.DataFrame) -> bool:
    if "list" in best:
        chance = significance.chance_on_one_task(*_points(best, other))
    else:
        chance = significance.chance_of_lead(_differences(best, other))
    return chance < significance.TAIL


def _points(*of_one_task: pd.DataFrame) -> list[np.ndarray]:
    return [np.array(task["list"].item(), float) for task in of_one_task]


def _differences(best: pd.DataFrame, other: pd.DataFrame) -> np.ndarray:
    return (best["mean"] - other["mean"]).dropna().to_numpy(float).round(9)


class Standings:
    def __init__(self, metrics: pd.DataFrame, unfinished: Unfinished = ()) -> None:
        numbers: dict[Hashable, int] = {}
        runs = _classified(metrics, [numbers.setdefault(t, len(numbers)) for t in metrics["task"]])
        absent = [(numbers.setdefault(task, len(numbers)), target) for task, target in unfinished]
        self.runs, self.task_names, scored = runs, list(numbers), _scored(runs)
        score = scored["score"].fillna(scored["success"].astype(float)).astype(float)
        #: Some check said more than yes or no, so the mean score decides.
        self.is_graded = bool(
            score.between(0, 1, "neither").any() or scored["model_labelled"].any()
        )
        #: Runs that were answered, and whose check gave no result.
        self.unchecked = scored["answered"] & ~scored["judged"]
        lacks_score = scored["answered"] & scored["score"].isna() & self.is_graded
        scored = scored.assign(
            points=score, doubtful=scored["missed"] | self.unchecked | lacks_score
        )
        self.passes = _by_task(scored, scored["success"].astype(float))
        self.scores = _by_task(scored, score)
        padding = pd.DataFrame(absent, columns=["task", "target"])
        padding = padding.assign(points=0.0, doubtful=True, fetched=False)
        planned = pd.concat([scored, padding], ignore_index=True) if absent else scored
        self._at_worst = _by_task(planned, planned["points"].mask(planned["fetched"], 0))
        self._at_best = _by_task(planned, planned["points"].mask(planned["doubtful"], 1))

    def mean(self, target: str) -> float:
        return round(float(self.scores[target]["mean"].mean()), 9)

    def shown(self, target: str) -> str:
        return f"{self.mean(target):.2f}" if self.is_graded else f"{self.mean(target):.0%}"

    def is_clear(self, best: str, other: str) -> bool:
        return _is_ahead(self._at_worst[best], self._at_best[other])

    def rests_on_doubt(self, best: str, other: str) -> bool:
        """For a lead that is not clear."""
        ours, theirs = self.scores[best], self.scores[other]
        return ("list" not in ours or ours.index.equals(theirs.index)) and _is_ahead(ours, theirs)

    def advice(self, best: str, other: str) -> str:
        """What would settle a lead that is not clear."""
        ours, theirs = self.scores[best], self.scores[other]
        if not (differences := _differences(ours, theirs)).sum() > 0:
            return "More tasks would help to tell."
        if "list" in ours:
            noun, more = "repeat", significance.repeats_needed(*_points(ours, theirs))
            more -= int(ours["size"].item())
        else:
            noun, more = "task", significance.tasks_needed(differences) - len(differences)
        more = int(float(f"{max(more, 1):.2g}"))
        return f"If the gap holds, about {more:,} more {noun}{'s' * (more > 1)} would settle it."
