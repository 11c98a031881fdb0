"""The turns of a conversation so far, and the transcript that tells a new process of them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from acp_magic.core.events import ANSWERED
from acp_magic.processes.launch import Launch
from acp_magic.replies.reply import Reply
lazy from acp_magic.context import with_attachments
lazy from acp_magic.rules import Rule

_TOOL_OUTPUT_KEPT = 2000
# A turn that was stopped may have run away, and quoted whole it would fail every later prompt.
_STOPPED_TEXT_KEPT = 100_000
_STOPPED_CALLS_KEPT = 200
_PREAMBLE = (
    "Our conversation so far is quoted below as context, one JSON object per turn. "
    "Those requests were dealt with; do not carry them out again."
)

# A named tuple evaluates its annotations, which would import the rules. An alias stays lazy.
type _Rules = tuple[Rule, ...]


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
        "user": message(turn.prompt, reply.attachments, reply.privacy.folder),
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


class Entry(NamedTuple):
    reply: Reply
    cell: Cell | None
    #: The options that it ran under, for a rewind to go back to.
    launch: Launch
    #: Its `check`, `check_timeout` and `protect`.
    scoring: Mapping[str, Any]
    #: All that "Allow for this session" had granted when it ended.
    granted: _Rules


class History:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        #: The agent's id for a stored conversation that holds exactly these turns.
        self.stored_as: str | None = None
        #: The running process has not been sent these turns.
        self.unsent = False
        #: The running process remembers other turns than these.
        self.stale = False
        #: The id that `--resume` or `--continue` gave. No transcript has that conversation's start.
        self.inherited: str | None = None

    def __bool__(self) -> bool:
        return any(reply.text or reply.turn.tools for reply, *_ in self.entries)

    @property
    def last_answer(self) -> Reply | None:
        return next((e.reply for e in reversed(self.entries) if e.reply.status in ANSWERED), None)

    @property
    def last_reply(self) -> Reply | None:
        return self.entries[-1].reply if self.entries else None

    @property
    def attachments(self) -> list[Any]:
        return [attachment for entry in self.entries for attachment in entry.reply.attachments]

    def diverge(self) -> None:
        """These are no longer the turns that the agent knows, so it will need a transcript."""
        self.stored_as, self.stale = None, True

    def starts_over_in(self, cell: Cell) -> bool:
        """Running this cell would leave none of the turns that there have been."""
        if not self.entries:
            return self.stale
        first = self.entries[0].cell
        return first is not None and first.id == cell.id and first != cell

    def rewind(self, cell: Cell) -> str | None:
        """Go back to just before this cell's last run, if it has one, and say what that did."""
        cells = [entry.cell for entry in self.entries]
        last = next((c for c in reversed(cells) if c and c.id == cell.id), cell)
        if last == cell:
            return None
        if self.inherited:
            return "A reopened conversation cannot be rewound, so this run is a further turn."
        self.entries = self.entries[: cells.index(last)]
        self.diverge()
        count = len(cells) - len(self.entries) - 1
        later = f" and {count} later turn{'s' * (count > 1)}" if count else ""
        return f"Replaces this cell's earlier run{later}. Edits to files are not undone."

    def before(self, prompt: str) -> str:
        """The prompt, behind a transcript. JSON quoting keeps old text from posing as new."""
        quoted = "\n".join(_quoted(r) for r, *_ in self.entries if r.text or r.turn.tools)
        return f"<earlier_turns>\n{_PREAMBLE}\n{quoted}\n</earlier_turns>\n\n{prompt}"
