"""The private history on disk: files of JSON lines in the user's state folder."""

import json
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.files import json_line
from acp_magic.core.places import state_folder
from acp_magic.recordings.keys import digest

VERSION = 1
MAX_BYTES, MAX_FILES = 1_000_000_000, 2000
#: The size is looked at whenever a file has grown by this share of the limit.
_STEP = 0.01


def _folder() -> Path:
    return Path(state_folder(), "history")


def _prefix(kind: str, folder: str) -> str:
    return f"{kind}-{digest(os.path.realpath(folder))[:12]}-"


def _make_room(but: Path) -> bool:
    """Delete the oldest files. Returns whether there is room."""
    sizes = {}
    for entry in os.scandir(but.parent):
        with suppress(FileNotFoundError):
            sizes[entry.stat().st_mtime_ns, entry.path] = entry.stat().st_size
    total, count = sum(sizes.values()), len(sizes)
    for (_, path), size in sorted(sizes.items()):
        if (total > MAX_BYTES * (1 - _STEP) or count > MAX_FILES) and path != str(but):
            Path(path).unlink(missing_ok=True)
            total, count = total - size, count - 1
    return total <= MAX_BYTES


class HistoryFile:
    """A failure to write is a warning: it must not cost the turn itself."""

    def __init__(self, path: Path) -> None:
        self.path, self._failed = path, False

    @classmethod
    def of_batch(cls, folder: str) -> HistoryFile:
        return cls(_folder() / f"{_prefix('batch', folder)}{time.time_ns()}.jsonl")

    @classmethod
    def of_turns(cls, folder: str, day: str) -> HistoryFile:
        return cls(_folder() / f"{_prefix('turns', folder)}{day}.jsonl")

    def append(self, records: Iterable[dict[str, Any]], *, begins: bool = False) -> None:
        """A file that `begins` appears whole or not at all."""
        # A line break first, as a killed kernel may have left its line unfinished.
        data = b"".join(b"\n" + json_line({"version": VERSION, **r})[:-1] for r in records)
        target = self.path.with_suffix(".new") if begins else self.path
        if self._failed:
            return
        try:
            size = self._write(target, data)
            if begins:
                target.replace(self.path)
            step = MAX_BYTES * _STEP
            is_due = size == len(data) or size // step > (size - len(data)) // step
            if is_due and not _make_room(self.path):
                os.truncate(self.path, size - len(data))
                raise OSError(f"it is limited to {MAX_BYTES / 1e9:g} GB")
        except OSError as error:
            self._failed = True
            warnings.warn(f"The private history cannot keep this: {error}", stacklevel=1)

    @staticmethod
    def _write(path: Path, data: bytes) -> int:
        if not path.parent.is_dir():
            path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(0o700, exist_ok=True)
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            return file.tell()


def files(kind: str, folder: str) -> list[Path]:
    """The latest first."""
    return sorted(_folder().glob(f"{_prefix(kind, folder)}*.jsonl"), reverse=True)


def records_in(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                continue  # The kernel was killed as it wrote.
            if record["version"] > VERSION:
                raise BadInput(f"{path} was written by a later acp-magic. Upgrade acp-magic.")
            yield record
