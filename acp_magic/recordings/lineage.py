"""What recorded turns have done to files, so that their own edits do not outdate the recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

#: The states of a file that are no digest of its content.
ABSENT, UNKNOWN = "absent", "unknown"

type _Version = tuple[str, str]


class Lineage:
    def __init__(self) -> None:
        self._later: dict[_Version, set[str]] = defaultdict(set)
        self._earlier: dict[_Version, set[str]] = defaultdict(set)
        self._first: dict[_Version, str] = {}
        #: By path: each edit's line, with the states before and after it.
        self._edits: dict[str, list[tuple[int, str, str]]] = defaultdict(list)

    def add(self, edits: Mapping[str, Sequence[str]], line: int) -> None:
        """By path, the state before a turn and after it."""
        for path, (before, after) in edits.items():
            self._edits[path].append((line, before, after))
            self._later[path, before].add(after)
            if before != UNKNOWN:
                self._earlier[path, after].add(before)
                self._first.setdefault(
                    (path, after), self._first.setdefault((path, before), before)
                )

    def first(self, path: str, state: str) -> str:
        """As it was before any turn edited it."""
        return self._first.get((path, state), state)

    def states_at(self, line: int) -> dict[str, str]:
        """By path, as the edits up to that line of the recording left it."""
        return {
            path: next((after for at, _, after in reversed(edits) if at < line), edits[0][1])
            for path, edits in self._edits.items()
        }

    def explains(self, path: str, state: str, line: int) -> bool:
        """Whether it is a state that turns have met or left, or one made from a later edit."""
        return any(at > line or state in states for at, *states in self._edits[path])

    def relates(self, path: str, then: str, now: str) -> bool:
        """Whether turns alone lead from one to the other. Backwards too: a replay edits nothing."""
        if then == now:
            return then != UNKNOWN
        for steps, starts in ((self._later, [then, UNKNOWN]), (self._earlier, [then])):
            reached: set[str] = set()
            while starts:
                new = steps.get((path, starts.pop()), set()) - reached
                reached |= new
                starts += new
            if now in reached:
                return True
        return False
