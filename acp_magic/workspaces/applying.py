"""Applying a patch all or nothing.

`git apply` stops halfway if a write fails, and resets permissions. So it works on copies of the
files, and the results are swapped in by renames that can be undone.
"""

import contextlib
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Collection
from pathlib import Path

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.files import parents, walk
from acp_magic.workspaces.git import GitFailed, blank_repository, git

_one_at_a_time = threading.Lock()


def apply(patch: str, paths: Collection[str], root: str | os.PathLike[str]) -> None:
    top = Path(root).expanduser().resolve()
    if not top.is_dir():
        raise BadInput(f"There is no folder {top} to apply the changes to.")
    if not paths:
        raise BadInput("This text is not a git patch. Nothing was changed.")
    with _one_at_a_time:
        try:
            present = _present(top, set(paths))
            # Beside the user's files, so that moving one is a rename.
            stage = Path(tempfile.mkdtemp(prefix=".acp-magic-apply-", dir=top))
            try:
                _patch_copies(patch, top, present, stage / "new", paths)
                _swap(top, present, stage, paths)
            finally:
                # If even undoing failed, the originals are still there, and must stay.
                if not any(_is_file(stage / "old" / path) for path in present):
                    shutil.rmtree(stage)
        except OSError as error:
            raise AcpError(f"The changes could not be written, and were undone: {error}") from None


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _present(top: Path, paths: set[str]) -> list[str]:
    """Those that are files or links now. Refuses any that is not plainly inside `top`."""
    present = []
    for path in sorted(paths):
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise BadInput(f"The patch names {path}, which is outside the files of {top}.")
        link = next((folder for folder in parents(path) if (top / folder).is_symlink()), None)
        if link is None and _is_file(top / path):
            present.append(path)
        elif link is not None and link not in paths:
            raise BadInput(
                f"The patch changes {path}, which lies beyond the link {link}, outside {top}. "
                "Nothing was changed."
            )
    return present


def _patch_copies(
    patch: str, top: Path, present: list[str], new: Path, paths: Collection[str]
) -> None:
    new.mkdir()
    for path in present:
        (new / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(top / path, new / path, follow_symlinks=False)
    given = [patch.encode(errors="surrogateescape")]
    try:
        with blank_repository() as folder:
            git(folder, new, "apply", "--whitespace=nowarn", given=given, user_settings=False)
    except GitFailed as error:
        raise AcpError(
            f"The changes do not fit the files now in {top}, so none was applied:\n{error.said}\n"
            "They may be applied already. If not, undo your own edits there, or ask again."
        ) from None
    results = {path for path, entry in walk(new) if not entry.is_dir(follow_symlinks=False)}
    if unnamed := results.difference(paths):
        raise BadInput(f"The patch writes {min(unnamed)} without naming it. Nothing was changed.")
    for path in results.intersection(present):
        _keep_permissions(top / path, new / path)


def _keep_permissions(old: Path, new: Path) -> None:
    if not (old.is_symlink() or new.is_symlink()):
        mode, executable = stat.S_IMODE(old.stat().st_mode), new.stat().st_mode & stat.S_IXUSR
        if executable != mode & stat.S_IXUSR:
            mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
        new.chmod(mode)


def _swap(top: Path, present: list[str], stage: Path, paths: Collection[str]) -> None:
    new, old = stage / "new", stage / "old"
    arriving = [
        path
        for path in paths
        if _is_file(new / path) and not any((new / folder).is_symlink() for folder in parents(path))
    ]
    filled = {folder for path in arriving for folder in parents(path)}
    with contextlib.ExitStack() as undo:
        for path in present:
            (old / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(top / path, old / path)
            undo.callback(shutil.move, old / path, top / path)
        emptied = {folder for path in present for folder in parents(path)} - filled
        for folder in sorted(emptied, reverse=True):
            # Never remove the kernel's current folder.
            if not any((top / folder).iterdir()) and not os.path.samefile(top / folder, "."):
                undo.callback((top / folder).mkdir, (top / folder).stat().st_mode, exist_ok=True)
                (top / folder).rmdir()
        for folder in sorted(filled):
            if not (top / folder).is_dir():
                (top / folder).mkdir()
                undo.callback((top / folder).rmdir)
        for path in arriving:
            if os.path.lexists(top / path):
                raise FileExistsError(f"{top / path} is in the way")
            undo.callback((top / path).unlink, missing_ok=True)
            shutil.move(new / path, top / path)
        undo.pop_all()
    shutil.rmtree(old, ignore_errors=True)
