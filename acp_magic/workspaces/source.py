"""The user's folder at one moment, from which any number of equal copies can be made."""

import threading
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.workspaces import repository
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.snapshot import Snapshot
from acp_magic.workspaces.storage import Storage
from acp_magic.workspaces.survey import Survey
from acp_magic.workspaces.workspace import Workspace


class Source:
    def __init__(self, selection: Selection) -> None:
        self._origin = selection.origin
        survey = Survey(selection, selection.origin)
        self._closed, self._lock = False, threading.Lock()
        self._storage = Storage()
        try:
            tree = self._store(survey)
            if selection.commit is not None:
                repository.rewind(tree, selection.commit)
                # The commit has its own size, links and things to leave out.
                survey = Survey(selection, tree)
                tree = self._store(survey)
            self._snapshot = Snapshot(tree, selection, survey)
        except BaseException:
            self.close()
            raise

    def _store(self, survey: Survey) -> Path:
        tree = self._storage.new_folder() / (self._origin.name or "root")
        survey.write(tree)
        return tree

    def copy(self) -> Workspace:
        with self._lock:
            if self._closed:
                raise AcpError(f"The starting files of {self._origin} are no longer kept.")
            self._storage.hold()
        try:
            return Workspace(self._snapshot, self._storage)
        finally:
            self._storage.release()

    def close(self) -> None:
        """Make no more copies. Those already made last until they are removed."""
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            self._storage.release()
