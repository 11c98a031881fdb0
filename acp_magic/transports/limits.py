"""How much an agent may send for one prompt, late text included.

It is counted as it is read, so memory stays bounded even if the loop falls behind.
"""

from typing import Any

from acp_magic.core import events as ev
from acp_magic.transports.sizes import size_of

#: Characters of one message, or of one line on a terminal.
MAX_LINE = 64_000_000
#: Characters of text and thoughts, and the pieces that they come in.
MAX_ANSWER = 50_000_000
MAX_CHUNKS = 1_000_000
#: The same for all else: tool calls, requests, plans, notices and figures.
MAX_DETAILS = 200_000_000
MAX_UPDATES = 100_000
#: Characters on both streams, whether or not they are kept.
MAX_PRINTED = 2_000_000_000

_LARGE_OUTPUT = 4096


class PastLimit(Exception):
    def __init__(self, limit: int, unit: str) -> None:
        super().__init__(f"it sent over {limit:,} {unit}")


def check_line(size: int) -> None:
    if size > MAX_LINE:
        raise PastLimit(MAX_LINE, "characters in one line")


class LimitCounter:
    def __init__(self) -> None:
        self._answer = self._chunks = self._details = self._updates = self._printed = 0
        #: By tool call: the latest update that has a large output.
        self._outputs: dict[str, ev.ToolUpdate] = {}
        #: By tool call and field: the latest value.
        self._stated: dict[tuple[str, str], Any] = {}

    def count_printed(self, text: str) -> None:
        self._printed += len(text)
        if self._printed > MAX_PRINTED:
            raise PastLimit(MAX_PRINTED, "characters in all")

    def count_answer(self, text: str) -> None:
        self._answer += len(text)
        self._chunks += 1
        if self._answer > MAX_ANSWER:
            raise PastLimit(MAX_ANSWER, "characters of answer")
        if self._chunks > MAX_CHUNKS:
            raise PastLimit(MAX_CHUNKS, "pieces of answer")

    def count_update(self, size: int) -> None:
        self._details += size
        self._updates += 1
        if self._details > MAX_DETAILS:
            raise PastLimit(MAX_DETAILS, "characters of tool calls and other updates")
        if self._updates > MAX_UPDATES:
            raise PastLimit(MAX_UPDATES, "tool calls and other updates")

    def count(self, event: ev.Event) -> None:
        """Raises Malformed for an event of the wrong shape."""
        if isinstance(event, ev.Text | ev.Thought):
            self.count_answer(event.text)
        elif isinstance(event, ev.ToolUpdate):
            self._count_tool(event)
        else:
            self.count_update(size_of(event))

    def _count_tool(self, update: ev.ToolUpdate) -> None:
        """Agents repeat a call's input and all its output so far. Each is kept only once."""
        changes, news = update.changes, dict(update.changes)
        for name in ("input", "diffs"):
            if name in changes and (known := self._stated.get((update.id, name))) == changes[name]:
                changes[name] = known
                del news[name]
        size = size_of(ev.ToolUpdate(update.id, news))
        outdated = self._outputs.pop(update.id, None) if "output" in changes else None
        self.count_update(size - (len(outdated.changes["output"]) if outdated else 0))
        if outdated:  # A new dict, as the loop may be reading the old one.
            outdated.changes = {k: v for k, v in outdated.changes.items() if k != "output"}
        if len(changes.get("output", "")) > _LARGE_OUTPUT:
            self._outputs[update.id] = update
        for name in news.keys() & ("input", "diffs"):
            self._stated[update.id, name] = news[name]
