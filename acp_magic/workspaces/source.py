"""The user's folder at one moment, from which any number of equal copies can be made."""

import hashlib
import os
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.workspaces import git, repository
from acp_magic.workspaces.snapshot import Snapshot, opened
from acp_magic.workspaces.storage import Storage
from acp_magic.workspaces.survey import Survey, parents
from acp_magic.workspaces.workspace import Workspace

PathName = str | os.PathLike[str]

# The start of a recording, or of an export.
_OUR_OWN = re.compile(
    rb'(\xef\xbb\xbf)?\s*\{"version": \d+, "key": "\w+", "recorded": '
    rb"|.*Exported by acp-magic"
)


class Source:
    """`exclude` holds globs and `share` paths, both as seen from `cwd`."""

    def __init__(
        self,
        cwd: PathName,
        exclude: Iterable[str] = (),
        share: Iterable[PathName] = (),
        ref: str | None = None,
    ) -> None:
        self.cwd = Path(cwd).expanduser().resolve()
        if not self.cwd.is_dir():
            raise BadInput(f"There is no folder {self.cwd} to copy. Check --cwd.")
        self.origin = repository.enclosing(self.cwd)
        if ref is not None and not repository.git_folder(self.origin):
            raise BadInput(f"{self.cwd} is not in a git repository, so it has no commit {ref!r}.")
        exclude, named = tuple(exclude), {self._shared(path) for path in share}
        shared = frozenset(path for path in named if named.isdisjoint(parents(path)))
        survey = Survey(self.origin, self.origin, self.cwd, exclude, shared)
        self._closed, self._lock = False, threading.Lock()
        self._storage = Storage()
        try:
            tree = self._store(survey)
            if ref is not None:
                repository.rewind(tree, ref)
                # The commit has its own size, links and things to leave out.
                survey = Survey(tree, self.origin, self.cwd, exclude, shared)
                tree = self._store(survey)
            self._snapshot = Snapshot(tree, self.origin, self.cwd, survey, shared)
        except BaseException:
            self.close()
            raise

    def _shared(self, given: PathName) -> str:
        path = Path(os.path.normpath(self.cwd / os.path.expanduser(given)))
        if not path.exists():
            raise BadInput(f"--share {given}: there is no {path}.")
        if (real := path.parent.resolve() / path.name).is_relative_to(self.origin):
            path = real
        if not path.is_relative_to(self.origin):
            raise BadInput(
                f"--share {given} is outside {self.origin}, the folder that is copied. "
                "Give the agent other folders with --add-dir."
            )
        relative = path.relative_to(self.origin)
        if self.cwd.is_relative_to(path) or ".git" in relative.parts:
            raise BadInput(
                f"--share {given} would leave nothing private. Name a data folder or file, "
                "or drop --isolate."
            )
        return relative.as_posix()

    def _store(self, survey: Survey) -> Path:
        tree = self._storage.new_folder() / (self.origin.name or "root")
        survey.write(tree)
        return tree

    @contextmanager
    def _held(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise AcpError(f"The starting files of {self.origin} are no longer kept.")
            self._storage.hold()
        try:
            yield
        finally:
            self._storage.release()

    def copy(self) -> Workspace:
        with self._held():
            return Workspace(self._snapshot, self._storage)

    def fingerprint(self) -> str:
        """A hash of the starting files, but for notebooks, ignored files and what we wrote."""
        with self._held():
            whole = hashlib.sha256()
            for path, location in sorted(self._starting_files()):
                mode, file = opened(location)
                with file:
                    if not _OUR_OWN.match(file.read(100)):
                        file.seek(0)
                        digest = hashlib.file_digest(file, "sha256").digest()
                        whole.update(b"%s\0%o%s" % (os.fsencode(path), mode, digest))
            return whole.hexdigest()

    def _starting_files(self) -> Iterator[tuple[str, Path]]:
        snapshot = self._snapshot
        files = {path: snapshot.tree / path for path in snapshot.files}
        for shared in snapshot.shared - git.ignored(
            self.origin, snapshot.shared, snapshot.tree / ".git"
        ):
            found = (self.origin / shared, *(self.origin / shared).rglob("*"))
            files |= {str(file.relative_to(self.origin)): file for file in found if file.is_file()}
        paths = [path for path in files if not path.endswith((".ipynb", ".DS_Store"))]
        tree = self.origin if snapshot.shared else snapshot.tree  # git does not look beyond a link.
        return ((path, files[path]) for path in snapshot.not_ignored(tree, paths))

    def close(self) -> None:
        """Make no more copies. Those already made last until they are removed."""
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            self._storage.release()
