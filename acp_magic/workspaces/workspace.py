"""One agent's copy, and what has changed in it.

Changes are found from the files alone, so it does not matter what the agent does to .git.
"""

import os
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.workspaces import storage
from acp_magic.workspaces.base import Base
from acp_magic.workspaces.contents import content_of
from acp_magic.workspaces.diffing import patch_between
from acp_magic.workspaces.environment import environment
from acp_magic.workspaces.patch import Patch
from acp_magic.workspaces.snapshot import Snapshot, Stamp


class Workspace:
    """Made by `Source.copy`. `env` holds variables to add for whatever runs in it."""

    def __init__(self, snapshot: Snapshot, home: Path, free: Callable[[Path], None]) -> None:
        self._snapshot, self.home, self._free = snapshot, home, free
        self._removed, self._lock = False, threading.Lock()
        #: Starting files that are not the snapshot's, since a `rebase`.
        self._rebased: dict[str, Path] = {}
        self.origin = snapshot.origin
        self.root = self.home / "copy" / snapshot.tree.name
        self.cwd = self.root / snapshot.subfolder
        try:
            self.root.parent.mkdir()
            storage.duplicate(snapshot.tree, self.root)
            self._start = snapshot.stamps(self.root)
            self.env = environment(self.home, self.origin, self.root)
        except BaseException as error:
            self.remove()
            if isinstance(error, OSError):
                raise storage.no_room(f"  {error}") from None
            raise

    def _look(self) -> tuple[dict[str, Stamp], set[str]]:
        """The files now, and those that may differ from the start."""
        if self._removed or not self.root.is_dir():
            raise AcpError(f"The private copy of {self.origin} has been removed.")
        now = self._snapshot.stamps(self.root)
        # One written just before a rebase and again just after can have the same stamp.
        return now, {path for path, _ in now.items() ^ self._start.items()} | self._rebased.keys()

    def rebase(self) -> None:
        """Take the present state as the starting point."""
        with self._lock:
            try:
                now, touched = self._look()
                kept = self.home / f"start-{os.urandom(4).hex()}"
                rebased = {path: kept / path for path in touched & now.keys()}
                for path, copy in rebased.items():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(self.root / path, copy, follow_symlinks=False)
            except OSError as error:
                raise storage.no_room(f"  {error}") from None
            self._start, self._rebased = now, rebased

    def changes(self, base: Base | None = None) -> Patch:
        """All that differs from the start, but for ignored files. `base` keeps how it began."""
        with self._lock:
            try:
                now, touched = self._look()
                snapshot = self._snapshot
                # A deleted file is judged by the ignore rules that it started under.
                paths = snapshot.not_ignored(self.root, touched & now.keys())
                paths |= snapshot.not_ignored(snapshot.tree, touched - now.keys())
                before = {
                    path: self._rebased.get(path, snapshot.tree / path)
                    for path in paths & self._start.keys()
                }
                after = {path: self.root / path for path in paths & now.keys()}
                patch = patch_between(before, after)
                if base:
                    base.find(patch, lambda path: content_of(before[path]))
                return patch
            except OSError as error:
                raise AcpError(f"The changes in {self.root} cannot be read: {error}") from None

    def remove(self) -> None:
        with self._lock:
            if not self._removed:
                self._removed = True
                self._free(self.home)
