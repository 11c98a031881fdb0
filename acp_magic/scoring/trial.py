"""One run of a check command, with what its tests say for themselves."""

import os
import re
import shlex
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from acp_magic.core import places
from acp_magic.core.score import Score
from acp_magic.core.text import some_of
from acp_magic.processes.sandbox import Sandbox
from acp_magic.scoring.command import score_by_command
from acp_magic.scoring.results import Results, from_output, from_reports, having

_OUR_REPORT = re.compile(r"(?m)^-+ generated xml file: .* -+\n")
_OWN_REPORT = re.compile(r"(?m)^(?!.*pytest .*--junit)[^#\n]*(?:--junit-?xml|no:junitxml).*")
_TOLD_TO_EXIT = re.compile(r"(?m)^!+ _pytest\.outcomes\.Exit\b")
_RUNS_PYTEST = re.compile(r"\s*(\w+=\S* +)*(\S*python[\d.]* -m )?(\S*/)?pytest(\s|$)")
_WRITES_NO_REPORT = re.compile(r"junit|PYTEST_ADDOPTS| (-h|-V|--help|--version|--markers)\b")


class Place(NamedTuple):
    cwd: str
    env: Mapping[str, str]
    sandbox: Sandbox | None = None
    #: The top of the copy, and what gives the files that have been written in it.
    root: str = ""
    written: Callable[[], Iterable[Path]] = list


class Trial(NamedTuple):
    #: By the exit status alone.
    score: Score
    #: None if its runner told nothing of them.
    tests: Results | None = None
    #: The files that ended its Python by `os._exit(0)`, or by exiting with 0 as they were imported.
    exits: frozenset[str] = frozenset()
    #: pytest did not get to its end.
    unfinished: bool = False
    seconds: float = 0.0


def _pytest_settings(place: Place) -> str:
    names = ("pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
    files = (
        Path(folder, name) for folder in {place.cwd, place.root or place.cwd} for name in names
    )
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


def try_command(
    check: str, place: Place, timeout: float, stop: threading.Event, pytest_flags: str = ""
) -> Trial:
    top = os.path.join(place.root or place.cwd, "")
    with tempfile.TemporaryDirectory(prefix=places.SCRATCH, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        began, began_ns = time.monotonic(), folder.stat().st_mtime_ns
        theirs = {**os.environ, **place.env}.get("PYTEST_ADDOPTS", "")
        own_report = _OWN_REPORT.findall(f"{theirs}\n{_pytest_settings(place)}")
        ours = "" if own_report else shlex.quote(f"--junitxml={folder}/$ACP_MAGIC_STARTED.xml")
        env = {
            **place.env,
            "PYTEST_ADDOPTS": f"{ours} {pytest_flags} {theirs}",
            "ACP_MAGIC_RESULTS": name,
            "ACP_MAGIC_STARTED": "0",
        }
        sandbox = place.sandbox and place.sandbox.granting([name])
        score = score_by_command(check, place.cwd, env, timeout, stop, sandbox)
        score = score._replace(output=_OUR_REPORT.sub("", score.output))
        tests = from_reports(folder.glob("*.xml"), top)
        if tests is None:
            paths = re.findall(r"[^\s='\"]+\.xml\b", " ".join([check, *own_report]))
            named = (Path(place.cwd, path) for path in paths)
            fresh = (f for f in named if f.is_file() and f.stat().st_mtime_ns >= began_ns)
            tests = from_reports({*fresh, *(f for f in place.written() if f.suffix == ".xml")}, top)
        if tests is None:
            tests = from_output(score.output, top)
        noted = (folder / "exits").read_bytes() if (folder / "exits").is_file() else b""
    exits = frozenset(path.removeprefix(top) for path in os.fsdecode(noted).split("\0") if path)
    asked = bool(ours and _RUNS_PYTEST.match(check) and not _WRITES_NO_REPORT.search(check))
    unfinished = (asked and tests is None) or bool(_TOLD_TO_EXIT.search(score.output))
    return Trial(score, tests, exits, unfinished, time.monotonic() - began)


def forgiving_marks(trial: Trial) -> Trial:
    """For old tests: one that was marked as bound to fail, and now passes, is what a fix is for."""
    tests = trial.tests or {}
    if not having(tests, "mended") or having(tests, "failed", "unloaded"):
        return trial
    passing: Results = {test: "passed" if how == "mended" else how for test, how in tests.items()}
    return trial._replace(score=Score(True, trial.score.output), tests=passing)


def verdict(trial: Trial, edited: Iterable[str] = (), *, by_status: bool = False) -> Score:
    """An exit status of 0 is believed only as far as the tests bear it out."""
    score = trial.score
    if not score.passed:
        return score
    if ended_by := trial.exits.intersection(edited):
        return score.failing(f"{min(ended_by)} ended the check early, with the status 0.")
    if trial.unfinished:
        return score.failing("pytest exited with 0 before it had finished its tests.")
    if not by_status and (failed := having(trial.tests or {}, "failed", "unloaded", "mended")):
        return score.failing(
            f"It exited with 0, but tests failed: {some_of(failed)}. "
            "If they are meant to, add --protect none."
        )
    return score
