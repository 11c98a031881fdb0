"""Scoring by a command, and telling a wrong answer from a check that never looked at it."""

import os
import re
import threading
from collections.abc import Mapping

from acp_magic.core.score import STOPPED, Score
from acp_magic.core.text import printable
from acp_magic.processes.grants import caches
from acp_magic.processes.run import run
from acp_magic.processes.sandbox import Sandbox

# An exit code, what the command or its output must also hold, and the cause.
_COULD_NOT_RUN = (
    (127, r"", "a command was not found"),
    (126, r"", "a command is not executable"),
    (1, r"(?m)^\S.*python[\d.]*: No module named pytest$", "pytest is not installed"),
    (2, r"(?m)^\S.*python[\d.]*: can't open file", "its script was not found"),
    (2, r"(?mi)^/bin/sh: .*(syntax error|unexpected EOF)", "the shell cannot parse it"),
    (2, r"(?m)^make: \*\*\* No (rule to make|targets)", "make has no such target"),
    (4, r"py\.?test|ERROR: (usage|file or directory not found)", "pytest refused its arguments"),
    (5, r"(?i)py\.?test|no tests ran", "no tests were collected"),
)
# pytest calls these usage errors too, but it is the code under test that does not import.
_BROKEN_CODE = re.compile(r"while loading conftest|ERROR collecting|found no collectors")


def score_by_command(
    check: str,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: threading.Event | None = None,
    sandbox: Sandbox | None = None,
) -> Score:
    """`env` goes on top of our own. A time-out fails: code that never ends is a wrong answer."""
    if not check.strip():
        return _could_not_run("it is empty")
    folder = os.path.abspath(cwd)
    env = {**os.environ, **env, "PWD": folder}
    env.pop("PYTEST_VERSION", None)  # Ours may be a kernel under nbval; the check is no test of it.
    try:
        sandbox = sandbox and sandbox.granting(caches(env))
        command = ["/bin/sh", "-c", check]
        code, printed, timed_out, *_ = run(command, folder, env, timeout, stop, sandbox=sandbox)
    except (OSError, ValueError) as error:
        return _could_not_run(str(error))
    output = printable(printed)
    if timed_out:
        return Score(False, output, f"The check was still running after {timeout:g} s.")
    if code is None:
        return Score(None, output, STOPPED)
    if not _BROKEN_CODE.search(output):
        for expected, sign, cause in _COULD_NOT_RUN:
            if code == expected and re.search(sign, f"{check}\n{output}"):
                return _could_not_run(cause, output)
    return Score(code == 0, output)


def _could_not_run(cause: str, output: str = "") -> Score:
    return Score(None, output, f"The check could not run: {cause}.")
