"""What one kernel has used of a recording, and so what pruning may drop."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.recordings.answers import Answer, answers_in
from acp_magic.recordings.claims import Caller
from acp_magic.recordings.file import Line, RecordFile
from acp_magic.recordings.keys import digest

_NAMELESS = "kernel "


class Pruned(NamedTuple):
    dropped: int
    #: Turns that this kernel has not used, and that are not known to be its notebook's alone.
    spared: int


class Use:
    def __init__(self, notebook: str | None) -> None:
        """`notebook` is its path from the recording. Only some front ends tell it."""
        self.author = notebook or _NAMELESS + os.urandom(4).hex()
        self.replayed = self.asked = 0
        #: Also the nameless kernels that have run this notebook's cells.
        self._own = {self.author}
        #: By nameless kernel: its turns that were used here, by cells with the same text and no id.
        self._alike: dict[str, set[tuple[str, int]]] = defaultdict(set)
        #: The seal of each answer, under what a later one would have to share to take its place.
        self._seals: dict[tuple[str, int, str], str | None] = {}

    def note(self, answer: Answer, caller: Caller) -> bool:
        """Returns whether the file already says that this notebook uses the answer."""
        head = answer.line.head
        self._seals[head.key, head.nth, digest(answer.record.get("read"))] = head.seal
        heads = [line.head for line in (answer.line, *answer.users)]
        is_noted = any(one.by in self._own for one in heads)
        for one in heads:
            by_id = bool(one.cell and caller.cell)
            if not (one.cell == caller.cell if by_id else one.source == caller.source):
                continue
            if one.by and one.by.startswith(_NAMELESS):
                if by_id:
                    self._own.add(one.by)
                else:
                    self._alike[one.by].add((head.key, head.nth))
                is_noted = True
            is_noted |= self.author.startswith(_NAMELESS)
        return is_noted

    def _same_notebook(self, file: RecordFile) -> set[str]:
        """Two notebooks may have a cell in common, but hardly most of them."""
        turns = defaultdict(set)
        for head in (line.head for line in file.lines if line.head.seal):
            turns[head.by].add((head.key, head.nth))
        return {by for by, alike in self._alike.items() if 2 * len(alike) > len(turns[by])}

    def prune(self, file: RecordFile, *, everyones: bool) -> Pruned:
        if not self._seals:
            raise BadInput(
                f"This kernel has used nothing in {file.path.name}, so pruning would empty it. "
                "Run the notebook first."
            )
        used = {(key, nth, seal) for (key, nth, _), seal in self._seals.items()}
        dropped = spared = 0

        def is_own(line: Line) -> bool:
            return everyones or line.head.by in self._own

        def choose() -> Iterator[Line]:
            nonlocal dropped, spared
            self._own |= self._same_notebook(file)
            replaced = {line.head.replaces for line in file.lines}
            for key, nth in dict.fromkeys((line.head.key, line.head.nth) for line in file.lines):
                lines = file.under(key)[nth]
                if lines[-1].head.seal is None:  # Any notebook may need a fact or an edit.
                    yield from lines if "edits" in lines[-1].record() else lines[-1:]
                    continue
                outdated = key in replaced
                for answer in answers_in(lines):
                    place, is_old = (key, nth, answer.line.head.seal), not answer.line.head.by
                    users = [line for line in answer.users if not is_own(line)]
                    is_used = place in used and not (is_old and outdated)
                    if is_used or users or not (is_own(answer.line) or (is_old and outdated)):
                        spared += not is_used
                        used.discard(place)
                        yield from answer.lines + (answer.users if is_used else users)
                        yield from (line for line, _ in answer.verdicts.values())
                    else:
                        dropped += 1
                    outdated |= is_old  # In version 1, only the last line with a key counts.

        file.keep_only(choose)
        return Pruned(dropped, spared)
