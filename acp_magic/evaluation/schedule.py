"""The order of a batch's runs."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import count, product
from typing import NamedTuple, Self

from acp_magic.evaluation.tasks import Task
from acp_magic.sessions.targets import Target
from acp_magic.turns.run import Run


class Slot(NamedTuple):
    order: int
    task: Task
    target: Target
    repeat: int
    #: Tasks may share a prompt, and each must still have its own answer in a recording.
    duplicate: int
    retried: int = 0
    #: The retries in a batch that this one continues.
    earlier: int = 0


class Schedule:
    """An iterator of runs that goes on after its end if a run is put back for a retry."""

    def __init__(
        self,
        tasks: Sequence[Task],
        targets: Sequence[Target],
        repeats: int,
        begin: Callable[[Slot], Run | None],
    ) -> None:
        counters: dict[str, count[int]] = defaultdict(count)
        numbered = [(task, next(counters[task.prompt])) for task in tasks]
        # Repeat by repeat, so that a batch that is cut short has covered its tasks evenly.
        plan = enumerate(product(range(repeats), numbered, targets))
        self._fresh = (
            Slot(order, task, target, repeat, duplicate)
            for order, (repeat, (task, duplicate), target) in plan
        )
        self._again, self._begin = deque[Slot](), begin

    def retry(self, slot: Slot) -> None:
        self._again.append(slot._replace(retried=slot.retried + 1))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Run:
        if run := self._begin(self._again.popleft() if self._again else next(self._fresh)):
            return run
        raise StopIteration
