"""The votes of blind comparisons, which the user's state folder keeps for all kernels."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import starmap
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
lazy import fcntl

lazy import numpy as np
lazy import pandas as pd

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.files import json_line
from acp_magic.core.places import state_folder
from acp_magic.core.text import counted
lazy from acp_magic.render.significance import interval
lazy from acp_magic.render.tables import Captioned

VERSION = 1


class Caller(NamedTuple):
    """The notebook cell that votes. Each part is a digest, or made up."""

    notebook: str
    cell: str | None
    source: str
    letter: str
    #: Tells one run of the cell from another.
    run: str


class Vote(NamedTuple):
    race: str
    targets: Sequence[str]
    winner: str
    caller: Caller | None


def _file() -> Path:
    return Path(state_folder(), "votes.jsonl")


def _votes_in(file: BinaryIO) -> list[Vote]:
    votes = []
    for line in file:
        with suppress(ValueError):  # A kernel was killed as it wrote.
            record = json.loads(line)
            if record.pop("version") > VERSION:
                raise BadInput(f"{_file()} was written by a later acp-magic. Upgrade acp-magic.")
            votes.append(
                Vote(**record | {"caller": record["caller"] and Caller(*record["caller"])})
            )
    return votes


@contextmanager
def _locked() -> Iterator[BinaryIO]:
    try:
        _file().parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(_file(), "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if os.name == "posix":
                fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield file
    except OSError as error:
        raise AcpError(f"The votes cannot be kept in {_file()}: {error.strerror}.") from None


def _is_run_again(caller: Caller, votes: Sequence[Vote]) -> bool:
    """A cell that now names another letter is a new decision."""
    ours = [v.caller for v in votes if v.caller and v.caller.notebook == caller.notebook]
    if last := [one for one in ours if caller.cell and one.cell == caller.cell][-1:]:
        return last[0].letter == caller.letter and last[0].run != caller.run
    unknown = (one for one in ours if not (one.cell and caller.cell))
    return any(one.source == caller.source and one.run != caller.run for one in unknown)


def cast(vote: Vote) -> str | None:
    """Returns the race's winner, by this vote or an earlier one. None if it does not count."""
    with _locked() as file:
        votes = _votes_in(file)
        earlier = next((one for one in votes if one.race == vote.race), None)
        if not earlier and vote.caller and _is_run_again(vote.caller, votes):
            return None
        # After the race's vote, a line only says that this cell has picked.
        if not earlier or (vote.caller and vote not in votes):
            file.write(b"\n" + json_line({"version": VERSION, **vote._asdict()})[:-1])
    return (earlier or vote).winner


def tally() -> pd.DataFrame:
    with _locked() as file:
        votes = list({vote.race: vote for vote in reversed(_votes_in(file))}.values())
    by_target: dict[str, list[Vote]] = defaultdict(list)
    for vote in votes:
        for target in vote.targets:
            by_target[target].append(vote)

    def row(target: str, races: list[Vote]) -> list[Any]:
        won = np.array([vote.winner == target for vote in races], float)
        chance = np.mean([1 / len(vote.targets) for vote in races])
        return [target, len(won), int(won.sum()), won.mean(), *interval(won, len(won)), chance]

    rows = sorted(starmap(row, by_target.items()), key=lambda row: (-row[3], row[0]))
    columns = ["races", "wins", "win_rate", "ci_low", "ci_high", "by_chance"]
    index = pd.Index([row[0] for row in rows], name="target")
    table = Captioned([row[1:] for row in rows], index, columns)
    advice = "" if votes else " Add --blind to a comparison, and pick an answer."
    table.attrs["note"] = f"{counted(len(votes), 'blind vote')} so far.{advice}"
    return table
