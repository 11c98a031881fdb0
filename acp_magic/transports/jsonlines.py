"""A JSON object per line, read as forgivingly as real agents require."""

import json
import time
from abc import abstractmethod
from functools import cached_property
from typing import Any

from acp_magic.core.text import printable
from acp_magic.transports.base import Transport

Json = dict[str, Any]

MAX_LINE = 64_000_000
_NOISE_TAIL = 4000
_decode = json.JSONDecoder().raw_decode


def parse_frame(line: str) -> Json | None:
    """The object on this line, even behind terminal escapes; None for a log line."""
    start = line.find("{")
    if start < 0 or (start and printable(line[:start]).strip("\ufeff \t")):
        return None
    try:
        frame: Json = _decode(line, start)[0]
    except (ValueError, RecursionError):
        return None
    return frame


def error_text(error: object) -> str:
    """The reason inside an error, which agents nest and encode in many ways."""
    if isinstance(error, str) and (inner := parse_frame(error)):
        return error_text(inner) or error
    if isinstance(error, dict):
        keys = ("error", "message", "data", "details", "additionalDetails")
        parts = dict.fromkeys(error_text(error[key]) for key in keys if error.get(key))
        return ": ".join(filter(None, parts))
    return str(error)


class JsonLinesTransport(Transport):
    _unended_size = 0

    @cached_property
    def _unended(self) -> list[str]:
        return []

    @abstractmethod
    def _on_frame(self, frame: Json) -> None: ...

    def _send(self, frame: Json) -> None:
        self.process.write(json.dumps(frame) + "\n")

    def printed(self) -> str:
        with self._lock:
            self._keep_noise("".join(self._unended))
            return super().printed()

    def _keep_noise(self, line: str) -> None:
        if line.strip() and not self.noise.endswith(line + "\n"):
            self.noise = (self.noise + line[-_NOISE_TAIL:] + "\n")[-_NOISE_TAIL:]

    def _receive(self, text: str) -> None:
        *lines, rest = text.split("\n")
        if lines:
            lines[0] = "".join([*self._unended, lines[0]])
            self._unended.clear()
            self._unended_size = 0
        self._unended.append(rest)
        self._unended_size += len(rest)
        heard = False
        for line in lines:
            frame = parse_frame(line)
            try:
                if frame is not None:
                    heard = True
                    self._on_frame(frame)
                    continue
            except (AttributeError, LookupError, TypeError, ValueError):
                pass  # One frame of an unforeseen shape must not cost the turn.
            self._keep_noise(line)
        if heard:
            self.last_heard = time.monotonic()
        if self._unended_size > MAX_LINE:
            self._unended.clear()
            self._unended_size = 0
            raise self._failure(f"it sent a message of over {MAX_LINE:,} characters.")
