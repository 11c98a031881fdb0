"""What an agent's copy and a check's have in common: files, an environment and a sandbox."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

from acp_magic.core import places
from acp_magic.workspaces import environment, storage
from acp_magic.workspaces.snapshot import Snapshot

_MOST_ARGUMENTS = 500


class Copy:
    """`env` holds variables to add for whatever runs in it."""

    def __init__(self, snapshot: Snapshot, home: Path, free: Callable[[Path], None]) -> None:
        self._snapshot, self.home, self._free = snapshot, home, free
        self._removed, self._lock = False, threading.Lock()
        self.origin = snapshot.origin
        self.root = home / "copy" / snapshot.tree.name
        self.cwd, self.temporary = self.root / snapshot.subfolder, home / "tmp"
        self.env = environment.variables(home, self.root)
        own = snapshot.sandbox
        self.sandbox = own._replace(
            hidden=(*own.hidden, str(home.parent)),
            unread=(*own.unread, os.path.realpath(places.state_folder())),
        ).granting(
            map(str, (self.root, home / "venv", self.temporary)),
            (str(home / "startup"), *environment.kernels_own(self.origin)),
        )
        #: For a setup and a check, which may read the history that an agent may not.
        self.sandbox_with_history = self.sandbox.granting(readable=snapshot.history)

    @contextmanager
    def _filling(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.remove()
            if isinstance(error, OSError):
                raise storage.no_room(f"  {error}") from None
            raise

    def _fill_from_snapshot(self, git_folder: Path | None = None) -> None:
        """`git_folder` takes the place of the snapshot's."""
        tree = self._snapshot.tree
        self.root.parent.mkdir()
        if git_folder:
            self.root.mkdir()
            files = (entry for entry in tree.iterdir() if entry.name != ".git")
            for some in batched([git_folder, *files], _MOST_ARGUMENTS, strict=False):
                storage.duplicate(*some, to=self.root)
        else:
            storage.duplicate(tree, to=self.root)
        self.temporary.mkdir()
        environment.build(self.home, self.origin, self.root)

    def remove(self) -> None:
        with self._lock:
            if not self._removed:
                self._removed = True
                self._free(self.home)
