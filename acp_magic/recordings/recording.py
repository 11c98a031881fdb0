"""Which turns come from the file, and which go into it."""

import hashlib
import json
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from acp_magic.core.errors import BadInput, ReplayMiss
from acp_magic.core.text import one_line
from acp_magic.recordings.file import Record, RecordFile

MODES = ("auto", "replay", "record")
_PARTS = {
    "earlier": "the turns before it",
    "files": "the starting files",
    "attached": "what is attached",
    "repeat": "the repeat number",
}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


class Recording:
    """In force from `start()` to `stop()`, or inside a `with` block."""

    #: The one in force, if any.
    current: "Recording | None" = None
    # By file, for as long as the kernel lives, so that running %acp_record again forgets nothing.
    _used_in: dict[Path, set[str]] = {}  # noqa: RUF012

    def __init__(self, path: str | os.PathLike[str], mode: str = "auto") -> None:
        override = os.environ.get("ACP_MAGIC_RECORD_MODE")
        for label, value in (("The mode", mode), ("ACP_MAGIC_RECORD_MODE", override or mode)):
            if value not in MODES:
                raise BadInput(f"{label} must be one of {', '.join(MODES)}, not {value!r}.")
        self.mode = override or mode
        self.path = Path(path).expanduser().absolute()
        if self.mode == "replay" and not self.path.exists():
            raise BadInput(f"There is no recording {self.path} to replay.")
        self.file = RecordFile(self.path)
        self.file.refresh()
        self._used = self._used_in.setdefault(self.path.resolve(), set())
        self._outer: Recording | None = None

    @classmethod
    def paths(cls) -> list[Path]:
        """Every recording that this kernel has opened."""
        return list(cls._used_in)

    def __enter__(self) -> Self:
        self._outer, Recording.current = Recording.current, self
        return self

    def __exit__(self, *_: object) -> None:
        Recording.current = self._outer

    def find(self, request: Record, *, fresh: bool = False) -> Record | None:
        """The record to replay; None if the turn is to be run."""
        if self.mode == "record" or (fresh and self.mode == "auto"):
            return None
        if record := self.file.get(key := digest(request)):
            self._used.add(key)
        elif self.mode == "replay":
            raise ReplayMiss(self._explain(request))
        return record

    def add(self, request: Record, **content: Any) -> Record:
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        record = {"key": digest(request), "recorded": now, "request": request, **content}
        self.file.append(record)
        self._used.add(record["key"])
        return record

    def fact(self, request: Record, find_out: Callable[[], Any]) -> Any:
        """Something that depends on the machine, as it was when it was recorded."""
        if record := self.find(request):
            return record["value"]
        value = find_out()
        if (self.file.get(digest(request)) or {}).get("value") != value:
            self.add(request, value=value)
        self._used.add(digest(request))
        return value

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
        alike = (r.get("request", {}) for r in self.file.records())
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
    from rapidfuzz.fuzz import ratio

    def distance(other: Record) -> float:
        prompts = (str(side.get("prompt"))[:2000] for side in (request, other))
        return (100 - ratio(*prompts)) / 20 + len(differences(other))

    return min(others, key=distance, default=None)
