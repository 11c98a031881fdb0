"""Which turns come from the file, and which go into it."""

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Self

lazy from rapidfuzz.fuzz import ratio

from acp_magic.core.errors import BadInput, ReplayMiss
from acp_magic.core.text import one_line
from acp_magic.recordings.file import Record, RecordFile
from acp_magic.recordings.shape import flaw

MODES = ("auto", "replay", "record")
#: In place of the digest of something that was not read in full. Such a turn is never saved.
UNREAD = "unread"
_PARTS = {
    "earlier": "the turns before it",
    "files": "the starting files",
    "attached": "what is attached",
    "repeat": "the repeat number",
}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class Recording:
    """In force inside a `with` block, or for as long as it is `current`."""

    #: The one in force, if any.
    current: Recording | None = None
    # By file, for as long as the kernel lives, so that running %acp_record again forgets nothing.
    _used_in: ClassVar[dict[Path, set[str]]] = {}
    _unsaved_facts: ClassVar[dict[str, tuple[Record, Any]]] = {}

    def __init__(self, path: str | os.PathLike[str], mode: str = "auto") -> None:
        override = os.environ.get("ACP_MAGIC_RECORD_MODE")
        for label, value in (("The mode", mode), ("ACP_MAGIC_RECORD_MODE", override or mode)):
            if value not in MODES:
                raise BadInput(f"{label} must be one of {', '.join(MODES)}, not {value!r}.")
        self.mode = override or mode
        if not isinstance(path, str | os.PathLike):
            raise BadInput(f"A recording needs the path of a file, not {path!r}.")
        self.path = Path(os.path.expanduser(path)).absolute()
        self._base = os.getcwd()
        if self.mode == "replay" and not self.path.exists():
            raise BadInput(f"There is no recording {self.path} to replay.")
        self.file = RecordFile(self.path)
        self.file.refresh()
        self._used = self._used_in.setdefault(self.path.resolve(), set())
        self._outer: Recording | None = None

    def __enter__(self) -> Self:
        self._outer, Recording.current = Recording.current, self
        return self

    def __exit__(self, *_: object) -> None:
        Recording.current = self._outer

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
            if problem := flaw(record):
                raise self.file.fault(record["line"], f"{problem} Delete the line.")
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

    @classmethod
    def fact(cls, request: Record, find_out: Callable[[], Any]) -> Any:
        """Something that depends on the machine; under a recording, as it was then."""
        if cls.current and (record := cls.current.find(request)):
            return record["value"]
        value = find_out()
        if cls.current:
            cls.current._save_fact(request, value)
        else:
            cls._unsaved_facts[digest(request)] = request, value
        return value

    def save_facts(self) -> None:
        """Those that were found out before any recording began."""
        while self._unsaved_facts:
            self._save_fact(*self._unsaved_facts.popitem()[1])

    def _save_fact(self, request: Record, value: Any) -> None:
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
