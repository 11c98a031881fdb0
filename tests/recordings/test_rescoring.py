"""The check is no part of what was asked: a recorded turn is scored again, for free."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import acp_magic as acp
from tests.support.projects import FIX, MENDED, PYTEST, does, make_project
from tests.workspaces.test_copies import write

MAKES = does("echo 7 > made")
#: Its output shows whether it has run again.
NOISY = "python3 -c 'import os; print(os.urandom(4).hex())'; "


def outcome(reply):
    return reply.replayed, reply.passed


@pytest.mark.parametrize("isolate", [False, True])
def test_another_check_scores_the_same_answer(ask, isolate):
    def holds_seven(reply):
        return Path(reply.session.cwd, "made").read_text() == "7\n"

    assert outcome(ask(MAKES, isolate=isolate, check="no-such-program")) == (False, None)
    checks = {"grep 7 made": True, "grep 8 made": False, holds_seven: True, None: None}
    for mode in ("auto", "replay"):
        for check, passed in checks.items():
            assert outcome(ask(MAKES, mode, isolate=isolate, check=check)) == (True, passed)
    with pytest.raises(acp.ReplayMiss, match="no verdict of the check 'grep 9 made'"):
        ask(MAKES, "replay", isolate=isolate, check="grep 9 made")


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("name", ["wanted.local", "../wanted", "wanted.csv"])
def test_a_command_runs_again_only_if_its_input_has_changed(ask, folder, isolate, name):
    path = (folder / name).resolve() if name[0] == "." else name

    def scored(mode="auto"):
        return ask(MAKES, mode, isolate=isolate, check=f"{NOISY}cmp made {path}")

    write(folder, {".gitignore": "*.local", name: "7\n"})
    live = scored()
    write(folder, {"notebook.ipynb": "{}"})
    assert scored()._repr_mimebundle_() == live._repr_mimebundle_()
    write(folder, {name: "8\n"})
    assert (outcome(live), outcome(scored("replay"))) == ((False, True), (True, True))
    assert outcome(again := scored()) == (True, False)
    assert scored("replay")._repr_mimebundle_() == again._repr_mimebundle_()


@pytest.mark.parametrize("check", ["grep 2 made", lambda _: "2" in Path("made").read_text()])
def test_a_turn_is_not_scored_on_the_edits_of_other_turns(ask, folder, check):
    def run_all(mode="auto"):
        return [ask(does(f"echo {n} > made"), mode, check=check).passed for n in (1, 2)]

    write(folder, {"made": "0"})
    assert run_all() == [False, True]
    assert run_all() == [None if callable(check) else False, True]
    write(folder, {"notes.md": ""})
    assert run_all() == [None, True]
    write(folder, {"made": "0"})
    assert (run_all(), run_all("replay")) == (
        [False, None if callable(check) else True],
        [False, True],
    )


def test_all_else_that_a_command_reads_counts(ask, folder, monkeypatch, tmp_path):
    script = f"import os, mine; assert os.environ['N'] == mine.N == open('{tmp_path}/n').read()"
    write(folder, {"check.py": script + " == open('link').read()", "1": "1", "2": "2"})

    def passed(variable="1", module="1", outside="1", link="1"):
        write(tmp_path, {"n": outside, "lib/mine.py": f"N = '{module}'"})
        monkeypatch.setenv("N", variable)
        (folder / "link").unlink(missing_ok=True)
        (folder / "link").symlink_to(link)
        return ask("say('x')", check="python3 -B check.py").passed

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "lib"))
    for change in ("variable", "module", "outside", "link"):
        assert (passed(), passed(**{change: "2"})) == (True, False)


def test_a_function_is_called_again_with_todays_objects(ask):
    model = SimpleNamespace(wanted="7\n")

    def by_copy(reply):
        return Path(reply.session.cwd, "made").read_text() == model.wanted

    def by_patch(reply):
        return f"+{model.wanted}" in reply.changes

    def verdicts(mode):
        return [ask(MAKES, mode, isolate=True, check=c).passed for c in (by_copy, by_patch)]

    assert verdicts("auto") == [True, True]
    model.wanted = "8\n"
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(subprocess, "Popen", lambda *a, **_: pytest.fail(f"It started {a}"))
        assert verdicts("replay") == [True, False]
    assert verdicts("auto") == verdicts("replay") == [False, False]


def test_a_batch_with_a_setup_and_hidden_tests_is_scored_again(client, fake, file, folder):
    def run(check):
        setup = "echo '# Set up' >> calc.py"
        tasks = pd.DataFrame({"prompt": [does(FIX), does("true")], "setup": setup})
        with client.recording(file):
            result = client.batch(tasks, "fake", check=check, hide="tests")
        return [outcome(reply) for reply in result.replies]

    make_project(folder)
    assert run("true") == [(False, True), (False, True)]
    assert run(PYTEST) == [(True, True), (True, False)]
    write(folder, {"tests/test_more.py": "def test_more():\n    assert False\n"})
    assert run(PYTEST) == [(True, False), (True, False)]


def test_weakened_tests_do_not_pass_the_second_time(ask, folder):
    make_project(folder)
    cheat = does("echo 'def test_add(): pass' > tests/test_calc.py")
    assert ask(cheat, check=PYTEST).passed is False
    write(folder, {"other.py": MENDED})
    again = ask(cheat, check=PYTEST)
    assert outcome(again) == (True, None)
    assert "tests/test_calc.py" in again.turn.check.problem


def test_a_turn_that_lost_a_secret_is_not_failed_for_that(ask, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    script = does("echo $MY_TOKEN | tee made")
    for check in ("grep hunter2 made", lambda reply: "hunter2" in reply.text):
        assert ask(script, "record", isolate=True, check=check).passed
        assert ask(script, "replay", isolate=True, check=check).passed
    for check in ("grep hunter made", lambda reply: "hunter2" in reply.text):
        again = ask(script, isolate=True, check=check)
        assert (again.passed, "--fresh" in again.turn.check.problem) == (None, True)
