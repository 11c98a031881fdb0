"""Which recording is in force for a client, on the calling thread."""

import os
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.threads import ThreadStack
from acp_magic.recordings.claims import Caller, Claims
from acp_magic.recordings.said import Said
lazy from acp_magic.recordings.keys import Request, digest
lazy from acp_magic.recordings.misses import miss, nearest
lazy from acp_magic.recordings.recording import Recording
lazy from acp_magic.recordings.use import Use


class Recorder:
    def __init__(self) -> None:
        #: Set by `%acp_record`. A `with` block takes precedence.
        self.standing: Recording | None = None
        self._blocks: ThreadStack[Recording] = ThreadStack()
        #: Set by the magics: the notebook's path, and the running cell's id, text and number.
        self.notebook: str | None = None
        self.cell: tuple[str | None, str, int] | None = None
        #: By file, so that opening one again does not forget what pruning has to keep.
        self._uses: dict[Path, Use] = {}
        self._claims: dict[tuple[Path, str], Claims] = {}
        self.said = Said()
        self._unsaved_facts: dict[str, tuple[Request, Any, str | None]] = {}

    @property
    def current(self) -> Recording | None:
        return self._blocks.top or self.standing

    @property
    def caller(self) -> Caller:
        if self.cell is None:
            return Caller()
        cell_id, source, run = self.cell
        return Caller(cell_id and digest(cell_id)[:8], digest(source.strip())[:8], run)

    def forget_cells(self, cell_ids: Iterable[str]) -> None:
        """They were deleted, so a cell that takes the place of one can have its answers."""
        for claims, cell_id in product(self._claims.values(), cell_ids):
            claims.release(digest(cell_id)[:8])

    def open(self, path: str | os.PathLike[str], mode: str = "auto") -> Recording:
        """In a `with` block, turns are replayed from this file and recorded to it.

        `auto` replays what it has and records the rest; `replay` never starts an agent; `record`
        always asks again. ACP_MAGIC_RECORD_MODE overrides `mode`.
        """
        return self._open(path, mode, None)

    def stand(self, path: str | os.PathLike[str], mode: str) -> Recording:
        """For `%acp_record`. If its cell runs again, the other cells keep their answers."""
        self.standing = self._open(path, mode, self.caller.cell)
        return self.standing

    def _open(self, path: str | os.PathLike[str], mode: str, cell: str | None) -> Recording:
        if not isinstance(path, str | os.PathLike):
            raise BadInput(f"A recording needs the path of a file, not {path!r}.")
        file = Path(os.path.expanduser(path)).absolute()
        if (real := file.resolve()) not in self._uses:
            self._uses[real] = Use(self._notebook_from(real.parent))
        claims = self._claims.setdefault((real, cell), Claims()) if cell else Claims()
        return Recording(file, mode, self._uses[real], claims, self._blocks)

    def _notebook_from(self, folder: Path) -> str | None:
        if self.notebook is None:
            return None
        path = Path(self.notebook).resolve()
        return (
            path.relative_to(folder, walk_up=True) if path.drive == folder.drive else path
        ).as_posix()

    def fact(
        self,
        request: Request,
        find_out: Callable[[], Any],
        inputs: str | None = None,
        in_version_1: Request | None = None,
    ) -> Any:
        """Something that differs between machines, such as which agents are installed.

        Under a recording it is found out once, and replayed for as long as `inputs` is the same.
        """
        recording = self.current
        if recording and recording.mode != "record":
            found = recording.fact(request) or (in_version_1 and recording.fact(in_version_1))
            if found and (recording.only_replays or found[1] in (None, inputs)):
                return found[0]
            if recording.mode == "replay":
                raise miss(recording.file, request, nearest(recording.file, request)[1])
        value = find_out()
        if recording:
            recording.save_fact(request, value, inputs)
        else:
            self._unsaved_facts[digest(request)] = request, value, inputs
        return value

    def save_earlier_facts(self, recording: Recording) -> None:
        while self._unsaved_facts:
            recording.save_fact(*self._unsaved_facts.popitem()[1])
