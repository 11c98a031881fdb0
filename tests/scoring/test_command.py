import os
import sys
import threading

import pytest

from acp_magic.core.score import Score
from acp_magic.processes.run import run
from acp_magic.scoring.command import score_by_command
from tests.support.helpers import eventually, is_running
from tests.workspaces.test_copies import write

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
LINGERS = "sleep 600 & echo $! > pid; echo begun; wait"


def test_the_exit_code_decides_and_the_output_is_kept(folder):
    check = r'printf "\033[32m$WORD\033[0m in $PWD" >&2; cat'
    assert score_by_command(check, ".", {"WORD": "fine"}) == Score(True, f"fine in {folder}", None)
    assert score_by_command("echo no; exit 4", ".", {}) == Score(False, "no\n", None)
    assert score_by_command("kill -9 $$", ".", {}).passed is False


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (" ", "it is empty"),
        ("no-such-command -q", "not found"),
        ("./plain.txt", "not executable"),
        ("echo 'open", "cannot parse"),
        (f"{sys.executable} -S -m pytest", "pytest is not installed"),
        (f"{sys.executable} missing.py", "script was not found"),
        (f"{PYTEST} --no-such-flag", "refused its arguments"),
        (f"{PYTEST} test_missing.py", "refused its arguments"),
        (PYTEST, "no tests were collected"),
    ],
)
def test_a_check_that_could_not_run_is_not_a_wrong_answer(folder, check, cause):
    write(folder, {"plain.txt": ""})
    result = score_by_command(check, folder, {})
    assert result.passed is None
    assert cause in result.problem


@pytest.mark.parametrize(
    ("importer", "selected"),
    [("conftest.py", ""), ("test_a.py", ""), ("test_a.py", "test_a.py::t")],
)
def test_code_that_does_not_import_is_a_wrong_answer(folder, importer, selected):
    write(folder, {"answer.py": "def broken(:", importer: "import answer"})
    result = score_by_command(f"{PYTEST} {selected}", folder, {})
    assert (result.passed, result.problem) == (False, None)
    assert "SyntaxError" in result.output


def test_a_missing_folder_is_a_problem_not_an_exception():
    result = score_by_command("true", "gone", {})
    assert result.passed is None
    assert "gone" in result.problem


def test_a_check_that_never_ends_fails_and_is_ended(folder):
    result = score_by_command(LINGERS, folder, {}, timeout=1)
    assert result == Score(False, "begun\n", "The check was still running after 1 s.")
    assert not is_running(int((folder / "pid").read_text()))


def test_a_stopped_check_has_no_verdict(folder):
    stop = threading.Event()
    threading.Thread(target=lambda: eventually((folder / "pid").exists) and stop.set()).start()
    result = score_by_command(LINGERS, folder, {}, stop=stop)
    assert (result.passed, result.problem) == (None, "The check was stopped.")


def test_only_the_end_of_a_flood_is_kept():
    code, output, *_ = run(["/bin/sh", "-c", "yes | head -c 5000000; echo end"], ".", os.environ)
    assert (code, output[-6:]) == (0, "y\nend\n")
    assert len(output) < 100_000
