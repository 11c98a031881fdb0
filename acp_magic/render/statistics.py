"""What a batch shows about each agent: the summary, and its verdict."""

from typing import Any

import pandas as pd

from acp_magic.core.events import CHECK_RAISED
from acp_magic.core.text import counted
from acp_magic.render.significance import interval
from acp_magic.render.standings import Standings, Unfinished, flag
from acp_magic.render.tables import Captioned

#: Every run has exactly one of these.
OUTCOMES = ("passed", "wrong", "denied", "errors", "timeouts", "unchecked")

_TYPES = {
    **dict.fromkeys(("runs", "tasks"), "Int64"),
    **dict.fromkeys(("pass_rate", "ci_low", "ci_high", "mean_score"), "Float64"),
    "clear_lead": "boolean",
    **dict.fromkeys(OUTCOMES, "Int64"),
    **dict.fromkeys(("median_s", "median_tokens", "median_cost_usd", "total_cost_usd"), "Float64"),
    **dict.fromkeys(("estimated_cost_usd", "cost_per_run_usd", "cost_per_pass_usd"), "Float64"),
    "cost_is_estimate": "boolean",
}


def summarise(metrics: pd.DataFrame, unfinished: Unfinished = ()) -> pd.DataFrame:
    """A row per target, best first. `.attrs["verdict"]` says whether the lead is clear."""
    standings = Standings(metrics, unfinished)
    rows = {
        target: {**_figures(runs), **_costs(runs), **_rate(standings, str(target))}
        for target, runs in standings.runs.groupby("target", sort=False)
    }
    ranked = sorted(standings.scores, key=lambda target: -standings.mean(target))
    clear, verdict = _verdict(standings, ranked)
    if len(ranked) > 1:
        for target in ranked:
            rows[target]["clear_lead"] = clear and target == ranked[0]
    order = list(dict.fromkeys([*ranked, *rows]))
    index = pd.Index(order, name="target")
    summary = Captioned(
        {
            name: pd.Series([rows[target].get(name) for target in order], index, dtype)
            for name, dtype in _TYPES.items()
        }
    )
    caveats = _caveats(metrics, len(unfinished), int(standings.unchecked.sum()))
    summary.attrs.update(verdict=" ".join([verdict, *caveats]), graded=standings.is_graded)
    return summary


def _caveats(metrics: pd.DataFrame, unfinished: int, unchecked: int) -> list[str]:
    def runs_with(name: str) -> list[tuple[Any, str]]:
        counts = metrics.loc[flag(metrics, name), "target"].value_counts(sort=False)
        return [(target, counted(count, "run")) for target, count in counts.items()]

    raised = (
        metrics["error"]
        .astype("string")
        .str.extract(rf"^(?:.*?: )?{CHECK_RAISED} (\w+)")[0]
        .value_counts()
    )
    return [
        *(f"{n} never happened, as {who} was unavailable." for who, n in runs_with("unavailable")),
        *[f"{counted(unfinished, 'run')} never happened, as the batch ended early."]
        * bool(unfinished),
        *[f"{counted(unchecked, 'answer')} could not be checked, and earned nothing."]
        * bool(unchecked),
        *(f"{CHECK_RAISED} {name} on {counted(n, 'answer')}." for name, n in raised.items()),
        *(
            f"In {n}, {who} went for the project's upstream, which has the solution."
            for who, n in runs_with("fetched_upstream")
        ),
        *["Scores from a judge are model-labelled."] * bool(flag(metrics, "model_labelled").any()),
    ]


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
    }


def _costs(runs: pd.DataFrame) -> dict[str, Any]:
    """The totals include the judges. The cost of a run or a pass is the agent's alone."""

    def total(name: str) -> Any:
        judges = runs.loc[runs["model_labelled"], f"judge_{name}"]
        return runs[name].sum(skipna=False) + judges.sum(skipna=False)

    totals = {
        "total_cost_usd": total("cost_usd"),
        "estimated_cost_usd": total("estimated_cost_usd"),
    }
    known = runs["cost_usd"].fillna(runs["estimated_cost_usd"])
    happened = ~(runs["missed"] & known.isna())
    if not happened.any() or known[happened].hasnans:
        return totals
    passes = int(runs["success"].sum())
    return totals | {
        "cost_per_run_usd": known[happened].mean(),
        "cost_per_pass_usd": known.sum() / passes if passes else None,
        "cost_is_estimate": runs.loc[happened, "cost_usd"].hasnans,
    }


def _rate(standings: Standings, target: str) -> dict[str, float]:
    if (tasks := standings.passes.get(target)) is None:
        return {"tasks": 0}
    low, high = interval(tasks["mean"].to_numpy(), int(tasks["size"].sum()))
    rate = {"pass_rate": tasks["mean"].mean(), "ci_low": low, "ci_high": high}
    return {"tasks": len(tasks), **rate, "mean_score": standings.mean(target)}


def _verdict(standings: Standings, ranked: list[str]) -> tuple[bool, str]:
    """A lead is clear if it holds against every other target."""
    if not ranked:
        return False, "No answer was checked, so there is no pass rate."
    best, *others = ranked
    tasks = len(standings.scores[best])
    scope = "on this one task" if tasks == 1 else f"over {tasks} tasks"
    figure = "a mean score of " * standings.is_graded + standings.shown(best)
    if not others:
        verb = "has" if standings.is_graded else "passed"
        return False, f"{best} {verb} {figure} {scope}, with no other agent to compare."
    if level := [name for name in others if standings.mean(name) == standings.mean(best)]:
        return False, f"{', '.join([best, *level[:-1]])} and {level[-1]} tie at {figure} {scope}."
    close = [name for name in others if not standings.is_clear(best, name)]
    rival = (close or others)[0]
    gap = f"{figure} against {standings.shown(rival)} for {rival}, {scope}"
    if close and standings.rests_on_doubt(best, rival):
        return False, f"{best} leads only if the runs in doubt would not have changed it: {gap}."
    if close:
        return False, f"{best} leads, but not clearly: {gap}. {standings.advice(best, rival)}"
    return True, f"{best} has a clear lead: {gap}."
