"""A session's private copy of the folder, made when a turn needs it and put away when idle."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.events import Changed
from acp_magic.core.refcount import RefCount
from acp_magic.core.text import last_lines
from acp_magic.scoring.answer_key import AnswerKeys
from acp_magic.scoring.command import score_by_command
from acp_magic.scoring.hidden_tests import HiddenTests
from acp_magic.scoring.referee import Baselines, Referee, Terms
from acp_magic.turns.refusals import refusals
from acp_magic.workspaces import contents, inputs
from acp_magic.workspaces.base import Base
from acp_magic.workspaces.checkout import Checkout
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.fingerprint import StartingFiles
from acp_magic.workspaces.patch import Patch
from acp_magic.workspaces.scoring_copy import ScoringCopy
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.storage import Storage
from acp_magic.workspaces.workspace import Workspace


class Origin(RefCount):
    """The files that several sessions start from, kept for as long as any of them needs them."""

    def __init__(
        self,
        selection: Selection,
        storage: Storage,
        keys: AnswerKeys,
        *,
        only_replays: bool,
        with_inputs: bool,
    ) -> None:
        super().__init__(lambda: self.source.close() if self.source else None)
        self.selection, self.made_at = selection, time.time()
        self.files_found = StartingFiles(selection)
        self.fingerprint = self.files_found.fingerprint
        #: A digest of all that a check could read, if a verdict may be used again.
        self.inputs = inputs.of_folder(selection) if with_inputs and not only_replays else None
        self._storage, self._lock = storage, threading.Lock()
        self.baselines = Baselines()
        self.source = None if only_replays else Source(selection, storage)
        #: Those of a commit that solves the task.
        self.hidden_tests = cache(lambda solution: HiddenTests(selection, solution, keys))

    def read(self, path: str) -> Content | None:
        """A starting file, or the best guess at it. This starts no process, as replays call it."""
        top, commit = self.selection.origin, self.selection.commit
        with suppress(OSError):
            if self.source and (kept := self.source.read(path)):
                return kept
            if commit and (committed := Checkout(top).file_in(commit, path)):
                return Content(*committed)
            return contents.read(top, path)
        return None

    def files(self) -> Source:
        with self._lock:
            if self.source is None:
                if StartingFiles(self.selection).fingerprint != self.fingerprint:
                    raise BadInput(
                        f"The files in {self.selection.origin} have changed since the replayed "
                        "turns, so their conversation cannot go on. Add --new to start another."
                    )
                self.source = Source(self.selection, self._storage)
        return self.source


class Isolation:
    def __init__(self, origin: Origin, setup: str | None = None) -> None:
        origin.hold()
        self.origin, self.setup = origin, setup
        self.workspace: Workspace | None = None
        self.base = Base()
        #: Edits that the copy lacks: those of a replayed turn, or of a copy that was put away.
        self.unapplied: Changed | None = None
        #: Set while no turn runs, to have `put_away` free the disk. `prepare` clears it.
        self.idle = False
        #: Where the first copy was. Later ones go there too, as the agent remembers its paths.
        self.home: Path | None = None
        #: While a check function runs: gives its folder, which is made only if it is asked for.
        self.lent: Callable[[], str] | None = None
        self._ended = False
        self._lock = threading.Lock()

    @property
    def ready(self) -> bool:
        return self.workspace is not None and self.unapplied is None and not self.idle

    def prepare(self, terms: Terms, stop: threading.Event) -> Workspace:
        with self._lock:
            self.idle = False
            if self._ended:
                raise AcpError("The session has ended.")
            if self.workspace and self.ready:
                return self.workspace
            if self.unapplied and self.unapplied.redacted:
                raise BadInput(
                    "The edits of the replayed turn before this one cannot be restored, as a "
                    "secret was taken out of them. Rerun that turn with --fresh."
                )
            self._remove()
            workspace = self.origin.files().copy(self.home, for_setup=bool(self.setup))
            try:
                self._set_up(workspace, terms, stop)
            except BaseException:
                workspace.remove()
                raise
            self.workspace, self.home, self.unapplied = workspace, workspace.home, None
            return workspace

    def _set_up(self, workspace: Workspace, terms: Terms, stop: threading.Event) -> None:
        if self.setup:
            cwd, sandbox = workspace.cwd, terms.sandbox_in(workspace)
            score = score_by_command(self.setup, cwd, workspace.env, terms.timeout, stop, sandbox)
            if not score.passed:
                told = [score.problem or self.setup, last_lines(score.output)]
                told += refusals(sandbox, workspace, [score.output])
                raise AcpError("The setup failed: " + "\n".join(filter(None, told)))
            workspace.rebase()
        workspace.conceal()
        workspace.watch_data()
        if self.unapplied:
            patch = Patch(self.unapplied.patch)
            self.base.find(patch, partial(contents.read, workspace.root))  # As a setup left them.
            Base(self.base.start).apply(patch, workspace.root)

    def referee(self, terms: Terms, stop: threading.Event) -> Referee:
        """With a setup, it needs `prepare` first."""
        origin = self.origin
        return Referee(
            self.copy_with,
            origin.read,
            origin.selection,
            origin.baselines,
            self.setup,
            terms,
            stop,
        )

    def copy_with(self, edits: Contents) -> ScoringCopy:
        with self._lock:  # So that what it starts from is not removed meanwhile.
            if self._ended:
                raise AcpError("The session has ended.")
            return self.origin.files().scoring_copy(
                self.workspace.prepared if self.workspace else None, edits
            )

    @contextmanager
    def lending(self, copy: Callable[[], ScoringCopy]) -> Iterator[list[ScoringCopy | AcpError]]:
        """Sets `lent`. Once that is called, the list holds the copy, or why there is none."""
        made, lock = list[ScoringCopy | AcpError](), threading.Lock()

        def folder() -> str:
            with lock:
                try:
                    made.extend([] if made else [copy()])
                except AcpError as error:
                    made.append(error)
            if isinstance(made[0], AcpError):
                raise made[0]
            return str(made[0].cwd)

        self.lent = folder
        try:
            yield made
        finally:
            self.lent = None
            if made and isinstance(made[0], ScoringCopy):
                made[0].remove()

    def changes_in(self, workspace: Workspace) -> Changed:
        patch = workspace.changes(self.base)
        return Changed(str(patch), list(patch.diffs), list(patch.test_files))

    def adopt(self, changes: Changed | None) -> None:
        """Take the edits of a turn that did not take place in this copy."""
        self.unapplied = changes
        if changes:
            self.base.find(Patch(changes.patch), self.origin.read)

    def put_away(self) -> None:
        """Keep only the patch, from which `prepare` rebuilds the copy. On an error, keep it all."""
        with self._lock, suppress(AcpError, OSError):
            if self.idle and not self._ended:
                if self.workspace:
                    self.unapplied = self.unapplied or self.changes_in(self.workspace)
                self._remove()
                if self.origin.source:
                    self.origin.source.pack()

    def _remove(self) -> None:
        if self.workspace:
            self.workspace.remove()
            self.workspace = None

    def end(self) -> None:
        with self._lock:
            if not self._ended:
                self._ended = True
                self._remove()
                self.origin.release()
