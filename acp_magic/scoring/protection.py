"""A patch's edits with the tests, and all else that judges it, put back as they were."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from acp_magic.core.files import overlap, parents
from acp_magic.scoring import settings_files
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.patch import is_test_file

# Python, or pytest, loads these of its own accord, or in place of the runner.
_LOADED_UNASKED = re.compile(
    r"(^|/)((site|user)customize|_?pytest|pluggy|unittest)(\.py$|/__(init|main)__\.py$)"
    r"|\.(dist|egg)-info/entry_points\.txt$|(^|/)(\.npmrc|GNUmakefile)$"
)
_CHECK_SCRIPT = re.compile(r"(run[-_]?)?(checks?|tests?|verify|grade|ci)([-_].*)?")


def _named_in(check: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?![\w.-])", check))


def _judges(path: str, check: str, *, is_new: bool) -> bool:
    if is_new and _LOADED_UNASKED.search(path):
        return True
    is_script = _CHECK_SCRIPT.fullmatch(PurePosixPath(path).stem) and _named_in(check, path)
    return bool(is_test_file(path) or (is_script and not is_new))


def _as_it_was(path: str, old: Content | None, new: Content | None, check: str) -> Content | None:
    if old or not new:
        return old
    # The check may name a new file, and would not start without it.
    if _named_in(check, path) and is_test_file(path):
        return Content(0o100644, b"") if path.endswith(".py") else new
    return None


def restored(
    before: Contents, after: Contents, check: str, chosen: Callable[[str], object] | None
) -> Contents:
    """`chosen` says which paths are protected, in place of the tests and their settings."""
    edits = dict(after)
    for path, new in after.items():
        old, name = before.get(path), PurePosixPath(path).name
        if (
            any(map(chosen, (path, *parents(path))))
            if chosen
            else _judges(path, check, is_new=not old)
        ):
            edits[path] = _as_it_was(path, old, new, check)
        elif not chosen and name in settings_files.NAMES:
            edits[path] = _with_old_settings(name, old, new)
    back = [path for path, content in edits.items() if content and not after[path]]
    # Whatever took the place of a file that comes back, or of its folder, has to go.
    return {
        path: None if path not in back and any(overlap(path, one) for one in back) else content
        for path, content in edits.items()
    }


def _with_old_settings(name: str, old: Content | None, new: Content | None) -> Content | None:
    if any(side and side.is_link for side in (old, new)):
        return old
    data = settings_files.with_old_settings(
        name, old.data if old else b"", new.data if new else b""
    )
    side = new or (old if data else None)
    return side and side._replace(data=data)
