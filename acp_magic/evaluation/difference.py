"""How two agents' work differs: their answers, and each file as the one and the other left it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, Self

from acp_magic.core.events import Diff
from acp_magic.core.text import printable
from acp_magic.core.turn import Turn
from acp_magic.render import styles
from acp_magic.render.diffs import diffs
from acp_magic.render.markup import markup
from acp_magic.transports.diffs import between
from acp_magic.workspaces.patch import Patch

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
    """One patch of one file. A replayed turn has nothing else of that file."""

    def __init__(self, patch: str) -> None:
        remark, *hunks = _HUNK.split(patch)
        self.remark = remark.strip()
        #: By the number of a line in the starting file: its text, and the lines that it became.
        #: Lines that were added at the top go with 0.
        self.old: dict[int, str] = {}
        self.new: dict[int, list[str]] = {}
        for start, length, body in zip(hunks[::3], hunks[1::3], hunks[2::3], strict=True):
            self._read(int(start) - (length != "0"), body.removesuffix("\n").split("\n"))

    def _read(self, number: int, lines: list[str]) -> None:
        sign = ""
        for line in lines:
            if line[:1] in (" ", "-"):
                number += 1
                self.old[number], self.new[number] = line[1:], [line[1:]] * (line[0] == " ")
            elif (
                line[:1] == "+" or sign == "+"
            ):  # The second is the note of a missing last newline.
                self.new.setdefault(number, [_UNSEEN] * bool(number)).append(line.removeprefix("+"))
            sign = line[:1]

    def applied_to(self, start: Mapping[int, str]) -> str:
        lines = [*self.new.get(0, ())]
        for number in range(1, max([0, *start, *self.new]) + 1):
            lines += self.new.get(number, [start.get(number, _UNSEEN)])
        return "".join(f"{line}\n" for line in lines)


def _of_file(path: str, patches: Mapping[str, str]) -> Diff:
    edits = {name: _Edit(patch) for name, patch in patches.items()}
    first, second = edits.values()
    start = first.old | second.old
    remarks = [f"{name}: {edit.remark}" for name, edit in edits.items() if edit.remark]
    hunks = between(path, first.applied_to(start), second.applied_to(start)).patch
    authors = [name for name, patch in patches.items() if patch]
    title = f"{path} (changed only by {authors[0]})" if len(authors) == 1 else path
    return Diff(title, "\n".join(filter(None, [*remarks, hunks])))


def _of_files(turns: Mapping[str, Turn]) -> Iterator[Diff]:
    changed = {name: dict(t.changes.diffs) if t.changes else {} for name, t in turns.items()}
    whole = [Patch(t.changes.patch if t.changes else "").sections for t in turns.values()]
    for path in sorted({path for files in changed.values() for path in files}):
        # What is shown of a binary file says nothing of its content.
        if whole[0].get(path) != whole[-1].get(path):
            yield _of_file(path, {name: files.get(path, "") for name, files in changed.items()})


def difference(turns: Mapping[str, Turn]) -> DiffText:
    """From the first to the last."""
    names, texts = list(turns), [turn.text for turn in turns.values()]
    answers = between(f"answer: {names[0]} → {names[-1]}", texts[0], texts[-1])
    return DiffText.of(answers, *_of_files(turns))
