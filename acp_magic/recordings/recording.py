"""Which turns come from the file, and which go into it."""

import os
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

lazy from rapidfuzz.fuzz import ratio

from acp_magic.core.errors import BadInput, ReplayMiss
from acp_magic.core.text import one_line
from acp_magic.core.threads import ThreadStack
from acp_magic.recordings.file import Record, RecordFile
from acp_magic.recordings.keys import digest

MODES = ("auto", "replay", "record")
_PARTS = {
    "earlier": "the turns before it",
    "files": "the starting files",
    "attached": "what is attached",
    "repeat": "the repeat number",
}


class Recording:
    """In force inside a `with` block. `used` holds the keys that its client has used so far."""

    def __init__(
        self, path: Path, mode: str, used: set[str], blocks: ThreadStack[Recording]
    ) -> None:
        override = os.environ.get("ACP_MAGIC_RECORD_MODE")
        for label, value in (("The mode", mode), ("ACP_MAGIC_RECORD_MODE", override or mode)):
            if value not in MODES:
                raise BadInput(f"{label} must be one of {', '.join(MODES)}, not {value!r}.")
        self.mode = override or mode
        self.path, self._used, self._blocks = path, used, blocks
        self._base = os.getcwd()
        if self.mode == "replay" and not self.path.exists():
            raise BadInput(f"There is no recording {self.path} to replay.")
        self.file = RecordFile(self.path)
        self.file.refresh()

    def __enter__(self) -> Self:
        self._blocks.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop()

    def name_of(self, folder: str) -> str | None:
        """A session's folder as seen from where recording began; None if it is that one."""
        scratch = os.path.realpath(tempfile.gettempdir())
        same_drive = Path(folder).drive.lower() == Path(self._base).drive.lower()
        shared = os.path.commonpath([self._base, folder]) if same_drive else ""
        if Path(folder).is_relative_to(scratch) and not shared.startswith(scratch + os.sep):
            # A temporary folder has another name each time.
            return "/".join(["<temporary>", *Path(folder).relative_to(scratch).parts[1:]])
        if folder == self._base:
            return None
        near = shared != os.path.dirname(shared)
        return Path(os.path.relpath(folder, self._base)).as_posix() if near else Path(folder).name

    def find(
        self, request: Record, other_key: Callable[[], str] = str, *, fresh: bool = False
    ) -> Record | None:
        """The record to replay; None if the turn is to be run."""
        if self.mode == "record" or (fresh and self.mode == "auto"):
            return None
        if record := self.file.get(digest(request)) or self.file.get(other_key()):
            self._used.add(record["key"])
        elif self.mode == "replay":
            raise ReplayMiss(self._explain(request))
        return record

    def add(self, request: Record, **content: Any) -> Record:
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        record = {"key": digest(request), "recorded": now, "request": request, **content}
        self.file.append(record)
        self._used.add(record["key"])
        return record

    def save_fact(self, request: Record, value: Any) -> None:
        if (self.file.get(digest(request)) or {}).get("value") != value:
            self.add(request, value=value)
        self._used.add(digest(request))

    def prune(self) -> None:
        """Drop what this kernel has neither replayed nor recorded."""
        if self.mode == "replay":
            return
        if not self._used:
            raise BadInput(
                f"This kernel has used nothing in {self.path.name}, so pruning would empty it. "
                "Run the notebook first."
            )
        self.file.keep_only(self._used)

    def _explain(self, request: Record) -> str:
        def differences(other: Record) -> list[str]:
            return [part for part in {**request, **other} if request.get(part) != other.get(part)]

        asked = one_line(str(request.get("prompt") or request), 60)
        lines = [f"{self.path.name} has no answer to {asked!r}."]
        alike = (r["request"] for r in self.file.records() if isinstance(r.get("request"), dict))
        others = [other for other in alike if ("prompt" in other) == ("prompt" in request)]
        if nearest := _nearest(request, others, differences):
            told = [
                _PARTS.get(part)
                or f"{part}: {_short(nearest.get(part))} then, {_short(request.get(part))} now"
                for part in differences(nearest)
            ]
            then = one_line(str(nearest.get("prompt") or nearest), 60)
            lines.append(f"The nearest recorded is {then!r}. It differs in {'; '.join(told)}.")
        lines.append("To record it, run this cell in auto mode where the agent is installed.")
        return "\n".join(lines)


def _short(value: object) -> str:
    return "none" if value is None else repr(one_line(str(value), 60))


def _nearest(
    request: Record, others: list[Record], differences: Callable[[Record], list[str]]
) -> Record | None:
    def distance(other: Record) -> float:
        prompts = (str(side.get("prompt"))[:2000] for side in (request, other))
        return (100 - ratio(*prompts)) / 20 + len(differences(other))

    return min(others, key=distance, default=None)
