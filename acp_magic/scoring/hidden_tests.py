"""Scoring by the test files of a commit that solves the task, which the agent never sees."""

import math
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from acp_magic.core.checks import TESTS
from acp_magic.core.errors import AcpError
from acp_magic.core.files import overlap
from acp_magic.core.flags import NOTHING
from acp_magic.core.score import STOPPED, Score
from acp_magic.recordings.keys import digest
from acp_magic.scoring.answer_key import AnswerKey, AnswerKeys, unless_broken
from acp_magic.scoring.dropped import dropped, may_skip
from acp_magic.scoring.key_finding import (
    Attempt,
    failures,
    key_by_status,
    key_by_tests,
    key_of_passing,
    names_tests,
    passing,
    wherever,
    without_old,
)
from acp_magic.scoring.protection import Protection
from acp_magic.scoring.referee import GO_ON, Referee, patience
from acp_magic.scoring.trial import Trial, try_command, verdict
from acp_magic.workspaces import inputs
from acp_magic.workspaces.checkout import Checkout
from acp_magic.workspaces.contents import Contents
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.selection import Selection

_CODE = r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|cs|sh|R|jl|exs|swift|c|cpp)$"
_NAMED_AS_TEST = re.compile(r"^test[-_s]?.*|.*([._-](tests?|spec)|[a-z]Tests?)\.\w+").fullmatch
_HELPER = re.compile(
    r"(^|/)(conftest|noxfile|__init__|setupTests|\w+\.(config|setup|workspace)|_?(help|util|support|common)\w*)\."
    r"|(^|/)(fixtures?|__mocks__|__snapshots__|testdata|data|support|helpers|typing)/"
).search

#: Runs a command in one copy, perhaps with a time limit and flags for pytest.
type Runner = Callable[..., Trial]


