"""The text that a person would be left with, from what a program prints."""

import re
from io import StringIO

from acp_magic.core.text import printable
from acp_magic.transports.limits import check_line

_MOVES = re.compile(r"[\r\b]|\x1b\[([0-9]{0,3})[CDGK]")
_TAIL = 4000
#: The cursor stops here, as at a terminal's edge, unless the text goes further.
_WIDTH = 1000


def visible(line: str) -> str:
    """One line, after spinners and progress bars have written over themselves."""
    if not _MOVES.search(line):
        return printable(line)
    cells = StringIO(newline="")
    column = length = done = 0
    for move in _MOVES.finditer(line):
        column += cells.write(printable(line[done : move.start()]))
        length, done, count = max(length, column), move.end(), int(move[1] or 1)
        match move[0][-1]:
            case "\r" | "G":
                column = max(count - 1, 0)
            case "\b" | "D":
                column = max(column - count, 0)
            case "C":
                column += count
            case "K":
                length = cells.truncate(0 if count == 2 else column)
        if column > length:
            column = max(min(column, _WIDTH), length)
            cells.seek(length)
            length += cells.write(" " * (column - length))
        cells.seek(column)
    cells.write(printable(line[done:]))
    return cells.getvalue()


class Screen:
    """A line is given out once it has ended, since until then it may be written over."""

    def __init__(self) -> None:
        self._unended: list[str] = []
        self._tail = ""
        self._size = 0

    def feed(self, text: str) -> str:
        """The lines that this text completes, with their endings."""
        check_line(self._size + len(text.partition("\n")[0]))
        ended, newline, rest = text.rpartition("\n")
        lines = self._take_raw() + ended + newline if newline else ""
        self._unended.append(rest)
        self._tail = (self._tail + rest)[-_TAIL:]
        self._size += len(rest)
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

    def clear(self) -> None:
        self._unended, self._tail, self._size = [], "", 0

    def _take_raw(self) -> str:
        raw = "".join(self._unended)
        self.clear()
        return raw
