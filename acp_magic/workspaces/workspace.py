"""One agent's copy, and what has changed in it.

Changes are found from the files alone, so it does not matter what the agent does to .git.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.workspaces import storage
from acp_magic.workspaces.base import Base
from acp_magic.workspaces.contents import content_of
from acp_magic.workspaces.copy import Copy
from acp_magic.workspaces.diffing import patch_between
from acp_magic.workspaces.fingerprint import is_data
from acp_magic.workspaces.patch import Patch
from acp_magic.workspaces.prepared import Prepared
from acp_magic.workspaces.snapshot import Snapshot, Stamp, stamp_of

_MOST_WATCHED = 5000


class Workspace(Copy):
    """Made by `Source.copy`."""

    def __init__(
        self,
        snapshot: Snapshot,
        home: Path,
        free: Callable[[Path], None],
        history: Callable[[], Path | None],
    ) -> None:
        """`history` may give a git folder that has nothing to conceal."""
        super().__init__(snapshot, home, free)
        #: The starting files, if a setup has changed them.
        self.prepared: Prepared | None = None
        #: One that a setup wrote, and the agent just after, can keep its stamp.
        self._set_up: set[str] = set()
        #: Files that were written and that the latest patch lacks, as git ignores them.
        self.ignored: list[str] = []
        #: The data files whose opening can be told; None if it cannot.
        self._watched: list[str] | None = None
        with self._filling():
            self._fill_from_snapshot(git_folder := history())
            #: The repositories that still have the user's history.
            self._revealing = {*snapshot.repositories} - ({".git"} if git_folder else set())
            self._made_ns = self.temporary.stat().st_ctime_ns
            self._start, self._start_tree = snapshot.stamps(self.root), snapshot.tree

    def _look(self) -> tuple[dict[str, Stamp], set[str]]:
        """The files now, and those that may differ from the start."""
        if self._removed or not self.root.is_dir():
            raise AcpError(f"The private copy of {self.origin} has been removed.")
        now = self._snapshot.stamps(self.root)
        return now, {path for path, _ in now.items() ^ self._start.items()} | self._set_up

    def rebase(self) -> None:
        """After a setup: take the present state as the starting point."""
        with self._lock:
            try:
                now, touched = self._look()
                self.prepared = Prepared(self.home, self._made_ns)
            except OSError as error:
                raise storage.no_room(f"  {error}") from None
            self._start, self._set_up = now, touched
            self._start_tree = self.prepared.folder / self.root.relative_to(self.home)

    def conceal(self) -> None:
        """Remove what a setup brought back of the withheld files, and a history that holds them."""
        snapshot = self._snapshot
        with self._filling():
            for path in [path for path in self._set_up if snapshot.withholds(path)]:
                self._set_up.remove(path)
                if self._start.pop(path, None):
                    (self.root / path).unlink()
            if not snapshot.drops_history:
                return
            for path in self._revealing:
                if (self.root / path).exists():
                    shutil.rmtree(self.root / path)
            if ".git" in self._revealing:
                snapshot.begin_history(self.root / ".git", self.root, self._start)

    def watch_data(self) -> None:
        """Set back the access times of the data files, so that `opened` can tell by them."""
        watched, probe = [path for path in self._start if is_data(path)], self.home / "probe"
        with suppress(OSError):
            if watched:
                probe.write_text("Some file systems keep no access times.")
                os.utime(probe, (0, 0))
                if (
                    not (probe.read_text() and probe.stat().st_atime)
                    or len(watched) > _MOST_WATCHED
                ):
                    return
            for path in watched:
                if (stamp := stamp_of((file := self.root / path).lstat())) == self._start[path]:
                    os.utime(file, ns=(0, stamp[3]), follow_symlinks=False)
                    self._start[path] = stamp_of(file.lstat())
            self._watched = watched

    def opened(self) -> list[str] | None:
        """The data files that any process has read, or changed; None if that is not known."""

        def was_opened(path: str) -> bool:
            with suppress(OSError):
                return bool((self.root / path).lstat().st_atime)
            return True

        return None if self._watched is None else list(filter(was_opened, self._watched))

    def changes(self, base: Base | None = None) -> Patch:
        """All that differs from the start, but for ignored files. `base` keeps how it began."""
        with self._lock:
            try:
                now, touched = self._look()
                snapshot = self._snapshot
                # A deleted file is judged by the ignore rules that it started under.
                paths = snapshot.not_ignored(self.root, touched & now.keys())
                self.ignored = sorted((touched & now.keys()) - paths - self._set_up)
                paths |= snapshot.not_ignored(snapshot.tree, touched - now.keys())
                before = {path: self._start_tree / path for path in paths & self._start.keys()}
                after = {path: self.root / path for path in paths & now.keys()}
                patch = patch_between(before, after)
                if base:
                    base.find(patch, lambda path: content_of(before[path]))
                return patch
            except OSError as error:
                raise AcpError(f"The changes in {self.root} cannot be read: {error}") from None
