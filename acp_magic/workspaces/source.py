"""The user's folder at one moment, from which any number of equal copies can be made."""

import os
import pickle
import shutil
import threading
import zlib
from hashlib import sha256
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.workspaces import pool, repository
from acp_magic.workspaces.contents import Content, Contents, read
from acp_magic.workspaces.prepared import Prepared
from acp_magic.workspaces.scoring_copy import ScoringCopy
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.snapshot import Snapshot
from acp_magic.workspaces.storage import Storage, no_room, remove
from acp_magic.workspaces.survey import Survey
from acp_magic.workspaces.workspace import Workspace


class Source:
    def __init__(self, selection: Selection, storage: Storage) -> None:
        self._origin, self._storage = selection.origin, storage
        survey = None if selection.commit else Survey(selection, selection.origin)
        self._copies, self._closed, self._lock = 0, False, threading.Lock()
        self._history_lock = threading.Lock()
        self._home = storage.new_folder()
        try:
            checkout = self._home / "checkout"
            if selection.commit:
                repository.check_out(self._origin, selection.commit, checkout)
            survey = survey or Survey(selection, checkout)
            #: None while it is packed.
            self._snapshot: Snapshot | None = Snapshot(self._home / "files", selection, survey)
            shutil.rmtree(checkout, ignore_errors=True)
        except OSError as error:
            self.close()
            raise no_room(f"  {error}") from None
        except BaseException:
            self.close()
            raise

    def copy(self, home: Path | None = None, *, for_setup: bool = False) -> Workspace:
        """`home` is that of a copy that was removed, to make this one at the same path.

        A setup may read the history, so its copy has that until it is concealed.
        """
        snapshot, home = self._lend(home)
        is_ready = snapshot.drops_history and ".git" in snapshot.repositories and not for_setup
        return Workspace(
            snapshot,
            home,
            self._free_copy,
            lambda: self._short_history(snapshot) if is_ready else None,
        )

    def _short_history(self, snapshot: Snapshot) -> Path:
        """Made once for all copies, as it takes a reading of every file."""
        ready, draft = snapshot.folder / ".git", snapshot.folder / os.urandom(6).hex()
        with self._history_lock:
            if not ready.exists():
                snapshot.begin_history(draft, snapshot.tree, snapshot.stamps(snapshot.tree))
                draft.rename(ready)
        return ready

    def scoring_copy(self, start: Prepared | None, edits: Contents) -> ScoringCopy:
        return ScoringCopy(*self._lend(None), self._free_copy, start, edits)

    def _lend(self, home: Path | None) -> tuple[Snapshot, Path]:
        with self._lock:
            if self._closed:
                raise AcpError(f"The starting files of {self._origin} are no longer kept.")
            snapshot = self._snapshot = self._snapshot or self._unpack()
            home = self._storage.new_folder(home)
            self._copies += 1
        return snapshot, home

    def read(self, path: str) -> Content | None:
        """None also while the files are packed."""
        with self._lock:
            return read(self._snapshot.tree, path) if self._snapshot else None

    def pack(self) -> None:
        """Unless a copy needs them, keep the files only in the pool, until the next `copy`."""
        with self._lock:
            if self._snapshot and not (self._copies or self._closed):
                listing = pool.pack(self._snapshot.folder, self._storage.path / "pool")
                packed = zlib.compress(pickle.dumps((self._snapshot, listing)), 1)
                (self._home / "packed").write_bytes(packed)
                self._snapshot, self._digest = None, sha256(packed).digest()
                remove(self._home / "files")

    def _unpack(self) -> Snapshot:
        try:
            packed = (self._home / "packed").read_bytes()
            if sha256(packed).digest() != self._digest:  # An agent could have reached the file.
                raise AcpError(f"The starting files of {self._origin} have been tampered with.")
            snapshot, listing = pickle.loads(zlib.decompress(packed))
            assert isinstance(snapshot, Snapshot)
            pool.unpack(listing, self._storage.path / "pool", snapshot.folder)
        except OSError as error:
            remove(self._home / "files")
            raise no_room(f"  {error}") from None
        return snapshot

    def _free_copy(self, home: Path) -> None:
        self._storage.free(home)
        with self._lock:
            self._copies -= 1
            if self._closed and not self._copies:
                self._storage.free(self._home)

    def close(self) -> None:
        """Make no more copies. Those already made last until they are removed."""
        with self._lock:
            if not (self._closed or self._copies):
                self._storage.free(self._home)
            self._closed = True
