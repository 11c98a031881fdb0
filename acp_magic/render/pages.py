"""A growing turn as pages of HTML, of which only the last few normally change.

Sending the whole answer at each repaint is quadratic. So text that can no longer change is
rendered once and frozen, and a repaint costs only as much as what is new.

A fold's rows may lie on many pages, so here they follow it and name it in `data-in`. The live
card's script hides them, and knows each fold by its `data-key` when its page is replaced.
"""

import re
from html import escape, unescape
from itertools import count

from acp_magic.core.events import Notice, PlanStep
from acp_magic.core.fences import open_fence
from acp_magic.core.markdown import last_block
from acp_magic.core.text import printable
from acp_magic.core.turn import Block, Passage, Turn
from acp_magic.recordings.privacy import Privacy
from acp_magic.render import asides
from acp_magic.render.budget import LEFT_OUT, MAX_PROSE, Budget
from acp_magic.render.markdown import Document

_FREEZE_AT = 8000
_SPLIT_BLOCK_AT = 16_000
#: A secret that has only begun to arrive must not be cut in two.
_HELD_BACK = 4000
_LONG_THOUGHT = 4000
#: Characters of HTML. Each page is a widget, and a browser is slow to make or remove hundreds.
_FULL_PAGE = 16_000


def _split_settled(text: str) -> tuple[str, str]:
    """The Markdown that can be frozen, and the rest."""
    settled, last = last_block(text)
    if len(last) < _SPLIT_BLOCK_AT:
        return settled, last
    # One huge block is cut anyway. The final output shows it whole.
    cut = text.rfind("\n", -_FREEZE_AT, -_HELD_BACK) + 1 or len(text) - _HELD_BACK
    return text[:cut], open_fence(text[:cut]) + text[cut:]


def _keyed(html: str, key: int) -> str:
    """An agent's own `<` is escaped, so each of these tags is ours."""
    numbers = count()
    return re.sub("<details", lambda _: f'<details data-key="{key}.{next(numbers)}"', html)


class _Fold:
    """The line that stands for the calls and thoughts after it."""

    def __init__(self, key: int, turn: Turn) -> None:
        self.key, self._turn = f"{key}.calls", turn
        self.blocks: list[Block] = []
        self.line, self._revisions = "", 0

    def html(self) -> str:
        revisions = sum(getattr(block, "revision", 0) for block in self.blocks)
        if revisions != self._revisions:
            shown = [block for block in self.blocks if not self._turn.is_nested(block)]
            self.line, self._revisions = asides.count_line(shown, self._turn), revisions
        fold = self.line and asides.count_fold(self.line)
        return fold.replace("<details", f'<details data-key="{self.key}"')


class _Aside:
    def __init__(
        self, key: int, block: Block, fold: _Fold | None, turn: Turn, privacy: Privacy
    ) -> None:
        self._key, self._block, self._fold = key, block, fold
        self._turn, self._privacy = turn, privacy
        self._revision = -1
        self._html = ""

    def html(self) -> str:
        block, revision = self._block, getattr(self._block, "revision", 0)
        # A thought is sent whole each time, so the longer it gets, the less often.
        growing = isinstance(block, Passage) and block is self._turn.blocks[-1]
        slack = revision // 8 if growing and len(self._html) > _LONG_THOUGHT else 0
        if revision > self._revision + slack:
            self._revision, self._html = revision, _keyed(self._redacted_html(), self._key)
        if self._fold and self._fold.line and not (growing or asides.is_running(block, self._turn)):
            return f'<div data-in="{self._fold.key}">{self._html}</div>'
        return self._html

    def _redacted_html(self) -> str:
        """Nothing in it is highlighted, so a secret is in one piece, but it may be escaped."""
        redactor, page = self._privacy.redactor, asides.aside(self._block, self._turn)
        unbroken = page.replace("<wbr>", "")
        if not redactor.finds(unescape(unbroken)):
            return page
        return re.sub(r"(?<=>)[^<]+", lambda m: escape(redactor.text(unescape(m[0]))), unbroken)


class _Prose:
    def __init__(self, turn: Turn, privacy: Privacy, source: str = "") -> None:
        self._turn, self._privacy = turn, privacy
        self.source, self._rendered, self._html = source, "", ""

    def html(self) -> str:
        if self.source is not self._rendered:
            redacted = self._privacy.redactor.text(self.source)
            self._rendered, self._html = self.source, Document(redacted, self._turn).html
        return self._html


type _Piece = _Fold | _Aside | _Prose


class Pages:
    def __init__(self, turn: Turn, privacy: Privacy) -> None:
        self.turn, self.retractions, self._privacy = turn, turn.retractions, privacy
        self._pages: list[list[_Piece]] = []
        self._room = 0
        #: It has a page to itself, so that its growth redraws nothing else.
        self._last: _Piece | None = None
        self._blocks_seen = 0
        self._fold: _Fold | None = None
        self._passage: Passage | None = None
        self._chunks_seen, self._unread = 0, ""
        self._tail = _Prose(turn, privacy)
        self._budget = Budget()

    @property
    def plan(self) -> list[PlanStep]:
        return [PlanStep(*step) for step in self._privacy.redactor.data(self.turn.plan)]

    def render(self, most: int = MAX_PROSE) -> list[str]:
        """With at most so many characters of new answer; the rest waits for the next call."""
        most -= self._grow_passage(most)
        for block in self.turn.blocks[self._blocks_seen :]:
            if self._unread:
                break
            self._blocks_seen += 1
            if isinstance(block, Passage) and not block.thought:
                self._passage, self._chunks_seen = block, 0
                self._tail = _Prose(self.turn, self._privacy)
                self._add(self._tail)
                most -= self._grow_passage(most)
            elif self._budget.admits_aside():
                self._add_aside(block)
        pages = ["".join([piece.html() for piece in page]) for page in self._pages]
        note = asides.aside(LEFT_OUT, self.turn) if self._budget.exceeded else ""
        return [*pages, (self._last.html() if self._last else "") + note]

    def _add(self, piece: _Piece) -> None:
        if self._last:
            if self._room <= 0:
                self._pages.append([])
                self._room = _FULL_PAGE
            self._pages[-1].append(self._last)
            self._room -= len(self._last.html())
        self._last = piece

    def _add_aside(self, block: Block) -> None:
        if isinstance(block, Notice):
            self._fold = None
        else:
            if self._fold is None:
                self._fold = _Fold(self._blocks_seen, self.turn)
                self._add(self._fold)
            self._fold.blocks.append(block)
        aside = _Aside(self._blocks_seen, block, self._fold, self.turn, self._privacy)
        self._budget.aside(aside.html())
        self._add(aside)

    def _grow_passage(self, most: int) -> int:
        """Add what is new to the tail. Returns how many characters that was."""
        if chunks := self._passage and self._passage.chunks[self._chunks_seen :]:
            self._unread += self._budget.prose("".join(chunks), new_passage=not self._chunks_seen)
            self._chunks_seen += len(chunks)
        new, self._unread = self._unread[:most], self._unread[most:]
        if new:
            self._tail.source += new
            self._fold = self._fold if new.isspace() else None
            self._freeze_settled()
        return len(new)

    def _freeze_settled(self) -> None:
        if len(self._tail.source) >= _FREEZE_AT:
            settled, rest = _split_settled(
                printable(self._privacy.redactor.text(self._tail.source))
            )
            if settled:
                self._tail.source, self._tail = settled, _Prose(self.turn, self._privacy, rest)
                self._add(self._tail)
