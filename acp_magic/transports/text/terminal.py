"""A REPL on a pty. It is driven as over pipes, but may echo, take a paste and be interrupted."""

import re

from acp_magic.transports.text.stdio import StdioTransport

# A line editor turns bracketed paste on while it reads, and off once it has the line.
_PASTE_ON, _PASTE_OFF = "\x1b[?2004h", "\x1b[?2004l"
_SWITCH = re.compile(r"(\x1b\[\?2004[hl])")
_UNFINISHED_ESCAPE = re.compile(r"\x1b(\[[?\d]{0,5})?\Z")
# An editor that never turns it off redraws its marker as it echoes.
_ECHO_SETTLE_S = 2.0
# Redrawing makes an echo longer than the prompt, by at most this much.
_LONGEST_REDRAW = 100_000
# A terminal hands over this much in one go.
_PIECE_BYTES = 1000


def _paste(text: str) -> list[str]:
    """In pieces of whole characters, as some editors decode each read by itself."""
    size = _PIECE_BYTES if text.isascii() else _PIECE_BYTES // 4
    pieces = [text[start : start + size] for start in range(0, len(text) or 1, size)]
    pieces[0] = "\x1b[200~" + pieces[0]
    pieces[-1] += "\x1b[201~"
    return pieces


class TerminalTransport(StdioTransport):
    on_terminal = True

    _takes_paste = False
    #: Its line editor is still reading our prompt, so what it prints may be an echo.
    _editing = False
    #: Its line editor has accepted the prompt, so the turn ends only when paste is on again.
    _left_editor = False
    #: The first line of the answer, if the program echoes.
    _echo = ""
    _echoed = ""
    _unfinished = ""

    def _open(self) -> None:
        pass  # Only its marker shows that it has started.

    def _silence_ends(self) -> bool:
        return False

    def _type(self, text: str) -> None:
        self._editing, self._left_editor = self._takes_paste, False
        self._echo, self._echoed, self._noise = text, "", ""
        if self._takes_paste:
            # A REPL asks for more of a block of lines until the last one is empty.
            text += "\n" * ("\n" in text)
            # Some editors, such as Python's, take an Enter in the same read as part of the paste.
            self._process.write(*_paste(text), "\r")
        else:
            # To a line editor, a tab asks for completion.
            self._echo = self._one_line(text).replace("\t", "\\t")
            self.write(self._echo + "\r")

    def _cancel(self) -> None:
        self.write("\x03")

    def _receive(self, text: str) -> None:
        text = self._unfinished + text
        cut = _UNFINISHED_ESCAPE.search(text, max(len(text) - 8, 0))
        text, self._unfinished = (text[: cut.start()], cut[0]) if cut else (text, "")
        for piece in _SWITCH.split(text):
            if piece in (_PASTE_ON, _PASTE_OFF):
                self._takes_paste = piece == _PASTE_ON
            if piece == _PASTE_OFF and self._editing:
                self._screen.clear()
                self._editing, self._left_editor, self._held, self._echo = False, True, "", ""
            if piece:
                super()._receive(piece)

    def _marker(self, shown: str) -> re.Match[str] | None:
        return None if self._left_editor and not self._takes_paste else super()._marker(shown)

    def _settling_time(self, marker: str) -> float:
        if self._editing:
            return _ECHO_SETTLE_S
        return 0.0 if self._left_editor else super()._settling_time(marker)

    def _release(self, end: int) -> None:
        self._editing &= len(self._held) < 4 * len(self._echo) + _LONGEST_REDRAW
        if not self._editing:
            super()._release(end)

    def _end(self) -> None:
        self._editing = False
        super()._end()

    def _take(self, text: str) -> None:
        if self._echo and text.strip():
            echo, self._echo = self._echo + "\n", ""
            if (text.lstrip("\n") + "\n").startswith(echo):
                self._echoed, text = echo[:-1], text.lstrip("\n")[len(echo) :]
        if self._started:
            self._keep_noise(text)  # Its errors are on the same screen as its answer.
        super()._take(text)

    def _finish(self) -> None:
        if not self._answered:
            self._out.say(self._echoed)  # It was no echo, but the answer: `42` to `42`.
        super()._finish()
