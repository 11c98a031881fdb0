"""A recording on disk: JSON Lines, only ever appended to or replaced whole.

Several kernels may share one file, and any of them may be killed as it writes.
"""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
lazy import fcntl  # Windows has none, and can still replay.

import msgspec

from acp_magic.core.errors import BadInput
from acp_magic.core.files import json_line, replace_file
from acp_magic.core.platforms import require_posix

Record = dict[str, Any]

VERSION = 2
_START = b'{"version": '
_START_OF_OURS = _START + b"%d," % VERSION
_CONFLICT = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_BOM = b"\xef\xbb\xbf"
#: So much of the end is read again, to tell a file that has grown from one that was rewritten.
_OVERLAP = 4096


class Head(msgspec.Struct, gc=False):
    """The fields that a line is found by. The rest is parsed only when it is wanted."""

    version: int
    key: str
    nth: int = 0
    also: str | None = None
    seal: str | None = None
    by: str | None = None
    source: str | None = None
    cell: str | None = None
    replaces: str | None = None


class Line(NamedTuple):
    path: Path
    number: int
    head: Head
    data: bytes

    def record(self) -> Record:
        record: Record = _parsed(self.path, self.number, self.data)
        return record


_decode_head = msgspec.json.Decoder(Head).decode


def _fault(path: Path, number: int, problem: str) -> BadInput:
    return BadInput(f"{path}, line {number}: {problem}")


def _parsed(path: Path, number: int, line: bytes) -> Any:
    if line.startswith(_CONFLICT):
        problem = "there is a merge conflict. Delete the marker lines, and keep both sides."
        raise _fault(path, number, problem)
    try:
        return json.loads(line.decode())
    except UnicodeDecodeError:
        raise _fault(path, number, "it is not UTF-8. Save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise _fault(path, number, f"it is not one whole JSON object ({cause}).") from None


def _quick_head(line: bytes) -> Head | None:
    """Of a line as we write it, where all that it is found by comes before its request."""
    is_ours = line.startswith(_START_OF_OURS) and line[-3:].rstrip().endswith(b"}")
    end = line.find(b', "request": {', 0, 1000) if is_ours else -1
    try:
        head = _decode_head(line if end < 0 else line[:end] + b"}")
    except ValueError, RecursionError:
        return None  # Python's own parser says why, or takes its NaN and half characters.
    return head if head.version <= VERSION and (head.by or end < 0) else None


def _is_torn(line: bytes) -> bool:
    """Whether an unended last line is the start of a record, as a killed writer leaves it."""
    try:
        json.loads(line)
    except ValueError, RecursionError:
        return bool(line) and _START.startswith(line[: len(_START)])
    return False


class RecordFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._forget()

    def _forget(self) -> None:
        #: Another list whenever the file is rewritten; otherwise it only grows.
        self.lines: list[Line] = []
        self._by_key: dict[str, dict[int, list[Line]]] = {}
        self._aliases: dict[str, str] = {}
        self._seen: tuple[int, int, int] | None = None
        self._read_to, self._line_count, self._end = 0, 0, b""

    def under(self, key: str) -> dict[int, list[Line]]:
        """The lines with this key, by their `nth`."""
        return self._by_key.get(key, {})

    def key_for(self, also: str) -> str:
        return self._aliases.get(also, also)

    def refresh(self) -> None:
        """Read what anyone else has written."""
        with self._lock:
            try:
                if self._stamp(self.path.stat()) != self._seen:
                    with self.path.open("rb", buffering=1 << 16) as file:
                        self._catch_up(file)
            except FileNotFoundError:
                self._forget()
            except OSError as error:
                raise BadInput(f"{self.path} cannot be read: {error.strerror}.") from None

    def append(self, record: Record) -> Line:
        data = json_line({"version": VERSION, **record})
        with self._locked() as file:
            pending = data = b"\n" * (self._end[-1:] not in b"\n") + data
            try:
                file.truncate(self._read_to)
                while pending:
                    pending = pending[file.write(pending) :]
            except OSError:
                file.truncate(self._read_to)
                raise
            self._index(data.splitlines(keepends=True))
            self._seen = self._stamp(os.fstat(file.fileno()))
            return self.lines[-1]

    def keep_only(self, choose: Callable[[], Iterable[Line]]) -> None:
        """`choose` is called with the file locked, and read to its end."""
        with self._locked():
            kept = sorted(choose(), key=lambda line: line.number)
            replace_file(self.path, (line.data.rstrip() + b"\n" for line in kept))
            self._forget()

    @staticmethod
    def _stamp(status: os.stat_result) -> tuple[int, int, int]:
        return status.st_ino, status.st_size, status.st_mtime_ns

    @contextlib.contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        require_posix()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock:
            while True:
                with self.path.open("a+b", buffering=0) as file:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    # While we waited, another kernel may have pruned, and so replaced, the file.
                    if os.path.samestat(os.fstat(file.fileno()), self.path.stat()):
                        self.refresh()
                        yield file
                        return

    def _catch_up(self, file: BinaryIO) -> None:
        stamp = inode, size, _ = self._stamp(os.fstat(file.fileno()))
        has_grown = self._seen and inode == self._seen[0] and size > self._seen[1]
        file.seek(self._read_to - len(self._end))
        if not (has_grown and file.read(len(self._end)) == self._end):
            self._forget()
            file.seek(0)
        try:
            self._index(file.readlines())
        except BaseException:
            self._forget()
            raise
        self._seen = stamp

    def _index(self, lines: list[bytes]) -> None:
        """`lines` follow the part that has been read, each with its ending."""
        if any(b"\r" in line for line in lines):
            lines = b"".join(lines).splitlines(keepends=True)
        if lines and lines[-1][-1:] not in b"\r\n" and _is_torn(lines[-1].removeprefix(_BOM)):
            lines.pop()
        # A line break after an unended line begins no new one.
        goes_on = bool(lines) and not lines[0].strip() and self._end[-1:] not in b"\n"
        for number, line in enumerate(lines, self._line_count + 1 - goes_on):
            if not (line := line.removeprefix(_BOM).lstrip()):
                continue
            head = _quick_head(line) or self._head(number, line)
            self.lines.append(found := Line(self.path, number, head, line))
            self._by_key.setdefault(head.key, {}).setdefault(head.nth, []).append(found)
            if head.also and head.by:
                self._aliases[head.also] = head.key
        self._line_count += len(lines) - goes_on
        self._read_to += sum(map(len, lines))
        self._end = b"".join([self._end, *lines][-2:])[-_OVERLAP:]

    def fault(self, number: int, problem: str) -> BadInput:
        return _fault(self.path, number, problem)

    def _head(self, number: int, line: bytes) -> Head:
        record = _parsed(self.path, number, line)
        try:
            if record["version"] > VERSION:
                raise self.fault(
                    number,
                    f"its format is version {record['version']}, and this acp-magic reads up to "
                    f"{VERSION}. Upgrade acp-magic.",
                )
            return msgspec.convert(record, Head, strict=False)
        except LookupError, TypeError, ValueError:
            raise self.fault(number, "it is not a record of acp-magic's.") from None
