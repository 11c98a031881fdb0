"""Graded scores, named checks, targets and estimated costs."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.core import events as ev
from acp_magic.core.turn import Turn
from acp_magic.render.significance import TAIL, chance_of_lead, tasks_needed
from acp_magic.replies.prices import estimate
from tests.support.helpers import SCRIPTED


@pytest.mark.parametrize(
    ("returned", "passed", "score"),
    [
        (0.25, False, 0.25),
        (np.float32(0.5), False, 0.5),
        (Fraction(3, 4), False, 0.75),
        (sum([0.1] * 9) + 0.1, True, 1),
        (0, False, 0),
        (np.True_, True, 1),
        *((bad, None, None) for bad in (85, -0.1, 1.01, float("nan"))),
    ],
)
def test_a_number_from_0_to_1_is_a_score(client, returned, passed, score):
    reply = client.ask("demo", "help", check=lambda _: returned)
    assert (reply.passed, reply.score, reply.metrics["score"]) == (passed, score, score)
    assert ("a score runs from 0 to 1" in (reply.outcome["error"] or "")) == (passed is None)


def test_graded_results_are_ranked_by_mean_score(client, fake):
    points = {"steady": [0.9] * 8, "lucky": [1, *[0.1] * 7]}
    tasks = pd.DataFrame({"prompt": "say(os.environ['WHO'])", "n": range(8)})
    targets = {name: acp.Target("fake", env={"WHO": name}) for name in reversed(points)}
    result = client.batch(tasks, targets, check=lambda r: points[r.text][r.task["n"]])
    summary = result.summary()
    assert summary.mean_score.round(2).to_dict() == {"steady": 0.9, "lucky": 0.21}
    assert summary.pass_rate.tolist() == [0, 1 / 8]
    assert repr(summary).startswith("steady has a clear lead: a mean score of 0.90 against 0.21")
    assert pickle.loads(pickle.dumps(result)).replies[2].task["n"] == 1


def test_named_checks_get_a_column_each_and_replay(client):
    checks = {"there": "test -e a", "style": lambda reply: 0.5}
    cards = []
    for mode in ("auto", "replay"):
        with client.recording("answers.jsonl", mode):
            race = client.compare(
                "demo:brief,demo:thorough", "write a: 1", isolate=True, check=checks
            )
        columns = race.metrics[["passed", "score", "there", "style"]]
        assert columns.to_numpy().tolist() == [[False, 0.75, 1, 0.5]] * 2
        cards.append(race._repr_mimebundle_())
    assert cards[0] == cards[1]
    assert "Check passed: there\n\nCheck failed: style (score 0.50)" in cards[0]["text/plain"]


def test_a_named_check_that_is_broken_never_passes(client):
    checks = {"fine": lambda reply: True, "typo": lambda reply: nowhere}  # noqa: F821
    reply = client.ask("demo", "help", check=checks)
    assert (reply.passed, reply.score) == (None, None)
    assert reply.outcome["error"].startswith("typo: The check itself is broken.")


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({}, "at least one"),
        ({"a": 1}, "must be a command"),
        ({"text": len}, "column 'text'"),
        ({"n": len}, "both called 'n'"),
    ],
)
def test_bad_named_checks(client, check, message):
    with pytest.raises(acp.BadInput, match=message):
        client.batch(pd.DataFrame({"prompt": ["help"], "n": 1}), "demo", check=check)


def test_a_target_s_settings_reach_its_agent_and_not_its_check(client):
    flags = {"model_args": ["{model}"], "effort_args": ["{effort}"]}
    client.register_agent(acp.Agent("fake", SCRIPTED, **flags))
    targets = [acp.Target("fake:m", effort="low", args=["-x"], env={"MINE": "1"}), "fake"]
    prompt = "say(repr([sorted(sys.argv[1:]), os.environ.get('MINE')]))"
    race = client.compare(targets, prompt, isolate=True, check='test -z "$MINE"')
    assert {name: (eval(reply.text), reply.passed) for name, reply in race.items()} == {
        "fake:m (low, args, MINE)": ([["-x", "low", "m"], "1"], True),
        "fake": ([[], None], True),
    }


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        ({"a": "demo", "b": "demo"}, {}, "named twice"),
        ([acp.Target("demo", env={"A": n}) for n in "12"], {}, "Name them in a dict"),
        (acp.Target("demo", effort="low"), {"effort": "high"}, "both for"),
        (acp.Target("demo:brief", "thorough"), {}, "Two models"),
        ({"both": "demo,demo:brief"}, {}, "several agents"),
    ],
)
def test_bad_targets(client, agents, options, message):
    with pytest.raises(acp.BadInput, match=message):
        client.batch(["help"], agents, **options)


def test_a_name_that_now_stands_for_other_settings_is_not_continued(client, fake):
    def run(value):
        target = {"same": acp.Target("fake", env={"WHO": value})}
        [reply] = client.batch(["say(os.environ['WHO'])"], target, continue_=True).replies
        return reply.text, reply.replayed

    assert [run("a"), run("a"), run("b")] == [("a", False), ("a", True), ("b", False)]


def turn_of(model, *tokens):
    turn = Turn("a", "A", "", ".")
    turn.model = model
    turn.add(ev.Usage(*tokens))
    return turn


def test_an_estimate_is_at_list_prices_however_many_calls_the_tokens_came_from():
    # $3 a million in, $0.30 from the cache, and $15 out.
    usage = 2_000_000, 100_000, 1_000_000
    for model in ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5"):
        assert estimate(turn_of(model, *usage)) == pytest.approx(3 + 0.3 + 1.5)
    for unknown in (turn_of("home-made", *usage), turn_of(None, *usage), turn_of("gpt-5")):
        assert estimate(unknown) is None


def test_an_estimate_has_its_own_column_and_stops_a_batch(client):
    client.register_agent(acp.Agent("fake", SCRIPTED, model_args=["{model}"]))
    prompt = "say('x'); end(usage=dict(inputTokens=100_000, outputTokens=0, totalTokens=100_000))"
    how = {"workers": 1, "max_cost_usd": 0.5, "check": lambda reply: reply.task["task"] == 0}
    with pytest.warns(UserWarning, match=r"2 of 5 runs\. Stopped at \$0\.60"):
        result = client.batch([prompt] * 5, "fake:claude-sonnet-4-5", **how)
    assert result.metrics.cost_usd.isna().all()
    assert result.metrics.estimated_cost_usd.tolist() == pytest.approx([0.3, 0.3])
    [row] = result.summary().to_dict("records")
    assert (row["total_cost_usd"], row["cost_is_estimate"]) == (None, True)
    assert row["cost_per_pass_usd"] == pytest.approx(0.6)
    assert "$0.6000 est." in result._repr_mimebundle_()["text/plain"]
    with pytest.raises(acp.BadInput, match="list price"):
        client.batch([prompt] * 5, "fake:home-made", **how)


@pytest.mark.parametrize("seen", [[1, 1, 1, -1, 0, 0, 0, 0], [1, 0, 0, 0], [0.3, 0.2, -0.2, 0.1]])
def test_that_many_tasks_do_settle_it_most_of_the_time(seen):
    def settled(count):
        draws = np.random.default_rng(0).choice(seen, (60, count))
        return np.mean([chance_of_lead(draw) < TAIL for draw in draws])

    needed = tasks_needed(np.array(seen))
    assert settled(needed) > 0.6 > settled(needed // 3)
