"""Which turns come from the file, and which go into it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from msgspec import convert

from acp_magic.core.errors import BadInput
from acp_magic.core.threads import ThreadStack
from acp_magic.recordings.answers import Answer, Events, Verdict, amendment, answers_in
from acp_magic.recordings.claims import Caller, Claims
from acp_magic.recordings.file import Line, RecordFile
from acp_magic.recordings.keys import Request, digest
from acp_magic.recordings.lineage import Lineage
from acp_magic.recordings.use import Use
from acp_magic.recordings.version_1 import OldLines

MODES = ("auto", "replay", "record")
EDITS = "edits"


class Slot(NamedTuple):
    """Where one call's answer is, or will be."""

    key: str
    nth: int
    check: str
    caller: Caller


class Recording:
    """In force inside a `with` block."""

    def __init__(
        self, path: Path, mode: str, use: Use, claims: Claims, blocks: ThreadStack[Recording]
    ) -> None:
        override = os.environ.get("ACP_MAGIC_RECORD_MODE")
        for label, value in (("The mode", mode), ("ACP_MAGIC_RECORD_MODE", override or mode)):
            if value not in MODES:
                raise BadInput(f"{label} must be one of {', '.join(MODES)}, not {value!r}.")
        self.mode = override or mode
        self.path, self.use, self.claims, self._blocks = path, use, claims, blocks
        #: The folder that all others are named from.
        self.base = os.getcwd()
        if self.mode == "replay" and not self.path.exists():
            raise BadInput(f"There is no recording {self.path} to replay.")
        self.file = RecordFile(self.path)
        self.file.refresh()
        self._lock = threading.Lock()
        self._read_afresh()

    def __enter__(self) -> Self:
        self._blocks.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._blocks.pop()

    @property
    def only_replays(self) -> bool:
        """No process may be started."""
        return self.mode == "replay" or os.name != "posix"

    @contextmanager
    def reading(self, line: Line) -> Iterator[None]:
        try:
            yield
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            problem = f"its turn is damaged ({error!r}). Delete the line."
            raise self.file.fault(line.number, problem) from None

    def _read_afresh(self) -> None:
        self._lines, self._lines_read = self.file.lines, 0
        self._lineage, self._old = Lineage(), OldLines()

    def _catch_up(self) -> None:
        with self._lock:
            if self._lines is not self.file.lines:
                self._read_afresh()
            for line in self._lines[self._lines_read :]:
                if line.head.key == EDITS:
                    with self.reading(line):
                        self._lineage.add(
                            convert(line.record()[EDITS], dict[str, list[str]]), line.number
                        )
                elif line.head.replaces or not line.head.by:
                    self._old.add(line)
                self._lines_read += 1

    @property
    def lineage(self) -> Lineage:
        self._catch_up()
        return self._lineage

    @property
    def old(self) -> OldLines:
        self._catch_up()
        return self._old

    def claim(self, key: str, also: str, check: str, caller: Caller, *, counted: bool) -> Slot:
        """`also` is the key with this machine's paths spelled out."""
        self.file.refresh()
        if not self.file.under(key) and self.file.under(theirs := self.file.key_for(also)):
            key = theirs
        nth = self.claims.take(key, check, caller, self.file.under(key)) if counted else 0
        return Slot(key, nth, check, caller)

    def answers(self, key: str, nth: int) -> list[Answer]:
        lines = [line for line in self.file.under(key).get(nth, ()) if line.head.by]
        if not lines:
            return []
        with self.reading(lines[-1]):
            return answers_in(lines)

    def _append(self, key: str, **content: Any) -> Line:
        now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
        given = {name: value for name, value in content.items() if value is not None}
        return self.file.append({"key": key, "recorded": now, "by": self.use.author, **given})

    def _append_to(self, slot: Slot, seal: str, **content: Any) -> Line:
        cell, source, _ = slot.caller
        nth = slot.nth or None
        return self._append(slot.key, nth=nth, source=source, cell=cell, seal=seal, **content)

    def add(self, slot: Slot, seal: str, **content: Any) -> Answer:
        line = self._append_to(slot, seal, **content)
        self.use.note(answer := Answer(line, line.record()), slot.caller)
        return answer

    def note_replay(self, slot: Slot, answer: Answer) -> None:
        """A line says that another notebook's turn is ours too, so that its pruning spares it."""
        self.use.replayed += 1
        if not self.use.note(answer, slot.caller) and answer.line.head.by and not self.only_replays:
            with suppress(OSError):  # A file that may not be written can still be replayed.
                self._append_to(slot, answer.record["seal"])

    def amend(self, slot: Slot, answer: Answer, events: Events) -> None:
        stored = answer.record["turn"]["events"]
        after, more = amendment(stored, events)
        if more or after < len(stored):
            line = self._append_to(slot, answer.record["seal"], after=after, events=more)
            answer.add(line, line.record())

    def verdict_on(self, answer: Answer, check: str) -> Verdict | None:
        if check not in answer.verdicts:
            return None
        line, given = answer.verdicts[check]
        with self.reading(line):
            return Verdict.read(given)

    def add_verdict(self, slot: Slot, answer: Answer, verdict: Verdict) -> None:
        given = verdict.fields()
        line = self._append_to(slot, answer.record["seal"], check=slot.check, verdict=given)
        answer.add(line, line.record())

    def add_edits(self, edits: dict[str, tuple[str, str]]) -> None:
        self._append(EDITS, edits=edits)

    def fact(self, request: Request) -> tuple[Any, str | None] | None:
        """Its value, and the digest of what that depends on."""
        self.file.refresh()
        for line in self.file.under(digest(request)).get(0, ())[-1:]:
            try:
                record = line.record()
                return convert(record["value"], str | list[str] | bool), record.get("inputs")
            except KeyError, ValueError:
                raise self.file.fault(
                    line.number, "its value is damaged. Delete the line."
                ) from None
        return None

    def save_fact(self, request: Request, value: Any, inputs: str | None = None) -> None:
        if self.fact(request) != (value, inputs):
            self._append(digest(request), request=request, value=value, inputs=inputs)
