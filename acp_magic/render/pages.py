"""A growing turn as pages of HTML, of which only the last normally changes.

Sending the whole answer at each repaint is quadratic. So text that can no longer change is
rendered once and frozen, and a repaint costs only as much as what is new.
"""

import re
from html import escape, unescape

from acp_magic.core.events import PlanStep
from acp_magic.core.text import printable
from acp_magic.core.turn import Block, Passage, Turn
from acp_magic.recordings.privacy import Privacy
from acp_magic.render.budget import LEFT_OUT, Budget
from acp_magic.render.bundle import aside_html
from acp_magic.render.markdown import Document, outline

_FREEZE_AT = 8000
_SPLIT_BLOCK_AT = 16_000
_LONG_THOUGHT = 4000


def split_settled(text: str) -> tuple[str, str]:
    """The Markdown that can be frozen, and the rest."""
    blocks = outline(text)
    lines = text.split("\n")
    first_line = blocks[-1].map[0] if blocks and blocks[-1].map else 0
    settled, last = "\n".join(lines[:first_line]), "\n".join(lines[first_line:])
    if len(last) < _SPLIT_BLOCK_AT:
        return settled, last
    # One huge block is cut anyway. The final output shows it whole.
    reopened = lines[first_line][:80] + "\n" if blocks and blocks[-1].type == "fence" else ""
    cut = text.rfind("\n", -_FREEZE_AT, -10) + 1 or len(text) - 10
    return text[:cut], reopened + text[cut:]


class _Aside:
    def __init__(self, block: Block, turn: Turn, privacy: Privacy) -> None:
        self._block, self._turn, self._privacy = block, turn, privacy
        self._revision = -1
        self._html = ""

    def html(self) -> str:
        block, revision = self._block, getattr(self._block, "revision", 0)
        # A thought is sent whole each time, so the longer it gets, the less often.
        growing = isinstance(block, Passage) and block is self._turn.blocks[-1]
        slack = revision // 8 if growing and len(self._html) > _LONG_THOUGHT else 0
        if revision > self._revision + slack:
            self._revision, self._html = revision, self._redacted_html()
        return self._html

    def _redacted_html(self) -> str:
        """Nothing in it is highlighted, so a secret is in one piece, but it may be escaped."""
        redactor, page = self._privacy.redactor, aside_html(self._block, self._turn)
        if not redactor.finds(unescape(page)):
            return page
        return re.sub(r"(?<=>)[^<]+", lambda m: escape(redactor.text(unescape(m[0]))), page)


class _Prose:
    def __init__(self, privacy: Privacy) -> None:
        self._privacy = privacy
        self.source = self._rendered = self._html = ""

    def html(self) -> str:
        if self.source is not self._rendered:
            redacted = self._privacy.redactor.text(self.source)
            self._rendered, self._html = self.source, Document(redacted).html()
        return self._html


class Pages:
    def __init__(self, turn: Turn, privacy: Privacy) -> None:
        self.turn, self.retractions, self._privacy = turn, turn.retractions, privacy
        self._pages: list[list[_Aside | _Prose]] = []
        self._blocks_seen = 0
        self._passage: Passage | None = None
        self._chunks_seen = 0
        self._tail = _Prose(self._privacy)
        self._budget = Budget()

    @property
    def plan(self) -> list[PlanStep]:
        return [PlanStep(*step) for step in self._privacy.redactor.data(self.turn.plan)]

    def render(self) -> list[str]:
        """Each call adds at most two pages, however much has arrived."""
        new = self._grow_passage()
        for block in self.turn.blocks[self._blocks_seen :]:
            self._blocks_seen += 1
            if isinstance(block, Passage) and not block.thought:
                self._passage, self._chunks_seen, self._tail = block, 0, _Prose(self._privacy)
                first, rest = self._tail, self._grow_passage()
                new += [first, *rest] if first.source or block is self.turn.blocks[-1] else []
            elif self._budget.admits_aside():
                new.append(aside := _Aside(block, self.turn, self._privacy))
                self._budget.aside(aside.html())
        # The growing piece gets its own page, so that repainting it closes no open <details>.
        self._pages += [page for page in (new[:-1], new[-1:]) if page]
        pages = ["".join(piece.html() for piece in page) for page in self._pages]
        return pages + [aside_html(LEFT_OUT, self.turn)] * self._budget.exceeded

    def _grow_passage(self) -> list[_Aside | _Prose]:
        """Add what is new to the tail. Returns a fresh tail if the old one was frozen."""
        if self._passage is None or self._chunks_seen == len(self._passage.chunks):
            return []
        chunks = self._passage.chunks[self._chunks_seen :]
        self._tail.source += self._budget.prose("".join(chunks), new_passage=not self._chunks_seen)
        self._chunks_seen += len(chunks)
        if len(self._tail.source) < _FREEZE_AT:
            return []
        settled, rest = split_settled(printable(self._tail.source))
        if not settled:
            return []
        self._tail.source, self._tail = settled, _Prose(self._privacy)
        self._tail.source = rest
        return [self._tail]
