"""Who is who in a blind comparison, and its one vote."""

import os
import random
import threading
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from string import ascii_uppercase

from acp_magic.core.errors import BadInput
from acp_magic.core.turn import Turn
from acp_magic.evaluation import votes
from acp_magic.recordings.keys import digest
from acp_magic.recordings.recorder import Recorder
from acp_magic.replies.anonymity import Anonymiser, masked
from acp_magic.replies.reply import Reply

_WHILE_RUNNING = "An agent"
_RUN_AGAIN = (
    "No vote was counted, and the names stay hidden: this cell has voted before, on other answers. "
    "When you have read these, press a button, or pick in a new cell."
)
_THIS_KERNEL = os.urandom(8).hex()


def check_size(targets: int) -> None:
    if not 2 <= targets <= len(ascii_uppercase):
        raise BadInput(f"--blind takes 2 to {len(ascii_uppercase)} agents, as in claude,codex.")


class Ballot:
    def __init__(self, replies: Mapping[str, Reply]) -> None:
        self._replies, self._lock = replies, threading.Lock()
        self._race: str | None = None
        #: The target that each letter stands for.
        self.targets = self._lettered(random.SystemRandom().sample(list(replies), len(replies)))
        self.winner: str | None = None
        #: Called once, after the vote.
        self.on_vote: Callable[[], None] = lambda: None
        for reply in replies.values():
            reply.mask = partial(self._masked, _WHILE_RUNNING)

    def __getstate__(self) -> dict[str, object]:
        return {name: v for name, v in vars(self).items() if name not in ("_lock", "on_vote")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock(), on_vote=lambda: None)
        self._mask()

    @staticmethod
    def _lettered(targets: list[str]) -> dict[str, str]:
        return dict(zip(ascii_uppercase, targets, strict=False))

    def _masked(self, name: str, turn: Turn) -> Turn:
        return masked(turn, name, Anonymiser([reply.turn for reply in self._replies.values()]))

    def _mask(self) -> None:
        for letter, target in self.targets.items():
            self._replies[target].mask = None if self.winner else partial(self._masked, letter)

    def open(self) -> None:
        """When all have ended. Recorded answers decide their own order, so a replay has it too."""
        recorded = {t: (r.seal, r.shown.recorded) for t, r in self._replies.items() if r.shown}
        self._race = race = (
            digest([recorded, sorted(self._replies)]) if recorded else os.urandom(12).hex()
        )
        self.targets = self._lettered(sorted(self._replies, key=lambda t: digest([race, t])))
        self._mask()

    def pick(self, letter: object, recorder: Recorder | None) -> None:
        """`recorder` knows the running cell. A button has none."""
        if self._race is None:
            raise BadInput("The agents have not finished, so there is nothing to pick yet.")
        if (target := self.targets.get(named := str(letter).strip().upper())) is None:
            raise BadInput(f"Pick one of {', '.join(self.targets)}, not {letter!r}.")
        with self._lock:
            is_first = self.winner is None
            vote = votes.Vote(self._race, sorted(self._replies), target, _caller(recorder, named))
            self.winner = votes.cast(vote) or self.winner
        if self.winner is None:
            warnings.warn(_RUN_AGAIN, stacklevel=3)
        elif is_first:
            self._mask()
            self.on_vote()
        if self.winner not in (None, target):
            warnings.warn(
                f"A race has one vote, and this one's went to {self.picked}.", stacklevel=3
            )

    @property
    def picked(self) -> str | None:
        return next((letter for letter, t in self.targets.items() if t == self.winner), None)


def _caller(recorder: Recorder | None, letter: str) -> votes.Caller | None:
    if recorder is None or recorder.cell is None:
        return None
    cell, source, run = recorder.caller
    notebook = digest(recorder.notebook)
    return votes.Caller(notebook, cell, str(source), letter, f"{_THIS_KERNEL}-{run}")
