"""The starting files, kept where nobody works: the model of each copy and the base of its patch."""

import io
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from acp_magic.workspaces import git
from acp_magic.workspaces.selection import Selection, parents
from acp_magic.workspaces.survey import Survey, is_cache

#: Changes whenever a file is written, replaced or given another mode.
Stamp = tuple[int, int, int, int, int]


def opened(path: Path) -> tuple[int, io.BufferedIOBase]:
    """A file or link as git sees it: its mode and its bytes."""
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return 0o120000, io.BytesIO(os.fsencode(os.readlink(path)))
    return 0o100755 if mode & stat.S_IXUSR else 0o100644, path.open("rb")


class Snapshot:
    def __init__(self, tree: Path, selection: Selection, survey: Survey) -> None:
        origin, shared = selection.origin, selection.shared
        self.tree, self.origin, self.subfolder = tree, origin, selection.cwd.relative_to(origin)
        self._folders, self._tracked = frozenset(survey.folders), survey.tracked
        self._shared, self._absent = shared, {*survey.excluded, *shared}
        (tree / self.subfolder).mkdir(parents=True, exist_ok=True)
        for path in shared:
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).symlink_to(origin / path)

    def stamps(self, tree: Path) -> dict[str, Stamp]:
        """The files and links of a copy, without repositories, new caches and what is shared."""
        found: dict[str, Stamp] = {}
        folders = [""]
        while folders:
            folder = folders.pop()
            entries = list(os.scandir(f"{tree}/{folder}"))
            if folder not in self._folders and is_cache(os.path.basename(folder), entries):
                continue
            for entry in entries:
                path = f"{folder}/{entry.name}" if folder else entry.name
                if entry.name == ".git" or path in self._shared:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(path)
                elif entry.is_symlink() or entry.is_file():
                    s = entry.stat(follow_symlinks=False)
                    found[path] = s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns
        return found

    def not_ignored(self, tree: Path, paths: Iterable[str]) -> set[str]:
        """By what the user's git tracked at the start, and the ignore files now in `tree`."""
        asked = set(paths)
        untracked = asked - self._tracked
        # Left out of the copy, so it is there only because git restored it.
        restored = {
            path
            for path in (asked - untracked if self._absent else ())
            if not self._absent.isdisjoint((path, *parents(path)))
        }
        return asked - restored - git.ignored(tree, untracked, self.tree / ".git")
