import numpy as np
import pandas as pd
import pytest

from acp_magic.render.significance import chance_of_lead
from acp_magic.render.statistics import OUTCOMES, summarise
from benchmarks.coverage import TASKS, clear_leads, coverage

RUNS = {
    "+": {"passed": True},
    "-": {"passed": False},
    "?": {},
    "D": {"passed": False, "denied": 2},
    "E": {"status": "failed", "working_s": 0.1, "input_tokens": None, "cost_usd": None},
    "U": {"status": "failed", "unavailable": True},
    "T": {"status": "timeout"},
    "C": {"status": "cancelled"},
}
USUAL = {"status": "ok", "passed": None, "denied": 0, "working_s": 10.0, "cost_usd": 0.5}
USUAL |= {"input_tokens": 100, "output_tokens": 20, "unavailable": False, "error": None}


def metrics(**targets):
    """Each target is a word per task, and a sign per repeat."""
    rows = [
        {"task": f"t{task}", "target": target, "repeat": repeat, **USUAL, **RUNS[sign]}
        for target, words in targets.items()
        for task, word in enumerate(words.split())
        for repeat, sign in enumerate(word)
    ]
    return pd.DataFrame(rows).astype({"passed": "boolean", "cost_usd": "Float64"})


def test_each_way_of_not_passing_is_counted_apart():
    row = summarise(metrics(a="++- DET ?+C")).loc["a"]
    assert row[list(OUTCOMES)].tolist() == [3, 1, 1, 2, 1, 1]
    assert (row["runs"], row["tasks"]) == (9, 3)
    assert row["pass_rate"] == pytest.approx((2 / 3 + 0 + 1 / 3) / 3)


def test_crashing_on_hard_tasks_makes_an_agent_neither_better_nor_faster():
    summary = summarise(metrics(crashes="+ + E E E", breaks_check="+ + ? ? ?", tries="+ + + - -"))
    assert summary["pass_rate"].to_dict() == {"tries": 0.6, "crashes": 0.4, "breaks_check": 0.4}
    assert summary.index[0] == "tries"
    assert summary["median_s"].tolist() == [10, 10, 10]
    assert summarise(metrics(alone="+ E T E")).loc["alone", "pass_rate"] == 0.25


def test_a_task_whose_check_never_ran_counts_for_nobody():
    summary = summarise(metrics(a="+ ?", b="+ E"))
    assert summary["pass_rate"].tolist() == [1, 1]
    assert summary["tasks"].tolist() == [1, 1]


def test_a_figure_with_an_unknown_part_is_unknown():
    runs = metrics(known="+ + -", partly="+ + -")
    runs.loc[4, ["cost_usd", "input_tokens"]] = None
    figures = summarise(runs)[["median_tokens", "median_cost_usd", "total_cost_usd"]]
    assert figures.loc["known"].tolist() == [120, 0.5, 1.5]
    assert figures.loc["partly"].isna().all()


def test_with_one_repeat_the_interval_is_the_published_wilson_interval():
    row = summarise(metrics(a="+ " * 81 + "- " * 182)).loc["a"]
    assert [row["ci_low"], row["ci_high"]] == pytest.approx([0.2553, 0.3662], abs=1e-4)


@pytest.mark.parametrize("tasks", ["+ + + + +", "- - - - -", "+ + + - -"])
def test_repeats_that_always_agree_add_no_certainty(tasks):
    once = summarise(metrics(a=tasks)).loc["a"]
    often = summarise(metrics(a=" ".join(sign * 9 for sign in tasks.split()))).loc["a"]
    assert (once["ci_low"], once["ci_high"]) == (often["ci_low"], often["ci_high"])
    assert 0 <= once["ci_low"] <= once["pass_rate"] <= once["ci_high"] <= 1
    assert once["ci_high"] - once["ci_low"] > 0.4


@pytest.mark.parametrize(
    ("targets", "clear", "verdict"),
    [
        ({"a": "- " * 6, "b": "+ " * 6}, True, "b has a clear lead: 100% against 0% for a, over 6"),
        ({"a": "+++ " * 5, "b": "--- " * 5}, False, "a leads, but not clearly"),
        ({"a": "+ " * 9, "b": "- " * 9, "c": "+ " * 8 + "-"}, False, "against 89% for c"),
        ({"a": "+ " * 56 + "- " * 44, "b": "+ " * 50 + "- " * 50}, True, "56% against 50%"),
        ({"a": "+ " * 56 + "- " * 44, "b": "- " * 50 + "+ " * 50}, False, "56% against 50%"),
        ({"a": "+++++", "b": "-----"}, True, "on this one task"),
        ({"a": "+", "b": "-"}, False, "about 3 more repeats"),
        ({"a": "+ +", "b": "+ +", "c": "+ +"}, False, "a, b and c tie at 100%"),
        ({"a": "- -", "b": "E E"}, False, "a and b tie at 0%"),
        ({"a": "+ C", "b": "C -"}, False, "not clearly"),
    ],
)
def test_the_verdict_rests_on_paired_differences(targets, clear, verdict):
    summary = summarise(metrics(**targets))
    assert summary["clear_lead"].tolist() == [clear] + [False] * (len(targets) - 1)
    assert verdict in summary.attrs["verdict"]


def test_with_no_check_there_is_no_rate():
    summary = summarise(metrics(a="? ? E", b="? ? E"))
    assert summary[["pass_rate", "ci_low", "clear_lead"]].isna().all(axis=None)
    assert summary["median_s"].tolist() == [10, 10]
    assert "No answer was checked" in summary.attrs["verdict"]


def test_a_batch_interrupted_before_any_run_has_an_empty_summary():
    summary = summarise(metrics(a="+").iloc[:0])
    assert summary.empty
    assert "pass_rate" in summary


def test_the_chance_of_a_lead_is_that_of_the_exact_count():
    assert chance_of_lead(np.array([1, 1, 1 / 3, -1 / 3, 0])) == pytest.approx(3 / 16, abs=0.005)


@pytest.mark.parametrize("shape", TASKS.values(), ids=TASKS)
def test_the_interval_holds_the_truth(shape):
    assert 0.935 < coverage(shape, 20, 3, batches=2000) < 0.995


def test_pooling_runs_would_not():
    assert coverage(TASKS["easy or hard, 50%"], 20, 3, batches=500, pooled=True) < 0.85


def test_equal_agents_are_seldom_told_apart_and_unequal_ones_often():
    mixed = TASKS["mixed, 60%"]
    assert clear_leads(mixed, mixed, 20, 3, batches=100) <= 0.07
    assert clear_leads((1.8, 0.2), mixed, 50, 3, batches=20) > 0.8


@pytest.mark.parametrize(
    ("rival", "unfinished", "clear"),
    [
        ("E " * 12, 0, True),
        ("U " * 12, 0, False),
        ("U " * 2 + "- " * 10, 0, True),
        ("U " * 8 + "- " * 4, 0, False),
        ("- " * 12, 1, True),
        ("- " * 12, 8, False),
    ],
)
def test_a_lead_must_hold_if_the_missing_runs_had_gone_against_it(rival, unfinished, clear):
    absent = [(f"later {task}", target) for task in range(unfinished) for target in "ab"]
    assert summarise(metrics(a="+ " * 12, b=rival), absent).loc["a", "clear_lead"] == clear