class HiddenTests:
    def __init__(self, selection: Selection, solution: str, keys: AnswerKeys) -> None:
        assert selection.commit
        self._selection, self._solution, self._keys = selection, solution, keys
        self.before, self.after = Checkout(selection.origin).changes(selection.commit, solution)
        self.files = {
            path: new
            for path, new in self.after.items()
            if is_test_file(path)
            and Protection().judges(PurePosixPath(path), self.before[path], new)
        }
        #: The commands that run the whole suite, and do not get to its end in time.
        self._too_slow: set[str] = set()

    def over(self, edits: Contents) -> Contents:
        present = [path for path, content in self.files.items() if content]
        in_the_way = (path for path in edits if any(overlap(path, one) for one in present))
        return {**edits, **dict.fromkeys(in_the_way), **self.files}

    def _holding_tests(self, paths: Iterable[str]) -> list[str]:
        cwd, origin = self._selection.cwd, self._selection.origin
        code = [p for p in paths if re.search(_CODE, p) and (origin / p).is_relative_to(cwd)]
        named = [path for path in code if _NAMED_AS_TEST(PurePosixPath(path).name)]
        chosen = [path for path in named if not re.search(r"fixtures?/|testdata/", path)]
        return chosen or [path for path in code if not _HELPER(path)]

    def _command(self, check: str, side: Contents) -> str:
        """With the hidden files that this side has. Given no name, a runner takes all."""
        cwd, origin = self._selection.cwd, self._selection.origin
        paths = self._holding_tests(path for path in self.files if side[path])
        names = (re.sub(r"^[-@]", r"./\g<0>", os.path.relpath(origin / p, cwd)) for p in paths)
        return check.replace(TESTS, shlex.join(sorted(names)))

    @cached_property
    def _has_other_tests(self) -> bool:
        files = Checkout(self._selection.origin).files_of(self._solution, ())
        others = (path for path, *_ in files if is_test_file(path) and path not in self.files)
        return bool(self._holding_tests(others))

    @contextmanager
    def _running(self, referee: Referee, edits: Contents) -> Iterator[Runner]:
        """The copy's own code comes first, although a release of it may be installed."""
        with referee.place_with(edits) as place:
            source = Path(place.cwd, "src")
            is_top = source.is_dir() and not (source / "__init__.py").exists()
            ours, *others = place.env["PYTHONPATH"].split(os.pathsep)
            search = os.pathsep.join([ours, *[str(source)] * is_top, place.cwd, *others])
            place = place._replace(env={**place.env, "PYTHONPATH": search})

            def run(command: str, timeout: float = math.inf, flags: str = "") -> Trial:
                limit = min(timeout, referee.terms.timeout)
                trial = try_command(command, place, limit, referee.stop, f"{GO_ON} {flags}")
                if referee.stop.is_set():
                    raise AcpError(STOPPED)
                return trial

            yield run

    def _once(self, referee: Referee, command: str, edits: Contents) -> Trial:
        with self._running(referee, edits) as run:
            return run(command)

    def _solved(self, referee: Referee, check: str, protect: Sequence[str]) -> Contents:
        """The solution is scored as a patch is."""
        return self.over(_guarded(referee, check, self.before, self.after, protect))

    def score(
        self,
        referee: Referee,
        check: str,
        before: Contents,
        after: Contents,
        protect: Sequence[str],
    ) -> Score:
        key, own = (
            self.key(referee, check, protect),
            _guarded(referee, check, before, after, protect),
        )
        command, suspect = self._command(check, self.after), may_skip(before, own)
        with self._running(referee, self.over(own)) as run:
            trial = run(command)
            score = key.score(trial, [p for p in own if p not in self.files], suspect=suspect)
            whole = check.replace(TESTS, "")
            if score.value and protect != NOTHING and whole != command and self._has_other_tests:
                solved = self._solved(referee, check, protect)
                score = self._with_the_rest(
                    score, trial, referee, whole, run, solved, suspect=suspect
                )
        unloaded = [test for test in key.old if test not in (trial.tests or ())]
        if score.value and unloaded:
            as_they_were = passing(self._once(referee, self._command(check, self.before), own))
            holding = set(map(wherever, as_they_were))
            return unless_broken(score, [t for t in unloaded if wherever(t) not in holding])
        return score

    def _with_the_rest(
        self,
        score: Score,
        hidden: Trial,
        referee: Referee,
        whole: str,
        run: Runner,
        solved: Contents,
        *,
        suspect: bool,
    ) -> Score:
        """The whole suite is tried without the patch only if something in it fails with it."""

        def baseline(name: str, edits: Contents) -> Trial:
            find = partial(self._once, referee, whole, edits)
            return referee.once((name, self._solution, whole), find)

        seen, unsure = set(hidden.tests or ()), "Only the task's own test files were tried."
        if whole in self._too_slow:
            return score._replace(problem=f"{unsure} The whole suite runs past --check-timeout.")
        trial = run(whole)
        is_fine = seen >= {*failures(trial)} if names_tests(trial) else verdict(trial).passed
        if is_fine and not (suspect or trial.unfinished):
            return score
        if names_tests(reference := baseline("solved", solved)):
            broken = passing(reference) - passing(trial) - seen
            broken = broken and broken & passing(baseline("untouched", self.files))
            # These were never tried for flakiness, so they must fail twice.
            return unless_broken(score, sorted(broken and broken - passing(run(whole))))
        if verdict(reference).passed:
            lost = dropped(reference, trial, lambda _: False, suspect=suspect)
            reason = lost if is_fine else "The whole suite fails, as it does not with the solution."
            return Score(False, trial.score.output, reason) if reason else score
        if reference.seconds >= referee.terms.timeout:
            self._too_slow.add(whole)
        why = reference.score.problem or "The whole suite fails with the solution too."
        return score._replace(problem=" ".join(filter(None, [score.problem, unsure, why])))

    @cached_property
    def _inputs(self) -> str:
        """If they are not known, a key holds only for these starting files."""
        return inputs.of_folder(self._selection) or os.urandom(8).hex()

    def key(
        self, referee: Referee, check: str, protect: Sequence[str], *, fresh: bool = False
    ) -> AnswerKey:
        """Raises `Unsolved` if there is none."""
        selection, terms = self._selection, referee.terms
        reads = inputs.of_command(self._command(check, self.after), selection, self._inputs)
        task = [selection.commit, self._solution, str(selection.cwd), repr(selection.given), check]
        rules = [referee.setup, dict(terms.env), terms.add_dirs, terms.confined, protect]
        find = partial(self._find, referee, check, protect)
        name = digest([task, rules, reads or self._inputs])
        return self._keys.get(name, find, referee.stop, fresh=fresh)

    def _find(self, referee: Referee, check: str, protect: Sequence[str]) -> AnswerKey:
        command, old_command = (self._command(check, side) for side in (self.after, self.before))
        with ExitStack() as copies:

            def attempts(edits: Contents) -> Attempt:
                return partial(copies.enter_context(self._running(referee, edits)), command)

            if verdict(before := (untouched := attempts(self.files))()).passed:
                return key_of_passing(before)
            after = (solved := attempts(self._solved(referee, check, protect)))()
            if not names_tests(after) or (names_tests(before) and not failures(before)):
                return key_by_status(after, untouched, solved)
            key = key_by_tests(before, after, untouched, solved)
        has_only_new_files = command != old_command == check.replace(TESTS, "")
        if has_only_new_files or all(test in (before.tests or ()) for test in key.targets):
            return key
        with self._running(referee, {}) as run:
            return without_old(key, before, run(old_command, patience(after)))


def _guarded(
    referee: Referee, check: str, before: Contents, after: Contents, protect: Sequence[str]
) -> Contents:
    if protect == NOTHING:
        return after
    return referee.protection(check, protect, None).restored(before, after)
