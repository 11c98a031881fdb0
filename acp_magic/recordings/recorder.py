"""Which recording is in force for a client, on the calling thread."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy from msgspec import convert

from acp_magic.core.errors import BadInput
from acp_magic.core.threads import ThreadStack
lazy from acp_magic.recordings.keys import Request, digest
lazy from acp_magic.recordings.recording import Recording


class Recorder:
    def __init__(self) -> None:
        #: Set by `%acp_record`. A `with` block takes precedence.
        self.standing: Recording | None = None
        self._blocks: ThreadStack[Recording] = ThreadStack()
        #: By file, so that opening one again does not forget what pruning has to keep.
        self._used: dict[Path, set[str]] = {}
        self._unsaved_facts: dict[str, tuple[Request, Any]] = {}

    @property
    def current(self) -> Recording | None:
        return self._blocks.top or self.standing

    def open(self, path: str | os.PathLike[str], mode: str = "auto") -> Recording:
        """In a `with` block, turns are replayed from this file and recorded to it.

        `auto` replays what it has and records the rest; `replay` never starts an agent; `record`
        always asks again. ACP_MAGIC_RECORD_MODE overrides `mode`.
        """
        if not isinstance(path, str | os.PathLike):
            raise BadInput(f"A recording needs the path of a file, not {path!r}.")
        file = Path(os.path.expanduser(path)).absolute()
        return Recording(file, mode, self._used.setdefault(file.resolve(), set()), self._blocks)

    def fact(self, request: Request, find_out: Callable[[], Any]) -> Any:
        """Something that differs between machines, such as which agents are installed.

        Under a recording it is found out once, and replayed after that.
        """
        recording = self.current
        if recording and (record := recording.find(request)):
            try:
                return convert(record["value"], str | list[str] | bool | None)
            except KeyError, ValueError:
                raise recording.file.fault(
                    record["line"], "its value is damaged. Delete the line."
                ) from None
        value = find_out()
        if recording:
            recording.save_fact(request, value)
        else:
            self._unsaved_facts[digest(request)] = request, value
        return value

    def save_earlier_facts(self, recording: Recording) -> None:
        while self._unsaved_facts:
            recording.save_fact(*self._unsaved_facts.popitem()[1])
