"""The turns that count as said, and how a new process comes to know them."""

import json
from typing import NamedTuple

from acp_magic.core.turn import Turn

_TOOL_OUTPUT_KEPT = 2000
_PREAMBLE = (
    "Our conversation so far is quoted below as context, one JSON object per turn. "
    "Those requests were dealt with; do not carry them out again."
)


class Cell(NamedTuple):
    """One run of one notebook cell."""

    id: str
    run: int


def _quoted(turn: Turn) -> str:
    entry: dict[str, object] = {"user": turn.prompt, "assistant": turn.text}
    if turn.tools:
        entry["tools"] = [
            {
                "call": call.command or call.title,
                "status": call.status,
                "output": call.output[:_TOOL_OUTPUT_KEPT],
            }
            for call in turn.tools.values()
        ]
    if turn.status != "ok":
        entry["status"] = turn.status
    return json.dumps(entry, ensure_ascii=False)


class Conversation:
    def __init__(self) -> None:
        self._turns: list[tuple[Turn, Cell | None]] = []
        #: The agent's id for a stored conversation that holds exactly these turns.
        self.stored_as: str | None = None
        #: The running process has yet to hear of these turns.
        self.untold = False
        #: The running process remembers turns that have since been dropped.
        self.stale = False
        #: It began before this session, so no transcript of ours could restore it.
        self.inherited = False

    def __bool__(self) -> bool:
        return any(turn.text or turn.tools for turn, _ in self._turns)

    def add(self, turn: Turn, cell: Cell | None) -> None:
        self._turns.append((turn, cell))

    def rewind(self, cell: Cell) -> str | None:
        """Go back to just before this cell's last run, if it has one, and say what that did."""
        cells = [origin for _, origin in self._turns]
        last = next((c for c in reversed(cells) if c and c.id == cell.id), cell)
        if last == cell:
            return None
        if self.inherited:
            return "A reopened conversation cannot be rewound, so this run is a further turn."
        del self._turns[cells.index(last) :]
        self.stored_as, self.stale = None, True
        count = len(cells) - len(self._turns) - 1
        later = f" and {count} later turn{'s' * (count > 1)}" if count else ""
        return f"Replaces this cell's earlier run{later}. Edits to files are not undone."

    def before(self, prompt: str) -> str:
        """The prompt, behind a transcript. JSON quoting keeps old text from posing as new."""
        quoted = "\n".join(_quoted(turn) for turn, _ in self._turns if turn.text or turn.tools)
        return f"<earlier_turns>\n{_PREAMBLE}\n{quoted}\n</earlier_turns>\n\n{prompt}"
