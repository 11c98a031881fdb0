"""A program that reads a line and prints an answer, and then its ready marker if it has one."""

import math
import re
import threading
import time

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.text import revealed
from acp_magic.processes.launcher import Launcher
from acp_magic.transports.base import Transport
from acp_magic.transports.text.screen import Screen

SILENCE_S = 2.0
# A marker counts if nothing follows it, as an answer may hold the same characters.
_SETTLE_S = 0.05
# A bare `>` also begins a Markdown quotation, after which a model may pause.
_QUOTE_SETTLE_S = 1.5
_KEPT = 4000


class StdioTransport(Transport):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self._ready = re.compile(self.agent.ready, re.MULTILINE) if self.agent.ready else None
        self._screen = Screen()
        #: Ended lines that are not yet in the answer, as they may turn out to be the marker.
        self._held = ""
        self._started = self._in_turn = self._answered = False
        #: How the marker looked when last seen: None if never, else whether its line ended.
        self._marker_ends_line: bool | None = None
        #: The part of its prompt that `ready` does not cover: `mycli` in `mycli> `.
        self._marker_lead = ""
        self._due = math.inf
        self._timer: threading.Timer | None = None

    def write(self, text: str) -> None:
        """Raw input. What it makes the program print is added to the latest reply."""
        self._process.write(text)

    def _open(self) -> None:
        # Some print their marker only after an answer.
        self._end_in(SILENCE_S)

    def _prompt(self, text: str) -> None:
        self._screen.clear()
        self._held, self._in_turn, self._answered = "", True, False
        self._end_in(math.inf)
        self._type(revealed(text.replace("\r\n", "\n").strip("\n")))

    def _type(self, text: str) -> None:
        self.write(self._one_line(text) + "\n")

    def _one_line(self, text: str) -> str:
        if "\n" in text:
            note = f"{self.agent.name} reads one line at a time, so line breaks were sent as \\n."
            self._out.emit(ev.Notice(note))
        return text.replace("\n", "\\n")

    def _cancel(self) -> None:
        self.stop()  # A pipe has no way to interrupt.

    def _receive(self, text: str) -> None:
        self.last_heard = time.monotonic()
        self._held += self._screen.feed(text)
        marker = self._marker(self._held + self._screen.tail)
        self._release(min(len(self._held), marker.start()) if marker else len(self._held))
        if marker:
            self._end_in(self._settling_time(marker[0]))
        else:
            self._end_in(SILENCE_S if self._silence_ends() else math.inf)

    def _silence_ends(self) -> bool:
        return not (self._ready and self._started)

    def _settling_time(self, marker: str) -> float:
        return _QUOTE_SETTLE_S if self._in_turn and marker.strip() == ">" else _SETTLE_S

    def _marker(self, shown: str) -> re.Match[str] | None:
        if self._ready is None:
            return None
        endings = ("",) if self._marker_ends_line is False else ("", "\n")
        matches = self._ready.finditer(shown, max(len(shown) - _KEPT, 0))
        return next((m for m in matches if m[0] and shown[m.end() :] in endings), None)

    def _release(self, end: int) -> None:
        """Pass on the held text up to `end`, except trailing line breaks."""
        text = self._held[: max(len(self._held[:end].rstrip("\n")), end - _KEPT)]
        self._held = self._held[len(text) :]
        self._take(text)

    def _take(self, text: str) -> None:
        if not self._started:
            self._keep_noise(text)
        elif text := text if self._answered else text.lstrip("\n"):
            self._out.say(text)
            self._answered = True

    def printed(self) -> str:
        with self._lock:
            if not self._started:
                self._take(self._held + self._screen.take_rest())
            return super().printed()

    def _end(self) -> None:
        shown = self._held + self._screen.take_rest()
        marker, first = self._marker(shown), self._marker_ends_line is None
        # Late text, if any comes, goes on from here.
        self._held = shown[: marker.start() if marker else None]
        if marker and not self._started:
            self._marker_lead = self._held.rpartition("\n")[2]
        elif marker:
            self._held = self._held.removesuffix(self._marker_lead)
        self._release(len(self._held))
        if marker:
            self._marker_ends_line = shown.endswith("\n")
        if not self._started:
            self._started, self._noise = True, ""
            self._out.emit(ev.Ready())
        # A first marker with no answer before it only shows that a slow start-up has finished.
        elif self._in_turn and not (marker and first and not self._answered):
            self._finish()

    def _finish(self) -> None:
        self._in_turn = False
        self._out.emit(ev.Ended("ok"))

    def _end_in(self, seconds: float) -> None:
        """A later deadline needs no new timer, as the old one checks again when it fires."""
        self._due, before = time.monotonic() + seconds, self._due
        if self._due < before or (self._timer is None and seconds < math.inf):
            self._set_timer(seconds)

    def _set_timer(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        if seconds < math.inf and self.alive:
            self._timer = threading.Timer(seconds, self._on_timer)
            self._timer.daemon = True
            self._timer.start()

    def _on_timer(self) -> None:
        with self._step():
            left = self._due - time.monotonic()
            self._set_timer(left if left > 0 else math.inf)
            if left <= 0 and self.alive:
                self._due = math.inf
                self._end()

    def _give_up(self, error: AcpError) -> None:
        self._screen.clear()
        super()._give_up(error)

    def _on_exit(self, code: int) -> None:
        with self._lock:
            self._set_timer(math.inf)
            super()._on_exit(code)
