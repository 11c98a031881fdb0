"""The turns that count as said, and how a new process comes to know them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from acp_magic.sessions.reply import ANSWERED, Reply
lazy from acp_magic.context import with_attachments

_TOOL_OUTPUT_KEPT = 2000
# A turn that was stopped may have run away, and quoted whole it would fail every later prompt.
_STOPPED_TEXT_KEPT = 100_000
_STOPPED_CALLS_KEPT = 200
_PREAMBLE = (
    "Our conversation so far is quoted below as context, one JSON object per turn. "
    "Those requests were dealt with; do not carry them out again."
)


class Cell(NamedTuple):
    """One run of one notebook cell."""

    id: str
    run: int


def message(prompt: str, attachments: Sequence[Any], folder: str) -> str:
    if not attachments:
        return prompt
    return with_attachments(prompt, attachments, folder)


def _quoted(reply: Reply) -> str:
    turn = reply.turn
    text, calls = turn.text, list(turn.tools.values())
    longest = None if turn.status in ANSWERED else _TOOL_OUTPUT_KEPT
    if turn.status not in ANSWERED:
        text, calls = text[:_STOPPED_TEXT_KEPT], calls[:_STOPPED_CALLS_KEPT]
    entry: dict[str, object] = {
        "user": message(turn.prompt, reply.attachments, reply.session.folder),
        "assistant": text,
    }
    if calls:
        entry["tools"] = [
            {
                "call": (call.command or call.title)[:longest],
                "status": call.status,
                "output": call.output[:_TOOL_OUTPUT_KEPT],
            }
            for call in calls
        ]
    if turn.status != "ok":
        entry["status"] = turn.status
    return json.dumps(entry, ensure_ascii=False)


class Conversation:
    def __init__(self) -> None:
        self._turns: list[tuple[Reply, Cell | None]] = []
        #: The agent's id for a stored conversation that holds exactly these turns.
        self.stored_as: str | None = None
        #: The running process has yet to hear of these turns.
        self.untold = False
        #: The running process remembers turns that have since been dropped.
        self.stale = False
        #: How it was reopened, if it began before this session: no transcript could restore it.
        self.inherited: str | None = None

    def __bool__(self) -> bool:
        return any(reply.text or reply.turn.tools for reply, _ in self._turns)

    @property
    def last_answer(self) -> Reply | None:
        return next((reply for reply, _ in reversed(self._turns) if reply.status in ANSWERED), None)

    @property
    def attachments(self) -> list[Any]:
        return [attachment for reply, _ in self._turns for attachment in reply.attachments]

    def add(self, reply: Reply, cell: Cell | None) -> None:
        self._turns.append((reply, cell))

    def add_unheard(self, reply: Reply, cell: Cell | None) -> None:
        """A turn that no process of this session took part in."""
        self.add(reply, cell)
        if not self.inherited:
            self.stored_as, self.stale = None, True

    def starts_over_in(self, cell: Cell) -> bool:
        """Running this cell would leave none of the turns that there have been."""
        first = self._turns[0][1] if self._turns else None
        return first.id == cell.id and first != cell if first else self.stale and not self._turns

    @property
    def last(self) -> Reply | None:
        return self._turns[-1][0] if self._turns else None

    def rewind(self, cell: Cell) -> str | None:
        """Go back to just before this cell's last run, if it has one, and say what that did."""
        cells = [origin for _, origin in self._turns]
        last = next((c for c in reversed(cells) if c and c.id == cell.id), cell)
        if last == cell:
            return None
        if self.inherited:
            return "A reopened conversation cannot be rewound, so this run is a further turn."
        self._turns = self._turns[: cells.index(last)]
        self.stored_as, self.stale = None, True
        count = len(cells) - len(self._turns) - 1
        later = f" and {count} later turn{'s' * (count > 1)}" if count else ""
        return f"Replaces this cell's earlier run{later}. Edits to files are not undone."

    def before(self, prompt: str) -> str:
        """The prompt, behind a transcript. JSON quoting keeps old text from posing as new."""
        quoted = "\n".join(_quoted(r) for r, _ in self._turns if r.text or r.turn.tools)
        return f"<earlier_turns>\n{_PREAMBLE}\n{quoted}\n</earlier_turns>\n\n{prompt}"
