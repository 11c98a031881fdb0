"""How much of a turn one card draws, so that a runaway agent cannot bury the kernel or the page.

The answer has its own share, as it often comes after thousands of tool calls.
"""

from acp_magic.core.events import Notice

MAX_PROSE = 2_000_000
#: Characters of HTML for tool calls, thoughts and notices.
MAX_ASIDES = 5_000_000
#: What a passage costs besides its text.
_PASSAGE = 200
#: What a row costs at least, as a page pays for each element.
_ROW = 300

LEFT_OUT = Notice("This turn is too long to show whole. reply.text and reply.events have the rest.")


class Budget:
    def __init__(self) -> None:
        self._prose, self._asides = MAX_PROSE, MAX_ASIDES
        self.exceeded = False

    def prose(self, text: str, *, new_passage: bool = True) -> str:
        """As much of it as fits."""
        kept = text[: max(self._prose, 0)]
        self._prose -= len(kept) + _PASSAGE * new_passage
        self.exceeded |= len(kept) < len(text)
        return kept

    def admits_aside(self) -> bool:
        self.exceeded |= self._asides <= 0
        return self._asides > 0

    def aside(self, html: str) -> str:
        self._asides -= max(len(html), _ROW)
        return html
