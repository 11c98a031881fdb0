"""How two agents' work differs: their answers, and each file as the one and the other left it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from acp_magic.core.errors import BadInput
from acp_magic.core.events import Diff
from acp_magic.core.text import printable, well_formed
from acp_magic.core.turn import Turn
from acp_magic.render import styles
from acp_magic.render.diffs import diffs
from acp_magic.render.markup import markup
from acp_magic.transports.diffs import between
from acp_magic.workspaces.patch import Change, Patch

_HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))? .*\n")
#: A line that neither patch shows, and that both files so have in common.
_UNSEEN = "⋮"


class DiffText(str):
    """A diff as text, which a notebook shows in colour."""

    _diffs: list[Diff]

    @classmethod
    def of(cls, *changes: Diff) -> Self:
        differing = [diff for diff in changes if diff.patch]
        text = cls("\n".join(f"{diff.path}\n{diff.patch}" for diff in differing))
        text._diffs = differing
        return text

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(printable(self))

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        shown = diffs(self._diffs, "") or "No difference."
        return {
            "text/html": markup(t'<div class="{styles.NO_MATH}">{shown}</div>'),
            "text/plain": printable(self),
        }


class _Edit:
    """What one patch knows of a file. A replayed turn has nothing else of it."""

    def __init__(self, changes: Sequence[Change]) -> None:
        #: By the number of a line in the starting file: its text, and the lines that it became.
        #: Lines that were added at the top go with 0.
        self.old: dict[int, str] = {}
        self.new: dict[int, list[str]] = {}
        text = re.sub(r"\n\\ .*", " (no newline at the end)", "".join(c.hunks for c in changes))
        _, *hunks = _HUNK.split(text)
        for start, length, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            self._read(int(start) - (length != "0"), body.removesuffix("\n").split("\n"))

    def _read(self, number: int, lines: list[str]) -> None:
        for line in lines:
            if line.startswith("+"):
                self.new.setdefault(number, [_UNSEEN] * bool(number)).append(line[1:])
            else:
                number += 1
                self.old[number] = line[1:]
                self.new[number] = [] if line.startswith("-") else [line[1:]]

    def applied_to(self, start: Mapping[int, str]) -> str:
        lines = [*self.new.get(0, ())]
        for number in range(1, max([0, *start, *self.new]) + 1):
            lines += self.new.get(number, [start.get(number, _UNSEEN)])
        return "".join(f"{line}\n" for line in lines)


def _of_file(path: str, by_agent: Mapping[str, Sequence[Change]]) -> Iterator[Diff]:
    own = [(name, change) for name, changes in by_agent.items() for change in changes]
    if not all(change.is_only_text and change.hunks for _, change in own):
        # A rename, a link or a binary file leaves no two texts to compare.
        yield from (Diff(f"{c.diff.path} (by {name})", c.diff.patch) for name, c in own)
        return
    first, second = map(_Edit, by_agent.values())
    start = first.old | second.old
    title = f"{path} (changed only by {own[0][0]})" if len(own) == 1 else path
    yield between(title, first.applied_to(start), second.applied_to(start))


def _changes(turn: Turn) -> list[Change]:
    if turn.changes and turn.changes.diffs and not turn.changes.patch:
        raise BadInput(f"A binary file of {turn.agent_name} holds a secret, so it cannot be shown.")
    return Patch(well_formed(turn.changes.patch) if turn.changes else "").changes()


def _of_files(turns: Mapping[str, Turn]) -> Iterator[Diff]:
    by_path: dict[str, dict[str, list[Change]]] = defaultdict(lambda: {n: [] for n in turns})
    changes = [(name, change) for name, turn in turns.items() for change in _changes(turn)]
    renamed_from = {change.new: change.old for _, change in changes if change.new != change.old}
    for name, change in changes:
        by_path[renamed_from.get(change.new, change.old)][name].append(change)
    for path, by_agent in sorted(by_path.items()):
        if len({tuple(own) for own in by_agent.values()}) > 1:
            yield from _of_file(path, by_agent)


def difference(turns: Mapping[str, Turn]) -> DiffText:
    """From the first to the last."""
    names, texts = list(turns), [turn.text for turn in turns.values()]
    answers = between(f"answer: {names[0]} → {names[-1]}", texts[0], texts[-1])
    return DiffText.of(answers, *_of_files(turns))
