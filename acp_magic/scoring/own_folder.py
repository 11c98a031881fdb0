"""Scoring a turn that had no copy. If it changed the tests, the old ones are tried on a copy."""

import threading
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from acp_magic.core.errors import AcpError
from acp_magic.core.score import Score
from acp_magic.core.text import some_of
from acp_magic.scoring import settings_files
from acp_magic.scoring.protection import Protection, with_new_tests
from acp_magic.scoring.referee import ADVICE, Baselines, Referee, Terms, only_with_its_own
from acp_magic.scoring.trial import forgiving_marks, verdict
from acp_magic.workspaces.contents import Contents, content_of
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.storage import Storage
from acp_magic.workspaces.survey import Survey

_LARGEST_TEST_FILE = 1_000_000


def tests_in(folder: str) -> Contents | None:
    """Its tests and their settings; None if the folder is too large to look through."""
    with suppress(AcpError, OSError):
        selection = Selection(folder)
        files = Survey(selection, selection.origin, with_ignored=False).files
        return {
            path: content_of(Path(location).resolve())
            for path, (location, size) in files.items()
            if size <= _LARGEST_TEST_FILE
            and (is_test_file(path) or PurePosixPath(path).name in settings_files.NAMES)
        }
    return None


def with_old_tests(
    passing: Score, check: str, folder: str, before: Contents, terms: Terms, stop: threading.Event
) -> Score:
    """`passing` is what the check said in the folder, and `before` what `tests_in` said earlier."""
    now = tests_in(folder) or {}
    after = {path: now.get(path) for path in {*before, *now} if before.get(path) != now.get(path)}
    guarded = Protection(check).restored(before, after)
    changed = sorted(path for path in after if guarded[path] != after[path])
    if with_new_tests(guarded, before, after) == after:
        return passing  # It has at most added tests.
    modules = ["node_modules"] * Path(folder, "node_modules").is_dir()
    source = Source(selection := Selection(folder, share=modules), Storage())
    try:
        copy_with = partial(source.scoring_copy, None)
        referee = Referee(copy_with, source.read, selection, Baselines(), None, terms, stop)
        score = verdict(forgiving_marks(referee.attempt(check, guarded)))
        if score.passed:
            return passing
        if score.passed is False and verdict(referee.attempt(check, {})).passed:
            return only_with_its_own(score, after, guarded)
    finally:
        source.close()
    unsure = f"The agent changed {some_of(changed)}, and the old tests cannot be tried on a copy."
    return Score(None, passing.output, f"{unsure} {ADVICE}")
