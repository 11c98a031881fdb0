"""Replacing files all or nothing: the new ones are swapped in by renames that can be undone."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.core.files import parents
from acp_magic.workspaces.contents import Contents, is_file, link_above, write


def replace(top: Path, files: Contents) -> None:
    refuse_links_above(top, files)
    present = [path for path in files if is_file(top / path) and not link_above(top, path)]
    arriving = [path for path in files if files[path]]
    # Beside the user's files, so that moving one is a rename.
    stage = Path(tempfile.mkdtemp(prefix=".acp-magic-apply-", dir=top))
    try:
        write(stage / "new", files)
        for path in set(present).intersection(arriving):
            _keep_permissions(top / path, stage / "new" / path)
        _swap(top, present, arriving, stage)
    finally:
        # If even undoing failed, the originals are still there, and must stay.
        if not any(is_file(stage / "old" / path) for path in present):
            shutil.rmtree(stage)


def refuse_links_above(top: Path, paths: Collection[str]) -> None:
    """Unless the link is itself one of `paths`, and so may become a folder."""
    for path in paths:
        if (link := link_above(top, path)) and link not in paths:
            raise BadInput(
                f"The patch changes {path}, which lies beyond the link {link}, outside {top}. "
                "Nothing was changed."
            )


def _keep_permissions(old: Path, new: Path) -> None:
    if not (old.is_symlink() or new.is_symlink()):
        mode, executable = stat.S_IMODE(old.stat().st_mode), new.stat().st_mode & stat.S_IXUSR
        if executable != mode & stat.S_IXUSR:
            mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
        new.chmod(mode)


def _swap(top: Path, present: list[str], arriving: list[str], stage: Path) -> None:
    new, old = stage / "new", stage / "old"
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
