"""A JSON object per line, read as forgivingly as real agents require."""

import json
import re
import time
from abc import abstractmethod
from typing import Any

from acp_magic.core.errors import AcpError, AgentFailed
from acp_magic.core.text import printable
from acp_magic.processes.launcher import Launcher
from acp_magic.transports.base import Transport
from acp_magic.transports.limits import PastLimit, check_line
from acp_magic.transports.sizes import Malformed
lazy from acp_magic.transports.shapes import flaw_in

Json = dict[str, Any]

_TITLES = r"\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)"
_decode = json.JSONDecoder(strict=False).raw_decode


def parse_frame(line: str) -> Json | None:
    """The object on this line, even behind terminal escapes; None for a log line."""
    if line[:1] != "{":
        # A window title may hold a brace of its own.
        lead, brace, rest = re.sub(_TITLES, "", line).partition("{")
        if not brace or printable(lead).strip("\ufeff \t"):
            return None
        line = brace + rest
    try:
        frame: Json = _decode(line)[0]
    except ValueError, RecursionError:
        return None
    return frame


def error_text(error: object, depth: int = 10) -> str:
    """The reason inside an error, which agents nest and encode in many ways."""
    if not depth:
        return ""
    if isinstance(error, str) and (inner := parse_frame(error)):
        return error_text(inner, depth - 1) or error
    if isinstance(error, dict):
        keys = ("error", "message", "data", "details", "additionalDetails")
        parts = dict.fromkeys(error_text(error[key], depth - 1) for key in keys if error.get(key))
        return ": ".join(filter(None, parts))
    return str(error)


class JsonLinesTransport(Transport):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        #: The pieces of a line that has not ended, and their total length.
        self._unended: list[str] = []
        self._unended_size = 0

    @abstractmethod
    def _on_frame(self, frame: Json) -> bool:
        """False if it is no part of the protocol, as logs may be JSON too."""

    def _shapes(self) -> list[Any]:
        """What a frame must look like for `_on_frame` to read it; see shapes.py."""
        return []

    def _reject(self, frame: Json) -> None:
        """If this malformed frame is a request, answer it, so that the agent does not wait."""

    def _flaw(self, error: Exception, value: object, *shapes: Any) -> str:
        """Why `value` could not be read. If it has the right shape, the fault is ours."""
        if isinstance(error, AcpError | PastLimit):
            raise error
        if flaw := str(error) if isinstance(error, Malformed) else flaw_in(value, *shapes):
            return flaw
        fault = AgentFailed(
            f"acp-magic failed while reading from {self.agent.name}: {error!r}. "
            "This is a bug in acp-magic; please report it with the traceback."
        )
        raise fault from error

    def _send(self, frame: Json) -> None:
        self._process.write(json.dumps(frame) + "\n")

    def printed(self) -> str:
        with self._lock:
            self._skip("".join(self._unended))
            return super().printed()

    def _skip(self, line: str) -> None:
        if line.strip() and not self._noise.endswith(line + "\n"):
            self._keep_noise(line + "\n")

    def _receive(self, text: str) -> None:
        *lines, rest = text.split("\n")
        if lines:
            check_line(self._unended_size + len(lines[0]))
            lines[0] = "".join([*self._unended, lines[0]])
            self._unended.clear()
            self._unended_size = 0
        self._unended.append(rest)
        self._unended_size += len(rest)
        heard = False
        for line in filter(None, lines):
            frame = parse_frame(line)
            try:
                if frame is not None and self._on_frame(frame):
                    heard = True
                    continue
            except Exception as error:
                self._skipped(self._flaw(error, frame, *self._shapes()))
                self._reject(frame or {})
            self._skip(line)
        if heard:
            self.last_heard = time.monotonic()
        check_line(self._unended_size)

    def _give_up(self, error: AcpError) -> None:
        self._unended.clear()
        super()._give_up(error)
