"""A session's private copy of the folder, made when it is first needed."""

import os
import threading

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.events import Changed
from acp_magic.core.holders import Holders
from acp_magic.core.options import Options
from acp_magic.core.text import last_lines
from acp_magic.recordings.recording import Recording
from acp_magic.workspaces import Patch, Selection, Source, Workspace, fingerprint, run_check


def _selection(folder: str, options: Options, ref: str | None = None) -> Selection:
    return Selection(folder, options.exclude or (), options.share or (), ref)


def fingerprint_of(folder: str, options: Options) -> str:
    return fingerprint(_selection(folder, options))


class Origin(Holders):
    """The files that several sessions start from, kept for as long as any of them needs them."""

    def __init__(self, folder: str, options: Options, ref: str | None = None) -> None:
        super().__init__(lambda: self._source.close() if self._source else None)
        self.selection = _selection(folder, options, ref)
        self.choices = options.exclude or (), options.share or ()
        self.fingerprint = fingerprint(self.selection)
        self._taking = threading.Lock()
        recording = Recording.current
        only_replays = recording and (recording.mode == "replay" or os.name != "posix")
        self._source = None if only_replays else Source(self.selection)

    def copy(self) -> Workspace:
        with self._taking:
            if self._source is None:
                if fingerprint(self.selection) != self.fingerprint:
                    raise BadInput(
                        f"The files in {self.selection.origin} have changed since the replayed "
                        "turns, so their conversation cannot go on. Add --new to start another."
                    )
                self._source = Source(self.selection)
        return self._source.copy()


class Isolation:
    def __init__(self, origin: Origin, setup: str | None = None) -> None:
        origin.hold()
        self.origin, self.setup = origin, setup
        self.workspace: Workspace | None = None
        #: Edits that a replayed turn reported, and so that no copy holds yet.
        self._replayed: Changed | None = None
        self._ended = False
        self._lock = threading.Lock()

    @property
    def ready(self) -> bool:
        return self.workspace is not None and self._replayed is None

    def note_replayed(self, changes: Changed | None) -> None:
        self._replayed = changes

    def prepare(self, timeout: float, stop: threading.Event) -> Workspace:
        with self._lock:
            if self._ended:
                raise AcpError("The session has ended.")
            if self._replayed and self._replayed.redacted:
                raise BadInput(
                    "The edits of the replayed turn before this one cannot be restored, as a "
                    "secret or a private path was taken out of them. Rerun that turn with --fresh."
                )
            self._remove()
            workspace = self.origin.copy()
            try:
                self._set_up(workspace, timeout, stop)
            except BaseException:
                workspace.remove()
                raise
            self.workspace, self._replayed = workspace, None
            return workspace

    def _set_up(self, workspace: Workspace, timeout: float, stop: threading.Event) -> None:
        if self.setup:
            result = run_check(self.setup, workspace.cwd, workspace.env, timeout, stop)
            if not result.passed:
                printed = last_lines(result.output)
                raise AcpError(
                    f"The setup failed: {result.problem or self.setup}\n{printed}".strip()
                )
            workspace.rebase()
        if self._replayed:
            Patch(self._replayed.patch).apply(workspace.root)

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
