"""Each test's result, from JUnit XML or else from the totals that a runner prints."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

#: "mended" is a failure only because the test is marked as one that must fail.
type Outcome = Literal["passed", "failed", "skipped", "unloaded", "mended"]

_MAX_REPORT_BYTES = 100_000_000
_MOST_TESTS = 1_000_000
_PRINTED_REPORT = re.compile(r"(?s)<testsuites\b.*</testsuites>")
# What runners report in place of the tests that they could not load or set up.
_NO_TEST = re.compile(
    r"\S*\.[cm]?[jt]sx?$|TestMain$|initializationError$|\[(build|setup) failed\]|\"\w+ \w+\" hook"
)
# Lines of totals, and the words in them that count all tests, and those that did not run.
_TOTALS = (
    (
        r"^Ran \d+ tests? in .*\n\n(OK|FAILED).*",
        r"Ran (\d+)",
        r"(?:skipped|expected failures)=(\d+)",
    ),
    (r"^(\N{INFORMATION SOURCE}|#) (tests|skipped|todo) \d+$", r"tests (\d+)", r"[do] (\d+)"),
    (r"^ *(Tests:? +|test result: \w+\. )\d.*", r"(\d+) (?:passed|failed|{0})", r"(\d+) (?:{0})"),
    (r"^  \d+ (passing|failing|pending)", r"(\d+)", r"(\d+) pending"),
)
_NOT_RUN = "skipped|ignored|todo"
# Node.js counts a file in which no test reported as one test.
_FILE_AS_TEST = re.compile(r"(?m)^(?:✔|✖|(?:not )?ok \d+ -) (\S+\.[cm]?[jt]sx?)(?: \(|$)")


class Test(NamedTuple):
    #: Its file or class. A number for a name makes it one of a total.
    group: str
    name: str | int

    def __str__(self) -> str:
        return "::".join(filter(None, (self.group, str(self.name))))


type Results = dict[Test, Outcome]


def _outcome(case: Element) -> Outcome:
    problem = next((part for part in case if part.tag in ("failure", "error")), None)
    if problem is None:
        return "passed" if case.find("skipped") is None else "skipped"
    if problem.get("message", "").startswith("[XPASS(strict)]"):
        return "mended"
    unloaded = problem.get("message") == "collection failure" or _is_no_test(case)
    return "unloaded" if unloaded else "failed"


def _is_no_test(case: Element) -> bool:
    return not case.get("name") or bool(_NO_TEST.match(case.get("name", "")))


def _parsed(reports: Iterable[bytes | str], root: str) -> Results | None:
    tops = []
    for report in reports:
        with suppress(ParseError, ValueError, LookupError):
            tops.append(fromstring(report))
    tops = [top for top in tops if top.tag in ("testsuites", "testsuite")]
    return dict(_cases(tops, root)) if tops else None


def _cases(tops: list[Element], root: str) -> Iterator[tuple[Test, Outcome]]:
    seen = Counter[Test]()
    for case in (case for top in tops for case in top.iter("testcase")):
        test = Test(*(case.get(part, "").replace(root, "") for part in ("classname", "name")))
        if (outcome := _outcome(case)) != "passed" or not _is_no_test(case):
            seen[test] += 1  # Two tests may have one name.
            yield (
                Test(test.group, f"{test.name} ({seen[test]})") if seen[test] > 1 else test,
                outcome,
            )


def from_reports(files: Iterable[Path], root: str) -> Results | None:
    """`root` is left out of names."""
    reports = (f for f in sorted(files) if f.is_file() and f.stat().st_size < _MAX_REPORT_BYTES)
    return _parsed(map(Path.read_bytes, reports), root)


def from_output(output: str, root: str) -> Results | None:
    """Totals tell only how many tests ran, so those are numbered, and taken to have passed."""
    if report := _PRINTED_REPORT.search(output):
        return _parsed([report[0]], root)
    totals = [
        [sum(map(int, re.findall(words.format(_NOT_RUN), line[0]))) for words in counted]
        for pattern, *counted in _TOTALS
        for line in re.finditer(pattern, output, re.MULTILINE)
    ]
    if not totals:
        return None
    total, skipped = (min(sum(column), _MOST_TESTS) for column in zip(*totals, strict=True))
    ran = total - skipped - len(set(_FILE_AS_TEST.findall(output)))
    results: Results = {Test("", number): "passed" for number in range(ran)}
    return results | {Test("skipped", f"number {n + 1}"): "skipped" for n in range(skipped)}


def having(results: Results, *outcomes: Outcome) -> list[Test]:
    return [test for test, outcome in results.items() if outcome in outcomes]
