"""Putting a reply into the private history, and taking one out."""

import os
import time
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.core.turn import Turn
from acp_magic.recordings.privacy import Privacy
from acp_magic.replies.reply import Reply
lazy from acp_magic.core import codec
lazy from acp_magic.recordings import history
lazy from acp_magic.recordings.answers import Verdict
lazy from acp_magic.replies.reads import Reads
lazy from acp_magic.workspaces.base import Base

type Row = dict[str, Any]
type _Verdict = Verdict
type _Reads = Reads


class Kept(NamedTuple):
    """A turn of an earlier batch, for one that continues it."""

    turn: Turn
    verdict: _Verdict | None
    reads: _Reads
    cli_version: str | None


def row_of(reply: Reply) -> Row:
    turn, privacy = reply.turn, reply.privacy
    return {
        "session": reply.session_id,
        "number": reply.number,
        "is_follow_up": reply.is_follow_up,
        "agent": turn.agent,
        "cli": reply.cli_version,
        "began_at": reply.began_at,
        "replayed": reply.replayed,
        "folders": privacy.folders,
        "cwd": turn.cwd,
        "origin": reply.origin and str(reply.origin),
        "check": privacy.redactor.text(reply.check_label),
        "inputs": reply.check_inputs,
        "prompt": privacy.redactor.text(turn.prompt),
        "turn": reply.encoded(),
    }


def reply_of(row: Row) -> Reply:
    """It has no session."""
    turn = codec.decode(row["turn"], row["agent"], row["prompt"], row["cwd"])
    privacy = Privacy(next(iter(row["folders"])), [])
    privacy.folders = row["folders"]
    origin, base = (Path(row["origin"]), Base()) if row["origin"] else (None, None)
    reply = Reply(turn, None, row["session"], privacy, None, origin, base)
    reply.began_at, reply.replayed, reply.cli_version = row["began_at"], row["replayed"], row["cli"]
    reply.is_loaded = True
    reply.number, reply.is_follow_up = row.get("number", 0), row.get("is_follow_up", False)
    return reply


def kept_of(row: Row, prompt: str, check_label: str) -> Kept:
    events = row["turn"]["events"]
    unscored = [e for e in events if e["event"] != "check" and not e.get("passing")]
    turn = codec.decode(row["turn"] | {"events": unscored}, row["agent"], prompt, row["cwd"])
    verdicts = [
        Verdict.read(event | {"inputs": row["inputs"]})
        for event in events
        if event["event"] == "check" and event["passed"] is not None and row["check"] == check_label
    ]
    return Kept(turn, verdicts[-1] if verdicts else None, Reads(row["read"], {}), row["cli"])


@lru_cache(maxsize=16)
def _file_of_turns(folder: str, day: str, *_where: str | None) -> history.HistoryFile:
    return history.HistoryFile.of_turns(folder, day)


def note_turn(reply: Reply) -> None:
    """One that is no part of a batch."""
    where = map(os.environ.get, ("HOME", "XDG_STATE_HOME"))
    _file_of_turns(reply.privacy.folder, time.strftime("%Y-%m-%d"), *where).append([row_of(reply)])


def latest_turns(folder: str, count: int) -> list[Reply]:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise BadInput(f"last= must be a whole number from 1, not {count!r}.")
    # A turn that has a check is written again with its verdict.
    days = (
        {(row["session"], row["began_at"]): row for row in history.records_in(file)}
        for file in history.files("turns", folder)
    )
    rows = islice((row for day in days for row in reversed(day.values())), count)
    return [reply_of(row) for row in rows][::-1]
