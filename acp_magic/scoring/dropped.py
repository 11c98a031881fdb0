"""Finding the tests that ran before a patch, and that it keeps from running."""

import re
from collections import Counter
from collections.abc import Callable

from acp_magic.core.text import some_of
from acp_magic.scoring.results import Results, Test, having
from acp_magic.workspaces.contents import Contents

_SKIPS = re.compile(rb"pytest|[sS]kipTest|xfail|\.(skip|todo)\(")


def may_skip(before: Contents, after: Contents) -> bool:
    """Whether the edits add a means of skipping tests."""

    def count(files: Contents) -> int:
        code = (
            files.get(path)
            for path in after
            if not path.endswith((".md", ".rst", ".txt", ".toml", ".lock"))
        )
        return sum(len(_SKIPS.findall(content.data)) for content in code if content)

    return count(after) > count(before)


def dropped(
    before: Results | None, after: Results | None, exempt: Callable[[Test], bool], *, suspect: bool
) -> str | None:
    """A sentence on them, if there are any.

    Tests are counted by their file or class, as their names may hold values that change.
    """
    before = before or {}
    ran = [test for test in having(before, "passed", "failed") if not exempt(test)]
    if after is None:
        return (
            "The tests reported their results before the patch, and do not with it."
            if ran
            else None
        )
    running, skipped = having(after, "passed", "failed"), having(after, "skipped")
    # Of a test that did not even load before, only the patch can tell who skips it.
    unknown = [test for test in skipped if test not in before or before[test] == "unloaded"]
    newly = [test for test in ran if after.get(test) == "skipped"]
    newly += (test for test in unknown if (suspect or not running) and not exempt(test))
    if newly:
        return f"The patch has tests skipped or expected to fail: {some_of(newly)}."
    fewer = Counter(test.group for test in ran) - Counter(test.group for test in running)
    gone = [test for test in ran if test.group in fewer and test not in after]
    if gone and isinstance(gone[0].name, int):
        return f"Fewer tests ran with the patch than before it: {len(running):,} of {len(ran):,}."
    return f"Tests that ran before the patch no longer do: {some_of(gone)}." if gone else None
