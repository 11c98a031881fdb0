"""Telling from runs before and after a solution which tests it turns green."""

import re
from collections.abc import Callable

from acp_magic.core.errors import AcpError
from acp_magic.core.text import last_lines, one_line, some_of
from acp_magic.scoring.answer_key import AnswerKey
from acp_magic.scoring.referee import patience
from acp_magic.scoring.results import Test, having
from acp_magic.scoring.trial import Trial, verdict

TIMES = 3
#: Tests that take longer than this are worth narrowing down for a repeat.
_SLOW_S, _MOST_NAMED = 1.5, 50
_ERROR_LINE = re.compile(r"(?m)^(?:E +)?(\S*(?:Error|Exception|Warning|Failed)\b.*)")

_NO_TARGET = "No test fails before it and passes after it."

#: Runs the check again, perhaps with a time limit and flags for pytest.
type Attempt = Callable[..., Trial]


class Unsolved(AcpError):
    """The tests do not tell the solution from the starting files."""

    def __init__(self, reason: str, *, can_run: bool = True) -> None:
        super().__init__(reason)
        #: If not, the cause may be this machine and not the task.
        self.can_run = can_run


def names_tests(trial: Trial) -> bool:
    return bool(trial.tests) and all(isinstance(test.name, str) for test in trial.tests or ())


def failures(trial: Trial) -> list[Test]:
    return having(trial.tests or {}, "failed", "unloaded", "mended")


def passing(trial: Trial) -> set[Test]:
    return set(having(trial.tests or {}, "passed"))


def key_of_passing(trial: Trial) -> AnswerKey:
    return AnswerKey(True, by_status=True, totals=tuple((trial.tests or {}).items()))


def _fails_with_solution(trial: Trial) -> Unsolved:
    errors = _ERROR_LINE.findall(trial.score.output)
    sign = trial.score.problem or (errors[-1] if errors else last_lines(trial.score.output, 1))
    failed = some_of(having(trial.tests or {}, "failed"))
    what = (
        f"Tests fail with its solution too ({failed})" if failed else "It fails with its solution"
    )
    reason = f"{what}: {one_line(sign, 300) or 'no output'}"
    return Unsolved(reason, can_run=names_tests(trial) and bool(passing(trial)))


def key_by_status(after: Trial, untouched: Attempt, solved: Attempt) -> AnswerKey:
    if not verdict(after).passed:
        raise _fails_with_solution(after)
    for _ in range(TIMES - 1):
        if verdict(untouched(patience(after))).passed or not verdict(solved()).passed:
            raise Unsolved("It is flaky: the check did not end the same way three times.")
    return AnswerKey(by_status=True, totals=tuple((after.tests or {}).items()))


def key_by_tests(before: Trial, after: Trial, untouched: Attempt, solved: Attempt) -> AnswerKey:
    skipped = set(having(before.tests or {}, "skipped"))
    targets, kept = passing(after) - passing(before) - skipped, passing(after) & passing(before)
    if not targets:
        raise _fails_with_solution(after) if failures(after) else Unsolved(_NO_TARGET)
    names = {str(test.name).partition("[")[0] for test in targets}
    can_narrow = before.seconds > _SLOW_S and all(map(str.isidentifier, names))
    only = f"-k '{' or '.join(sorted(names))}'" * (can_narrow and len(names) <= _MOST_NAMED)
    first, is_clean = set(targets), bool(verdict(after).passed)
    for _ in range(TIMES - 1):
        targets -= passing(untouched(patience(after), only))
        again = solved()
        targets, kept = targets & passing(again), kept & passing(again)
        is_clean &= bool(verdict(again).passed)
        if not targets:
            raise Unsolved(
                f"It is flaky: {some_of(sorted(first))} did not end the same way each time."
            )
    # A run that may fail by chance is not held to its exit status.
    is_clean &= targets == first
    return AnswerKey(False, tuple(sorted(targets)), tuple(sorted(kept)), is_clean=is_clean)


def without_old(key: AnswerKey, before: Trial, as_it_was: Trial) -> AnswerKey:
    """One missing name fails a whole file, and a stub for it must not earn all of its tests."""
    passed = set(map(wherever, passing(as_it_was)))
    old = {t for t in key.targets if wherever(t) in passed and t not in (before.tests or ())}
    return key._replace(targets=tuple(sorted({*key.targets} - old)), old=tuple(sorted(old)))


def wherever(test: Test) -> tuple[str, str | int]:
    """Its class and name, which stay when its file is renamed."""
    last = test.group.rpartition(".")[2]
    return last * last[:1].isupper(), test.name
