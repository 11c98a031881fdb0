"""Equal calls each get an answer of their own, and the same one when their cell runs again."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

lazy from acp_magic.recordings.file import Line


class Caller(NamedTuple):
    """The run of a notebook cell that a call comes from."""

    #: Digests of the cell's id, which only an editor sends, and of its text.
    cell: str | None = None
    source: str | None = None
    run: int = 0


class _Numbers:
    """Those of one request's answers."""

    def __init__(self, recorded: Mapping[int, Iterable[Line]]) -> None:
        self.taken: set[int] = set()
        #: All of them under None, and under each cell's text those that it has had before.
        self._waiting: dict[str | None, deque[int]] = defaultdict(deque)
        for nth in sorted(recorded):
            for source in {None, *(line.head.source for line in recorded[nth])}:
                self._waiting[source].append(nth)
        self._lowest = 0

    def first_free(self, source: str | None) -> int:
        for waiting in (self._waiting[source], self._waiting[None]):
            while waiting and waiting[0] in self.taken:
                waiting.popleft()
            if waiting:
                return waiting[0]
        while self._lowest in self.taken:
            self._lowest += 1
        return self._lowest

    def give_back(self, nth: int) -> None:
        self.taken.discard(nth)
        self._waiting[None].appendleft(nth)


class Claims:
    """Calls with different checks are counted apart, so that they score the same answers."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], _Numbers] = {}
        #: By key and cell: the numbers that its calls were given, in order.
        self._held: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._calls = Counter[tuple[str, str, Caller]]()
        self._lock = threading.Lock()

    def take(
        self, key: str, check: str, caller: Caller, recorded: Mapping[int, Iterable[Line]]
    ) -> int:
        with self._lock:
            if (key, check) not in self._numbers:
                self._numbers[key, check] = _Numbers(recorded)
            numbers, place = self._numbers[key, check], self._calls[key, check, caller]
            held = self._held[key, caller.cell] if caller.cell else []
            self._calls[key, check, caller] += 1
            if place >= len(held):
                held.append(numbers.first_free(caller.source))
            numbers.taken.add(nth := held[min(place, len(held) - 1)])
            return nth

    def release(self, cell: str) -> None:
        with self._lock:
            for (key, _), numbers in self._numbers.items():
                for nth in reversed(self._held.get((key, cell), ())):
                    numbers.give_back(nth)
            for place in [place for place in self._held if place[1] == cell]:
                del self._held[place]

    def give_back(self, key: str, check: str, caller: Caller, nth: int) -> None:
        """For a call that got no answer, so that the one that tries again takes its place."""
        with self._lock:
            self._calls[key, check, caller] -= 1
            if not caller.cell:
                self._numbers[key, check].give_back(nth)
            elif nth in (held := self._held[key, caller.cell]):
                held.remove(nth)
                held.insert(self._calls[key, check, caller], nth)
