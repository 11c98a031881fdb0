"""The text that a person would be left with, from what a program prints."""

import re

from acp_magic.core.text import printable

_MOVES = re.compile(r"([\r\b]|\x1b\[\d{0,3}[CDGK])")
_TAIL = 4000


def visible(line: str) -> str:
    """One line, after spinners and progress bars have written over themselves."""
    cells: list[str] = []
    column = 0
    for place, piece in enumerate(_MOVES.split(line)):
        if place % 2 == 0:
            text = printable(piece)
            cells[column : column + len(text)] = text
            column += len(text)
            continue
        count = int(piece[2:-1] or 1)
        match piece[-1]:
            case "\r" | "G":
                column = max(count - 1, 0)
            case "\b" | "D":
                column = max(column - count, 0)
            case "C":
                column += count
            case "K":
                del cells[0 if count == 2 else column :]
        cells += " " * (column - len(cells))
    return "".join(cells)


class Screen:
    """A line is given out once it has ended, since until then it may be written over."""

    def __init__(self) -> None:
        self._unended: list[str] = []
        self._tail = ""
        self.size = 0

    def feed(self, text: str) -> str:
        """The lines that this text completes, with their endings."""
        ended, newline, rest = text.rpartition("\n")
        lines = self._take_raw() + ended + newline if newline else ""
        self._unended.append(rest)
        self._tail = (self._tail + rest)[-_TAIL:]
        self.size += len(rest)
        lines = lines.replace("\r\n", "\n")
        if _MOVES.search(lines):
            return "\n".join(map(visible, lines.split("\n")))
        return printable(lines)

    @property
    def tail(self) -> str:
        """The end of the line that has not ended."""
        return visible(self._tail)

    def take_rest(self) -> str:
        return visible(self._take_raw())

    def _take_raw(self) -> str:
        raw = "".join(self._unended)
        self._unended, self._tail, self.size = [], "", 0
        return raw
