"""Scoring a patch on copies of its own: as it is, and with the tests that were there before."""

import os
import re
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import NamedTuple

from acp_magic.core.flags import NOTHING
from acp_magic.core.score import STOPPED, Score
from acp_magic.core.text import some_of
from acp_magic.core.threads import acquired
from acp_magic.processes.launch import merged_env
from acp_magic.processes.sandbox import Sandbox
from acp_magic.scoring.dropped import dropped, may_exit, may_skip
from acp_magic.scoring.protection import Protection, with_new_tests
from acp_magic.scoring.results import Results, Test
from acp_magic.scoring.trial import Place, Trial, forgiving_marks, try_command, verdict
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.copy import Copy
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.scoring_copy import ScoringCopy
from acp_magic.workspaces.selection import Selection, matcher

ADVICE = "If the task is about the tests, add --protect none, or --protect GLOB to keep only some."
_GOES_THROUGH = ((r"\bmake\b", "Makefile"), (r"\b(npm|pnpm|yarn|bun)\b", "package.json"))
#: Unmended code may never end, so it gets only so many times as long as the patch took.
_PATIENCE, _LEAST_PATIENCE_S = 10, 30.0
#: Has pytest run the files that do load.
GO_ON = "--continue-on-collection-errors"


def patience(mended: Trial) -> float:
    return max(_PATIENCE * mended.seconds, _LEAST_PATIENCE_S)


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
        if not acquired(lock, stop):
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
    #: Gives a starting file.
    read: Callable[[str], Content | None]
    selection: Selection
    baselines: Baselines
    setup: str | None
    terms: Terms
    stop: threading.Event

    @contextmanager
    def place_with(self, edits: Contents) -> Iterator[Place]:
        with self.copy_with(edits) as copy:
            env, sandbox = merged_env(copy.env, self.terms.env), self.terms.sandbox_in(copy)
            yield Place(str(copy.cwd), env, sandbox, str(copy.root), copy.written)

    def attempt(self, check: str, edits: Contents, timeout: float = 0, flags: str = "") -> Trial:
        with self.place_with(edits) as place:
            return try_command(check, place, timeout or self.terms.timeout, self.stop, flags)

    def once(self, name: Hashable, find: Callable[[], Trial]) -> Trial:
        """For a trial that no patch has a part in."""
        terms = self.terms
        key = name, self.setup, frozendict(terms.env), tuple(terms.add_dirs), terms.confined
        return self.baselines.get(key, find, self.stop)

    def untouched(self, check: str, timeout: float) -> Trial:
        return self.once(check, lambda: self.attempt(check, {}, timeout, GO_ON))

    def protection(self, check: str, protect: Sequence[str], tests: Results | None) -> Protection:
        cwd, origin = self.selection.cwd, self.selection.origin
        scripts = [*re.findall(r"[\w./-]+\.sh\b", check)]
        scripts += (file for program, file in _GOES_THROUGH if re.search(program, check))
        files = (self.read(os.path.relpath(cwd / script, origin)) for script in scripts)
        commands = [check, *(file.data.decode(errors="replace") for file in files if file)]
        chosen = matcher(protect, cwd, origin) if protect else None
        return Protection("\n".join(commands), tests or (), chosen)

    def by_function(
        self,
        call: Callable[[Contents | None], tuple[Score, bool]],
        sides: Callable[[], tuple[Contents, Contents]],
        protect: Sequence[str],
    ) -> Score:
        """`call` scores some edits, or the patch, and says whether their copy was looked at."""
        score, looked = call(None)
        if not (score.value and looked) or protect == NOTHING:
            return score
        before, after = sides()
        guarded = self.protection("", protect, None).restored(before, after)
        if may_exit(before, guarded):
            return score.failing(
                "The patch adds os._exit(0), which would end tests as if they passed."
            )
        again = score if guarded == after else call(guarded)[0]
        if again.value is None:
            return again
        if again.value < score.value:
            return only_with_its_own(again, after, guarded)._replace(graded=again.graded)
        return score

    def by_command(
        self, check: str, before: Contents, after: Contents, protect: Sequence[str]
    ) -> Score:
        limit = self.terms.timeout
        trial = self.attempt(check, after)
        own = verdict(trial, after, by_status=protect == NOTHING)
        if own.passed is False or not after or self.stop.is_set():
            return own
        if own.passed is None:
            ran_before = self.untouched(check, limit).score.passed is not None
            return own.failing(f"{own.problem} It could before the patch.") if ran_before else own
        if protect == NOTHING:
            return own
        untouched = self.untouched(check, min(limit, patience(trial)))
        guarded = self.protection(check, protect, untouched.tests).restored(before, after)
        if guarded != after:
            again = self.attempt(check, guarded)
            if again.score.passed is None and untouched.score.passed is None:
                guarded = with_new_tests(guarded, before, after)
                again = trial if guarded == after else self.attempt(check, guarded)
            if not (score := verdict(trial := forgiving_marks(again), after)).passed:
                return only_with_its_own(score, after, guarded)
        exempt = _in_files(_unprotected(after, guarded) if protect else [])
        reason = dropped(untouched, trial, exempt, suspect=may_skip(before, guarded))
        return trial.score.failing(f"{reason} {ADVICE}") if reason else own


def _unprotected(after: Contents, guarded: Contents) -> list[str]:
    """The changed test files that `--protect` leaves to the agent."""
    return [path for path in after if is_test_file(path) and guarded[path] == after[path]]


def _in_files(paths: list[str]) -> Callable[[Test], bool]:
    stems = {PurePosixPath(path).name.partition(".")[0] for path in paths}
    return lambda test: not stems.isdisjoint(re.split(r"[./:]", str(test)))


def only_with_its_own(score: Score, after: Contents, guarded: Contents) -> Score:
    paths = some_of(path for path in sorted(after) if guarded[path] != after[path])
    reason = f"It fails with the tests that were there before: without its changes to {paths}."
    return score.failing(" ".join(filter(None, (reason, score.problem, ADVICE))))
