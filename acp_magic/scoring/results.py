"""Each test's result, from JUnit XML or else from the totals that a runner prints."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

type Outcome = Literal["passed", "failed", "skipped", "unloaded"]

_MAX_REPORT_BYTES = 100_000_000
_PRINTED_REPORT = re.compile(r"(?s)<testsuites\b.*</testsuites>")
# What runners report in place of the tests that they could not load or set up.
_NO_TEST = re.compile(
    r"\S*\.[cm]?[jt]sx?$|TestMain$|initializationError$|\[(build|setup) failed\]|\"\w+ \w+\" hook"
)
# Lines of totals, with the words that add to the tests that ran and those that take from them.
_TOTALS = (
    (
        r"^Ran \d+ tests? in .*\n\n(OK|FAILED).*",
        r"Ran (\d+)",
        r"(?:skipped|expected failures)=(\d+)",
    ),
    (r"^(ℹ|#) (pass|fail) \d+$", r"(\d+)", "(?!)"),  # noqa: RUF001
    (r"^ *(Tests:? +|test result: \w+\. )\d.*", r"(\d+) (?:passed|failed)", "(?!)"),
    (r"^  \d+ (passing|failing)", r"(\d+)", "(?!)"),
)
# Node.js counts a file in which no test reported as one test.
_FILE_AS_TEST = re.compile(r"(?m)^(?:✔|✖|(?:not )?ok \d+ -) (\S+\.[cm]?[jt]sx?)(?: \(|$)")


class Test(NamedTuple):
    #: Its file or class. With no name either, it is one of a total.
    group: str
    name: str | int

    def __str__(self) -> str:
        return "::".join(filter(None, (self.group, str(self.name))))


type Results = dict[Test, Outcome]


def _outcome(case: Element) -> Outcome:
    problem = next((part for part in case if part.tag in ("failure", "error")), None)
    if problem is None:
        return "passed" if case.find("skipped") is None else "skipped"
    unloaded = problem.get("message") == "collection failure" or _is_no_test(case)
    return "unloaded" if unloaded else "failed"


def _is_no_test(case: Element) -> bool:
    return not case.get("name") or bool(_NO_TEST.match(case.get("name", "")))


def _parsed(report: bytes | str, root: str) -> Results | None:
    with suppress(ParseError, ValueError, LookupError):
        if (top := fromstring(report)).tag in ("testsuites", "testsuite"):
            return dict(_cases(top, root))
    return None


def _cases(top: Element, root: str) -> Iterator[tuple[Test, Outcome]]:
    seen: set[Test] = set()
    for case in top.iter("testcase"):
        test = Test(*(case.get(part, "").replace(root, "") for part in ("classname", "name")))
        if (outcome := _outcome(case)) == "passed" and _is_no_test(case):
            continue
        if test in seen:  # Many runners allow two tests of one name.
            test = test._replace(name=f"{test.name} ({len(seen)})")
        seen.add(test)
        yield test, outcome


def from_reports(files: Iterable[Path], root: str) -> Results | None:
    """Of two results of one test, the later stands. `root` is left out of names."""
    reports = (f for f in files if f.is_file() and f.stat().st_size < _MAX_REPORT_BYTES)
    oldest_first = sorted(reports, key=lambda file: (file.stat().st_mtime_ns, file.name))
    found = [one for f in oldest_first if (one := _parsed(f.read_bytes(), root)) is not None]
    return {test: outcome for one in found for test, outcome in one.items()} if found else None


def from_output(output: str, root: str) -> Results | None:
    """Totals tell only how many tests ran, so each is a number that has passed."""
    if report := _PRINTED_REPORT.search(output):
        return _parsed(report[0], root)
    totals = [
        sum(map(int, re.findall(ran, line[0]))) - sum(map(int, re.findall(not_run, line[0])))
        for pattern, ran, not_run in _TOTALS
        for line in re.finditer(pattern, output, re.MULTILINE)
    ]
    count = min(sum(totals) - len(set(_FILE_AS_TEST.findall(output))), 1_000_000)
    return {Test("", number): "passed" for number in range(count)} if totals else None


def having(results: Results, *outcomes: Outcome) -> list[Test]:
    return [test for test, outcome in results.items() if outcome in outcomes]
