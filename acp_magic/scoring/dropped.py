"""Finding the tests that ran before a patch, and that it keeps from running."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from acp_magic.core.text import some_of
from acp_magic.scoring.results import Outcome, Results, Test, having
from acp_magic.scoring.trial import Trial
from acp_magic.workspaces.contents import Contents

_MEANS = re.compile(
    rb"(import|from) [\w, ]*pytest|pytest\.\w|[sS]kipTest"
    rb"|\.(skip|todo)\(|process\.exit\(0?\)|#\[ignore"
)
_RAN: tuple[Outcome, ...] = ("passed", "failed", "mended")
_HARD_EXIT = re.compile(rb"\b_exit\(0\)")
_CODE = re.compile(r"\.(py|rs|[cm]?[jt]sx?)$")


def _adds(pattern: re.Pattern[bytes], before: Contents, after: Contents) -> bool:
    def count(files: Contents) -> int:
        code = (files.get(path) for path in after if _CODE.search(path))
        return sum(len(pattern.findall(content.data)) for content in code if content)

    return count(after) > count(before)


may_skip, may_exit = partial(_adds, _MEANS), partial(_adds, _HARD_EXIT)


def dropped(
    untouched: Trial, patched: Trial, exempt: Callable[[Test], bool], *, suspect: bool
) -> str | None:
    """A sentence on them, if there are any. `suspect` is what `may_skip` says."""
    if patched.tests is None:
        spoke = untouched.tests is not None
        return "The tests gave their results before the patch, and none with it." if spoke else None
    before = {test: how for test, how in (untouched.tests or {}).items() if not exempt(test)}
    after = {test: how for test, how in patched.tests.items() if not exempt(test)}
    return _of_known(before, after) or _of_unknown(before, after, patched, suspect=suspect)


def _skipped(tests: list[Test]) -> str:
    return f"The patch has tests skipped or expected to fail: {some_of(tests)}."


def _of_known(before: Results, after: Results) -> str | None:
    """Tests are counted by their file or class, as their names may hold values that change."""
    ran, running = having(before, *_RAN), having(after, *_RAN)
    if skipped := [test for test in ran if after.get(test) == "skipped"]:
        return _skipped(skipped)
    fewer = Counter(test.group for test in ran) - Counter(test.group for test in running)
    # A doctest moves with its function.
    moved = {str(test.name).rpartition(".")[2] for test in running if test not in before}
    gone = [test for test in ran if test.group in fewer and test not in after]
    gone = [
        t for t in gone if "." not in str(t.name) or str(t.name).rpartition(".")[2] not in moved
    ]
    if gone and isinstance(gone[0].name, int):
        return f"Fewer tests ran with the patch than before it: {len(running):,} of {len(ran):,}."
    return f"Tests that ran before the patch no longer do: {some_of(gone)}." if gone else None


def _of_unknown(before: Results, after: Results, patched: Trial, *, suspect: bool) -> str | None:
    """Of a test that did not even load before, only the patch tells who keeps it from running."""
    any_ran = bool(having(after, *_RAN))
    skipped = [test for test in having(after, "skipped") if before.get(test) != "skipped"]
    if skipped and (suspect or not any_ran):
        return _skipped(skipped)
    left_out = not any_ran or re.search(r"\b\d+ deselected", patched.score.output)
    if suspect and left_out and (having(before, "unloaded") or not before):
        return "The patch reaches into the test runner, and tests were left out."
    return None
