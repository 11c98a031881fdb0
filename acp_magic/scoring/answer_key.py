"""Which tests tell whether a task is solved. Finding out takes six runs, so it is remembered."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from acp_magic.core.errors import AcpError
from acp_magic.core.files import replace_file
from acp_magic.core.places import state_folder
from acp_magic.core.score import STOPPED, Score
from acp_magic.core.text import some_of
from acp_magic.core.threads import acquired
from acp_magic.scoring.dropped import dropped
from acp_magic.scoring.results import Outcome, Test, having
from acp_magic.scoring.trial import Trial, verdict

_MOST_FILES = 1000


def unless_broken(score: Score, broken: list[Test]) -> Score:
    reason = f"Tests that passed before no longer do: {some_of(broken)}."
    return score.failing(reason) if broken else score


class AnswerKey(NamedTuple):
    #: The check passes, with the hidden tests, on the starting files.
    passes_untouched: bool = False
    #: They fail on the starting files, and pass with the solution.
    targets: tuple[Test, ...] = ()
    #: They pass on both.
    kept: tuple[Test, ...] = ()
    #: They passed at the start, but lie in a hidden file that does not load there.
    old: tuple[Test, ...] = ()
    #: The check exits with 0 every time with the solution.
    is_clean: bool = True
    #: If tests cannot be told apart, the exit status decides, and these are the solution's totals.
    by_status: bool = False
    totals: tuple[tuple[Test, Outcome], ...] = ()

    def score(self, trial: Trial, edited: list[str], *, suspect: bool) -> Score:
        """`suspect` is what `may_skip` says of the patch."""
        own, tests = verdict(trial, edited), trial.tests or {}
        if own.passed is None:
            ended = own.problem == STOPPED
            return own if ended else own.failing(f"{own.problem} It could with the solution.")
        if self.by_status:
            solved = Trial(Score(True), dict(self.totals) or None)
            reason = own.passed and dropped(solved, trial, lambda _: False, suspect=suspect)
            return own.failing(reason) if reason else own
        if trial.exits.intersection(edited) or trial.unfinished or trial.tests is None:
            return own.failing(own.problem or "The tests gave no results.")
        passing = set(having(tests, "passed"))
        failing = [test for test in self.targets if test not in passing]
        broken = [test for test in self.kept if test not in passing]
        broken += (t for t in self.old if t not in passing and (t in tests or not failing))
        if broken:
            return unless_broken(own, broken)
        if failing:
            count, total = len(self.targets) - len(failing), len(self.targets)
            reason = f"{count:,} of {total:,} target tests pass. Not: {some_of(failing)}."
            return Score(False, own.output, reason, count / total or None)
        if self.is_clean and not own.passed:
            return own.failing("The target tests pass, but the check as a whole does not.")
        return Score(True, own.output)


class AnswerKeys:
    """`known` is shared by a client's batches."""

    def __init__(self, known: dict[str, Any], *, on_disk: bool) -> None:
        self._known, self._on_disk = known, on_disk
        self._lock = threading.Lock()

    def get(
        self, name: str, find: Callable[[], AnswerKey], stop: threading.Event, *, fresh: bool
    ) -> AnswerKey:
        """`name` is a digest of all that it depends on."""
        if not acquired(self._lock, stop):
            raise AcpError(STOPPED)
        try:
            if fresh:
                self._forget(name)
            key: AnswerKey | None = self._known.get(name) or self._read(name)
            if key is None:
                self._write(name, key := find())
            self._known[name] = key
            return key
        finally:
            self._lock.release()

    @staticmethod
    def _file(name: str) -> Path:
        return Path(state_folder(), "tests", f"{name}.json")

    def _forget(self, name: str) -> None:
        self._known.pop(name, None)
        with suppress(OSError):
            self._file(name).unlink()

    def _read(self, name: str) -> AnswerKey | None:
        with suppress(OSError, ValueError):
            if self._on_disk:
                return msgspec.json.decode(self._file(name).read_bytes(), type=AnswerKey)
        return None

    def _write(self, name: str, key: AnswerKey) -> None:
        """A failure costs only time."""
        with suppress(OSError, UnicodeError):
            if self._on_disk:
                folder = self._file(name).parent
                folder.parent.mkdir(0o700, parents=True, exist_ok=True)
                folder.mkdir(0o700, exist_ok=True)
                replace_file(self._file(name), [msgspec.json.encode(key)])
                if len(files := list(folder.iterdir())) > _MOST_FILES:
                    min(files, key=os.path.getmtime).unlink()
