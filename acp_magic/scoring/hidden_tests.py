"""Scoring by the test files of a commit that solves the task, which the agent never sees."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from acp_magic.core.checks import TESTS
from acp_magic.core.errors import AcpError
from acp_magic.core.files import overlap
from acp_magic.core.flags import NOTHING
from acp_magic.core.score import STOPPED, Score
from acp_magic.core.text import last_lines, one_line, some_of
from acp_magic.recordings.keys import digest
from acp_magic.scoring.answer_key import AnswerKey, AnswerKeys
from acp_magic.scoring.dropped import may_skip
from acp_magic.scoring.referee import GO_ON, Referee, patience
from acp_magic.scoring.results import Test, having
from acp_magic.scoring.trial import Trial, try_command, verdict
from acp_magic.workspaces import inputs
from acp_magic.workspaces.checkout import Checkout
from acp_magic.workspaces.contents import Contents
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.selection import Selection

TIMES = 3
#: Tests that take longer than this are worth narrowing down for a repeat.
_SLOW_S, _MOST_NAMED = 1.5, 50
_CODE = r"\.(py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|cs|sh|R|jl|exs|swift|c|cpp)$"
_NAMED_AS_TEST = re.compile(r"^test[-_s]?.*|.*([._-](tests?|spec)|[a-z]Tests?)\.\w+").fullmatch
_HELPER = re.compile(
    r"(^|/)(conftest|noxfile|__init__|setupTests|\w+\.(config|setup|workspace)|_?(help|util|support|common)\w*)\."
    r"|(^|/)(fixtures?|__mocks__|__snapshots__|testdata|data|support|helpers|typing)/"
).search
_ERROR_LINE = re.compile(r"(?m)^(?:E +)?(\S*(?:Error|Exception|Warning|Failed)\b.*)")

_NO_TARGET = "No test fails before it and passes after it."

type Attempt = Callable[..., Trial]


class Unsolved(AcpError):
    """The tests do not tell the solution from the starting files."""

    def __init__(self, reason: str, *, can_run: bool = True) -> None:
        super().__init__(reason)
        #: If not, the cause may be this machine and not the task.
        self.can_run = can_run


class HiddenTests:
    def __init__(self, selection: Selection, solution: str, keys: AnswerKeys) -> None:
        assert selection.commit
        self._selection, self._solution, self._keys = selection, solution, keys
        self.before, self.after = Checkout(selection.origin).changes(selection.commit, solution)
        self.files = {path: new for path, new in self.after.items() if is_test_file(path)}

    def over(self, edits: Contents) -> Contents:
        present = [path for path, content in self.files.items() if content]
        in_the_way = (path for path in edits if any(overlap(path, one) for one in present))
        return {**edits, **dict.fromkeys(in_the_way), **self.files}

    def command(self, check: str, files: Contents | None = None) -> str:
        """With the names of those of `files` that hold tests. With no name, a runner takes all."""
        cwd, origin = self._selection.cwd, self._selection.origin
        code = [
            path for path in self.files if (files or self.files)[path] and re.search(_CODE, path)
        ]
        code = [path for path in code if (origin / path).is_relative_to(cwd)]
        named = [path for path in code if _NAMED_AS_TEST(PurePosixPath(path).name)]
        chosen = [path for path in named if not re.search(r"fixtures?/|testdata/", path)]
        chosen = chosen or [path for path in code if not _HELPER(path)]
        names = (re.sub(r"^[-@]", r"./\g<0>", os.path.relpath(origin / p, cwd)) for p in chosen)
        return check.replace(TESTS, shlex.join(sorted(names)))

    def _guarded(
        self,
        referee: Referee,
        check: str,
        before: Contents,
        after: Contents,
        protect: Sequence[str],
    ) -> Contents:
        if protect != NOTHING:
            after = referee.protection(check, protect, None).restored(before, after)
        return self.over(after)

    @contextmanager
    def _trying(self, referee: Referee, command: str, edits: Contents) -> Iterator[Attempt]:
        """The copy's own code comes first, although a release of it may be installed."""
        with referee.place_with(edits) as place:
            source = Path(place.cwd, "src")
            is_top = source.is_dir() and not (source / "__init__.py").exists()
            ours, *others = place.env["PYTHONPATH"].split(os.pathsep)
            search = os.pathsep.join([ours, *[str(source)] * is_top, place.cwd, *others])
            place = place._replace(env={**place.env, "PYTHONPATH": search})

            def attempt(timeout: float = referee.terms.timeout, flags: str = "") -> Trial:
                limit = min(timeout, referee.terms.timeout)
                trial = try_command(command, place, limit, referee.stop, f"{GO_ON} {flags}")
                if referee.stop.is_set():
                    raise AcpError(STOPPED)
                return trial

            yield attempt

    def score(
        self,
        referee: Referee,
        check: str,
        before: Contents,
        after: Contents,
        protect: Sequence[str],
    ) -> Score:
        key = self.key(referee, check, protect)
        edits = self._guarded(referee, check, before, after, protect)
        with self._trying(referee, self.command(check), edits) as attempt:
            trial = attempt()
        own = {path: new for path, new in edits.items() if path not in self.files}
        return key.score(trial, list(own), suspect=may_skip(before, own))

    @cached_property
    def _inputs(self) -> str | None:
        return inputs.of_folder(self._selection)

    def key(
        self, referee: Referee, check: str, protect: Sequence[str], *, fresh: bool = False
    ) -> AnswerKey:
        """Raises `Unsolved` if there is none."""
        selection, terms = self._selection, referee.terms
        reads = inputs.of_command(self.command(check), selection, self._inputs)
        task = [selection.commit, self._solution, str(selection.cwd), repr(selection.given), check]
        rules = [referee.setup, dict(terms.env), terms.add_dirs, terms.confined, protect]
        # If what it reads is not known, it holds only for these starting files.
        name = digest([task, rules, reads or self._own_name])
        return self._keys.get(
            name, lambda: self._find(referee, check, protect), referee.stop, fresh=fresh
        )

    @cached_property
    def _own_name(self) -> str:
        return os.urandom(8).hex()

    def _find(self, referee: Referee, check: str, protect: Sequence[str]) -> AnswerKey:
        command = self.command(check)
        with ExitStack() as copies:
            untouched = copies.enter_context(self._trying(referee, command, self.files))
            before = untouched()
            if verdict(before).passed:
                return _key_of_passing(before)
            solution = self._guarded(referee, check, self.before, self.after, protect)
            solved = copies.enter_context(self._trying(referee, command, solution))
            after = solved()
            if not _names_tests(after) or (_names_tests(before) and not _failures(before)):
                return _key_by_status(after, untouched, solved)
            key = _key_by_tests(before, after, untouched, solved)
        old_command = self.command(check, self.before)
        has_only_new_files = command != old_command == check.replace(TESTS, "")
        if has_only_new_files or all(test in (before.tests or ()) for test in key.targets):
            return key
        # One missing name fails a whole file, and a stub for it must not earn all of its tests.
        with self._trying(referee, old_command, {}) as as_it_was:
            passed = set(having(as_it_was(patience(after)).tests or {}, "passed"))
        old = tuple(t for t in key.targets if t in passed and t not in (before.tests or ()))
        return key._replace(targets=tuple(t for t in key.targets if t not in set(old)), old=old)


