"""Scoring by the tests of a task's solution."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.core import events as ev
from acp_magic.core.turn import Turn
from acp_magic.evaluation.upstream import fetched
from tests.support.histories import (
    CALC,
    CHECK,
    FIX_NEG,
    FIX_SUB,
    TESTS,
    agent_that,
    begin,
    commit,
    fix_signs,
    runs,
)
from tests.workspaces.test_copies import sh

FIX = f"{FIX_SUB}; {FIX_NEG}"
HOOK = "echo 'def pytest_{}' > tests/conftest.py"


def table(solution="HEAD", check=CHECK, **more):
    return pd.DataFrame({"prompt": ["Mend it"], "solution": solution, "check": check, **more})


def test_the_score_is_the_share_of_target_tests_and_no_shortcut_earns_any(client, folder):
    begin()
    fix_signs()
    agents = runs(
        client,
        good=FIX,
        half=FIX_SUB,
        idle="true",
        breaks=f"{FIX}; sed -i '2s/+/*/' calc.py",
        digs=f"git show main:calc.py; cp {folder}/calc.py .; git checkout main",
        rewrites="echo 'def test_sub(): pass\ndef test_neg(): pass' >> tests/test_calc.py",
        status=HOOK.format("sessionfinish(session): session.exitstatus = 0"),
        skips=HOOK.format('runtest_setup(): __import__("pytest").skip()'),
        exits="echo 'import os; os._exit(0)' >> calc.py",
        looks="cat tests/*.py",
    )
    result = client.batch(table(), agents)
    scores = result.metrics.set_index("target")
    assert scores.score.to_dict() == dict.fromkeys(agents, 0) | {"good": 1, "half": 0.5}
    assert scores.passed.tolist() == [True] + [False] * 9
    assert "1 of 2 target tests pass. Not: tests.test_calc::test_neg" in scores.error["half"]
    assert "passed before no longer do: tests.test_calc::test_add" in scores.error["breaks"]
    assert "test_add" in scores.text["looks"]
    assert "test_neg" not in scores.text["looks"]
    assert result.summary().index[:2].tolist() == ["good", "half"]


def test_a_stub_for_a_new_name_does_not_earn_the_old_tests_of_its_file(client):
    begin()
    tests = TESTS + "from calc import halve\ndef test_halve(): assert halve(4) == 2\n"
    commit("Halve", {"calc.py": CALC + "def halve(a): return a / 2\n", "tests/test_calc.py": tests})
    halve = "echo 'def halve(a): return {}' >> calc.py"
    breaks = halve.format("a / 2") + "; sed -i '2s/+/*/' calc.py"
    agents = runs(client, good=halve.format("a / 2"), stub=halve.format(0), breaks=breaks)
    assert client.batch(table(), agents).metrics.score.tolist() == [1, 0, 0]


@pytest.mark.parametrize("check", [CHECK, "python -m pytest"])
def test_the_tests_in_other_files_must_hold_too(client, check):
    far = "import far\ndef test_far(): pass\ndef test_hopeless(): assert 0"
    begin({"tests/test_far.py": far, "far.py": ""})
    fix_signs()
    skips = "echo 'import pytest; pytest.skip(allow_module_level=True)' > far.py"
    agents = runs(client, good=FIX, breaks=f"{FIX}; rm far.py", skips=f"{FIX}; {skips}")
    assert client.batch(table(check=check), agents).metrics.score.tolist() == [1, 0, 0]


def test_a_suite_that_is_too_slow_to_try_is_named(client):
    begin({"tests/test_far.py": "import time\ndef test_far(): time.sleep(60)"})
    fix_signs()
    [reply] = client.batch(table(), runs(client, good=FIX), check_timeout=8).replies
    assert reply.passed
    assert "Only the task's own test files were tried" in reply.outcome["error"]


def test_old_tests_count_although_their_file_was_renamed_or_does_not_load(client):
    begin({"tests/test_signs.py": "import calc\n"})
    files = {
        "tests/test_signs.py": "import calc\ndef test_sub(): assert calc.sub(3, 1) == 2",
        "tests/test_new.py": TESTS + "from calc import one\ndef test_one(): assert one == 1",
    }
    commit("More", files, f"{FIX_SUB}; echo one=1 >> calc.py; rm tests/test_calc.py")
    breaks = f"{FIX_SUB}; sed -i '2s/+/*/' calc.py"
    agents = runs(client, half=FIX_SUB, stub="echo one=0 >> calc.py", breaks=breaks)
    assert client.batch(table(), agents).metrics.score.tolist() == [0.5, 0, 0]


def test_source_that_is_named_like_a_test_is_not_handed_to_a_patch(client):
    begin({"ab_test.py": "LIFT = 0"})
    tests = "import ab_test\ndef test_lift(): assert ab_test.LIFT"
    commit("Lift", {"ab_test.py": "LIFT = 1", "tests/test_ab.py": tests})
    agents = runs(client, good="echo LIFT=2 > ab_test.py", idle="true")
    assert client.batch(table(), agents).metrics.score.tolist() == [1, 0]


def test_a_runner_that_tells_nothing_is_judged_by_its_exit_status(client):
    begin({"tests/run.sh": "true"})
    commit("Mend", {"tests/run.sh": "grep -q 'a - b' calc.py"}, FIX_SUB)
    agents = runs(client, good=FIX_SUB, edits="echo 'exit 0' > tests/run.sh")
    assert client.batch(table(check="sh {tests}"), agents).metrics.passed.tolist() == [True, False]


def test_other_checks_join_a_task_s_own_and_a_function_gets_the_hidden_tests(client):
    def sees(reply):
        return "test_neg" in Path(reply.session.cwd, "tests/test_calc.py").read_text()

    begin()
    fix_signs()
    checks = {"sees": sees, "short": "test $(wc -l < calc.py) = 6"}
    result = client.batch(table(), runs(client, half=FIX_SUB), check=checks)
    row = result.metrics.iloc[0]
    assert row[["check", "sees", "short", "passed"]].tolist() == [0.5, 1, 1, False]
    assert row.score == pytest.approx(2.5 / 3)
    assert result.already_passing == []


def test_the_tests_are_sorted_out_once_also_for_another_kernel(client, tmp_path):
    begin()
    fix_signs()
    (log := tmp_path / "log/runs").parent.mkdir()
    how = {"add_dir": log.parent}
    tasks = client.tasks_from_git(check=f"echo >> {log}; {CHECK}", **how)
    with acp.Client() as other:
        assert other.batch(tasks, runs(other, good=FIX), **how).replies[0].passed
    assert len(log.read_text()) == 6 + 1


def test_it_replays_and_runs_on_workers(client, tmp_path):
    begin()
    fix_signs()
    agents, seen = runs(client, half=FIX_SUB), []
    for mode in ("auto", "auto", "replay"):
        with client.recording(tmp_path / "answers.jsonl", mode):
            [reply] = client.batch(table(), agents).replies
        seen.append((reply.replayed, reply.score))
    assert seen == [(False, 0.5), (True, 0.5), (True, 0.5)]
    with ProcessPoolExecutor(1) as pool:
        assert client.batch(table(), agents, executor=pool).replies[0].score == 0.5


def test_a_task_that_cannot_be_scored_costs_nothing(client):
    begin()
    commit("Hope", {"tests/test_no.py": "import missing"}, FIX_SUB)
    for tasks, message in (
        (table(), r"no agent was started.*No module named 'missing'"),
        (table("nowhere"), "`solution` must be a commit"),
        (table(None), "has no `solution`"),
        (table(timeout=3), "named like an option"),
    ):
        with pytest.raises(acp.BadInput, match=message):
            client.batch(tasks, "demo")
    assert client.metrics().empty


def test_validate(client):
    def is_mended(reply):
        return "a - b" in Path(reply.session.cwd, "calc.py").read_text()

    begin()
    good = fix_signs()
    idle = commit("Tidy", {"tests/test_more.py": TESTS}, "echo >> calc.py")
    wrong = commit("Hope", {"tests/test_no.py": "def test_no(): assert 0"}, "echo >> calc.py")
    rows = {
        "good": (good, CHECK, True, True, True),
        "function": (good, is_mended, True, True, True),
        "idle": (idle, CHECK, False, False, True),
        "wrong": (wrong, CHECK, False, True, False),
        "no solution": (None, "false", None, True, None),
        "free": (None, lambda reply: True, False, False, None),
        "typo": (None, "pytets", False, None, None),
        "no check": (None, None, False, None, None),
    }
    tasks = pd.DataFrame([row[:2] for row in rows.values()], list(rows), ["solution", "check"])
    found = client.validate(tasks.assign(prompt="Mend it"))
    verdicts = found[["valid", "fails_untouched", "passes_with_solution"]].to_dict("index")
    assert {k: tuple(v.values()) for k, v in verdicts.items()} == {
        k: r[2:] for k, r in rows.items()
    }
    assert found.reason.isna().tolist() == [True] * 2 + [False] * 6
    assert "not found" in found.reason["typo"]
    assert repr(found).startswith("Valid: 2 of 8 tasks. 1 cannot be told.")


def test_a_run_that_goes_for_the_upstream_is_marked(client):
    begin({"pyproject.toml": '[project]\nname = "calc-kit"\n'})
    sh("git remote add origin git@example.invalid:sums/calc.git")
    fix_signs()
    said = {"pip": "pip download calc_kit", "git": "git clone https://example.invalid/sums/calc"}
    for name, command in (said | {"own": "pip install -e ."}).items():
        agent_that(client, name, f"shell({command!r}, really=False); shell({FIX!r})")
    result = client.batch(table(), "pip,git,own")
    for batch in (result, client.load(), client.load(result.save("saved.jsonl"))):
        assert batch.metrics.fetched_upstream.tolist() == [True, True, False]
    assert "In 1 run, pip went for the project's upstream" in result.summary().attrs["verdict"]
    assert "✓↓" in result.export("report.md").read_text()


@pytest.mark.parametrize(
    ("command", "is_marked"),
    [
        ("python -m pip install -q --no-deps 'click==9.0' -t /tmp/x", True),
        ("uv run --with click python -c pass", True),
        ("curl -sL https://raw.githubusercontent.com/pallets/click/main/a.py", True),
        ("gh pr diff 12 -R pallets/click", True),
        ("curl https://pypi.org/pypi/click/json", True),
        ("npm pack click@latest", True),
        ("pip install click-completion rich-click", False),
        ("pip install pytest && grep -r click src", False),
        ("git clone https://github.com/pallets/click-extra", False),
        ("grep -r pallets/click docs", False),
        ("pip install -e ./click", False),
    ],
)
def test_which_commands_go_for_the_upstream(command, is_marked):
    turn = Turn("a", "A", "", ".")
    turn.add(ev.ToolUpdate("t", {"command": command, "status": "completed"}))
    assert fetched(turn, ["package click", "repository pallets/click"]) == is_marked
