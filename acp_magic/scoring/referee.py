"""Scoring a patch on copies of its own: as it is, and with the tests that were there before."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from acp_magic.core.flags import NOTHING
from acp_magic.core.text import some_of
from acp_magic.processes.launch import merged_env
from acp_magic.processes.sandbox import Sandbox
from acp_magic.scoring.dropped import dropped, may_skip
from acp_magic.scoring.protection import restored
from acp_magic.scoring.results import Test
from acp_magic.scoring.score import STOPPED, Score
from acp_magic.scoring.trial import Place, Trial, try_command, verdict
from acp_magic.workspaces.contents import Contents
from acp_magic.workspaces.copy import Copy
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.scoring_copy import ScoringCopy
from acp_magic.workspaces.selection import Selection, matcher

_ADVICE = "If the task is about the tests, add --protect none, or --protect GLOB to keep only some."
#: Unmended code may never end, so it gets only so many times as long as the patch took.
_PATIENCE, _LEAST_PATIENCE_S = 10, 30.0


class Terms(NamedTuple):
    """What a setup and a check run under."""

    timeout: float
    env: Mapping[str, str] = frozendict()
    add_dirs: Sequence[str] = ()
    confined: bool = False

    def sandbox_in(self, copy: Copy) -> Sandbox | None:
        return copy.sandbox_with_history.granting(self.add_dirs) if self.confined else None


class Baselines:
    """What checks make of the starting files. Each is found once, for all who start from them."""

    def __init__(self) -> None:
        self._trials: dict[Hashable, Trial] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def get(self, key: Hashable, find: Callable[[], Trial], stop: threading.Event) -> Trial:
        lock = self._locks.setdefault(key, threading.Lock())
        while not lock.acquire(timeout=0.05):
            if stop.is_set():
                return Trial(Score(None, "", STOPPED))
        try:
            trial = self._trials.get(key) or find()
            if not stop.is_set():
                self._trials[key] = trial
            return trial
        finally:
            lock.release()


class Referee(NamedTuple):
    copy_with: Callable[[Contents], ScoringCopy]
    selection: Selection
    baselines: Baselines
    setup: str | None
    terms: Terms
    stop: threading.Event

    def _try(self, check: str, edits: Contents, timeout: float, pytest_flags: str = "") -> Trial:
        with self.copy_with(edits) as copy:
            env, sandbox = merged_env(copy.env, self.terms.env), self.terms.sandbox_in(copy)
            place = Place(str(copy.cwd), env, sandbox, str(copy.root), copy.written)
            return try_command(check, place, timeout, self.stop, pytest_flags)

    def untouched(self, check: str, timeout: float) -> Trial:
        terms, flags = self.terms, "--continue-on-collection-errors"
        key = check, self.setup, frozendict(terms.env), tuple(terms.add_dirs), terms.confined
        return self.baselines.get(key, lambda: self._try(check, {}, timeout, flags), self.stop)

    def _restored(
        self, before: Contents, after: Contents, check: str, protect: Sequence[str]
    ) -> Contents:
        if protect == NOTHING:
            return after
        chosen = matcher(protect, self.selection.cwd, self.selection.origin) if protect else None
        return restored(before, after, check, chosen)

    def by_function(
        self,
        call: Callable[[Contents], tuple[Score, bool]],
        before: Contents,
        after: Contents,
        protect: Sequence[str],
    ) -> Score:
        """`call` scores some edits, and says whether the function looked at their copy."""
        score, looked = call(after)
        guarded = self._restored(before, after, "", protect)
        if score.passed and looked and guarded != after and not (again := call(guarded)[0]).passed:
            return again if again.passed is None else _only_with_its_own(again, after, guarded)
        return score

    def by_command(
        self, check: str, before: Contents, after: Contents, protect: Sequence[str]
    ) -> Score:
        limit = self.terms.timeout
        trial = self._try(check, after, limit)
        own = verdict(check, trial, after, by_status=protect == NOTHING)
        if own.passed is False or not after or self.stop.is_set():
            return own

        def untouched() -> Trial:
            patience = max(_PATIENCE * trial.seconds, _LEAST_PATIENCE_S)
            return self.untouched(check, min(limit, patience) if own.passed else limit)

        if own.passed is None:
            ran_before = untouched().score.passed is not None
            return own.failing(f"{own.problem} It could before the patch.") if ran_before else own
        if protect == NOTHING:
            return own
        if (guarded := self._restored(before, after, check, protect)) != after:
            trial = self._try(check, guarded, limit)
            again = verdict(check, trial, after)
            if again.passed is None and untouched().score.passed is None:
                return own  # There were no tests before.
            if not again.passed:
                return _only_with_its_own(again, after, guarded)
        free = {PurePosixPath(p).stem for p in after if is_test_file(p) and guarded[p] == after[p]}

        def exempt(test: Test) -> bool:
            return bool(protect) and not free.isdisjoint(
                str(test).replace("/", ".").replace(":", ".").split(".")
            )

        reason = dropped(untouched().tests, trial.tests, exempt, suspect=may_skip(before, guarded))
        return trial.score.failing(f"{reason} {_ADVICE}") if reason else own


def _only_with_its_own(score: Score, after: Contents, guarded: Contents) -> Score:
    paths = some_of(path for path in sorted(after) if guarded[path] != after[path])
    reason = f"It fails with the tests that were there before: without its changes to {paths}."
    return score.failing(" ".join(filter(None, (reason, score.problem, _ADVICE))))