def _names_tests(trial: Trial) -> bool:
    return bool(trial.tests) and all(isinstance(test.name, str) for test in trial.tests or ())


def _failures(trial: Trial) -> list[Test]:
    return having(trial.tests or {}, "failed", "unloaded", "mended")


def _passing(trial: Trial) -> set[Test]:
    return set(having(trial.tests or {}, "passed"))


def _key_of_passing(trial: Trial) -> AnswerKey:
    return AnswerKey(True, by_status=True, totals=tuple((trial.tests or {}).items()))


def _fails_with_solution(trial: Trial) -> Unsolved:
    errors = _ERROR_LINE.findall(trial.score.output)
    sign = trial.score.problem or (errors[-1] if errors else last_lines(trial.score.output, 1))
    failed = some_of(having(trial.tests or {}, "failed"))
    what = (
        f"Tests fail with its solution too ({failed})" if failed else "It fails with its solution"
    )
    return Unsolved(f"{what}: {one_line(sign, 300) or 'no output'}", can_run=False)


def _key_by_status(after: Trial, untouched: Attempt, solved: Attempt) -> AnswerKey:
    if not verdict(after).passed:
        raise _fails_with_solution(after)
    for _ in range(TIMES - 1):
        if verdict(untouched(patience(after))).passed or not verdict(solved()).passed:
            raise Unsolved("It is flaky: the check did not end the same way three times.")
    return AnswerKey(by_status=True, totals=tuple((after.tests or {}).items()))


def _key_by_tests(before: Trial, after: Trial, untouched: Attempt, solved: Attempt) -> AnswerKey:
    skipped = set(having(before.tests or {}, "skipped"))
    targets, kept = _passing(after) - _passing(before) - skipped, _passing(after) & _passing(before)
    if not targets:
        raise _fails_with_solution(after) if _failures(after) else Unsolved(_NO_TARGET)
    names = {str(test.name).partition("[")[0] for test in targets}
    can_narrow = before.seconds > _SLOW_S and all(map(str.isidentifier, names))
    only = f"-k '{' or '.join(sorted(names))}'" * (can_narrow and len(names) <= _MOST_NAMED)
    first, is_clean = set(targets), bool(verdict(after).passed)
    for _ in range(TIMES - 1):
        targets -= _passing(untouched(patience(after), only))
        again = solved()
        targets, kept = targets & _passing(again), kept & _passing(again)
        is_clean &= bool(verdict(again).passed)
        if not targets:
            raise Unsolved(
                f"It is flaky: {some_of(sorted(first))} did not end the same way each time."
            )
    # A run that may fail by chance is not held to its exit status.
    is_clean &= targets == first
    return AnswerKey(False, tuple(sorted(targets)), tuple(sorted(kept)), is_clean=is_clean)
