"""A patch's edits with the tests, and all else that judges it, put back as they were."""

import re
from collections.abc import Callable, Collection
from pathlib import PurePosixPath
from typing import NamedTuple

from acp_magic.core.files import overlap, parents
from acp_magic.scoring import inline_tests, settings_files
from acp_magic.scoring.results import Test
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.patch import is_test_file

# Python, or pytest, loads these of its own accord, or in place of the runner.
_LOADED_UNASKED = re.compile(
    r"(^|/)((site|user)customize|_?pytest|pluggy|unittest)(\.py$|/__(init|main)__\.py$)"
    r"|\.(dist|egg)-info/entry_points\.txt$|(^|/)(\.npmrc|GNUmakefile)$"
)
_CHECK_SCRIPT = re.compile(
    r"(run[-_]?)?(checks?|tests?|verify|validate|grader?|eval|score|ci)([-_].*)?"
)
_HOOK = re.compile(rb"(?m)^def pytest_\w+\(")
_HOLDS_TESTS = re.compile(rb"def test|class Test|unittest|pytest|(?m:^assert )")


class Protection(NamedTuple):
    #: The check, and the text of the scripts that it goes through.
    commands: str = ""
    #: Those that ran without the patch.
    tests: Collection[Test] = ()
    #: Which paths `--protect` names, in place of the tests and their settings.
    chosen: Callable[[str], object] | None = None

    def restored(self, before: Contents, after: Contents) -> Contents:
        edits = {path: self._restored(path, before.get(path), new) for path, new in after.items()}
        back = [path for path, content in edits.items() if content and not after[path]]
        # Whatever took the place of a file that comes back, or of its folder, has to go.
        return {
            path: None if path not in back and any(overlap(path, one) for one in back) else content
            for path, content in edits.items()
        }

    def _restored(self, path: str, old: Content | None, new: Content | None) -> Content | None:
        file = PurePosixPath(path)
        if self.chosen:
            is_chosen = any(map(self.chosen, (path, *parents(path))))
            return self._as_it_was(file, old, new) if is_chosen else new
        if self.judges(file, old, new):
            return self._as_it_was(file, old, new)
        if file.name in settings_files.NAMES:
            return _with_old_settings(file.name, old, new)
        if old and new and file.suffix == ".py":
            ours = (test for test in self.tests if file.stem in test.group.split("."))
            names = {str(test.name).partition("[")[0] for test in ours}
            return new._replace(data=inline_tests.with_old_python(old.data, new.data, names))
        if old and new and file.suffix == ".rs":
            return new._replace(data=inline_tests.with_old_rust(old.data, new.data))
        return new

    def _names(self, file: PurePosixPath) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(file.name)}(?![\w.-])", self.commands))

    def judges(self, file: PurePosixPath, old: Content | None, new: Content | None) -> bool:
        was, now = (side.data if side else b"" for side in (old, new))
        if is_test_file(str(file)):
            # stats/t_test.py is source.
            by_suffix = file.name.endswith("_test.py") and not is_test_file(
                str(file.with_stem("a"))
            )
            return (
                not by_suffix or self._names(file) or bool(_HOLDS_TESTS.search(was + b"\n" + now))
            )
        if not old:
            return bool(_LOADED_UNASKED.search(str(file)))
        return bool(
            (_CHECK_SCRIPT.fullmatch(file.stem) and self._names(file))
            or (_HOOK.search(now) and not _HOOK.search(was))
            or (b">>>" in was and any(test.name == file.name for test in self.tests))
        )

    def _as_it_was(
        self, file: PurePosixPath, old: Content | None, new: Content | None
    ) -> Content | None:
        if old or not new:
            return old
        # The check may name a new file, and would not start without it.
        if self._names(file) and is_test_file(str(file)):
            return Content(0o100644, b"") if file.suffix == ".py" else new
        return None


def with_new_tests(guarded: Contents, before: Contents, after: Contents) -> Contents:
    """For a check that names tests which the patch is to write."""

    def is_new_test(path: str) -> bool:
        return not before.get(path) and bool(re.search(r"(^|/)test_[^/]*$|[._](test|spec)\.", path))

    return {
        path: after[path] if is_new_test(path) else content for path, content in guarded.items()
    }


def _with_old_settings(name: str, old: Content | None, new: Content | None) -> Content | None:
    if any(side and side.is_link for side in (old, new)):
        return old
    was, now = (side.data if side else b"" for side in (old, new))
    data = settings_files.with_old_settings(name, was, now)
    side = new or (old if data else None)
    return side and side._replace(data=data)
