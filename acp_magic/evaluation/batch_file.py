"""A batch in a file of the user's, with no secret, and placeholders for their folder and home."""

import json
import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from acp_magic.core.errors import BadInput
from acp_magic.core.files import json_line, replace_file
from acp_magic.evaluation.result import Ground, Result
from acp_magic.recordings import paths
from acp_magic.recordings.privacy import shared_privacy
from acp_magic.replies.journal import Row
from acp_magic.replies.records import stored_turn

VERSION = 1
MAX_BYTES = 2_000_000_000
_PLAN = "saved_batch"


class Saveable(Protocol):
    names: list[Hashable]
    labels: list[str]
    repeats: int
    grounds: dict[Hashable, Ground]
    already_passing: list[Hashable]
    stopped: str | None

    @property
    def results(self) -> list[Result]: ...


def plain(value: object) -> Any:
    """As JSON data. What JSON lacks, such as a date, becomes its text."""

    def other(item: Any) -> object:
        if type(item).__name__ in ("NAType", "NaTType"):
            return None
        return item.item() if getattr(item, "shape", None) == () else str(item)

    return json.loads(json.dumps(value, default=other, skipkeys=True))


def hashable(name: Any) -> Hashable:
    return tuple(map(hashable, name)) if isinstance(name, list) else name


def _path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise BadInput(f"A saved batch needs the path of a file, not {given!r}.")
    return Path(os.path.expanduser(given))


def _row(result: Result) -> Row:
    reply, folder = result.reply, result.reply.privacy.folder
    # As a recording does, it names a folder from the current one, or else from home.
    is_near = os.path.commonpath([folder, os.getcwd()]) not in ("/", os.path.dirname(Path.home()))
    named = (
        os.path.relpath(folder) if is_near else paths.shortened(paths.with_placeholders(folder, {}))
    )
    version = reply.cli_version or (None if reply.replayed else reply.version)
    return {
        "run": result.order,
        "retried": result.retried,
        "session": reply.session_id,
        "number": reply.number,
        "agent": reply.turn.agent,
        "cli": version,
        "began_at": reply.began_at,
        "replayed": reply.replayed,
        "folder": named,
        "origin": reply.origin and os.path.relpath(reply.origin, folder),
        "prompt": reply.privacy.stored(reply.turn.prompt),
        "turn": stored_turn(reply, with_check=True),
    }


def save(batch: Saveable, given: object) -> Path:
    path, results = _path(given), batch.results
    shared = shared_privacy(result.reply.privacy for result in results)
    shared.folders = {os.getcwd(): "."}
    for result in results:
        result.reply.privacy.learn(shared.redactor.secrets)
    extras = {result.task: list(result.extra.items()) for result in results}
    plan = {
        "tasks": batch.names,
        "targets": batch.labels,
        "repeats": batch.repeats,
        "runs": len(results),
        "stopped": batch.stopped,
        "already_passing": batch.already_passing,
        "extras": [extras.get(name, []) for name in batch.names],
        "grounds": [batch.grounds.get(name, Ground()) for name in batch.names],
    }
    lines = [{"version": VERSION, _PLAN: shared.stored(plain(plan))}, *map(_row, results)]
    try:
        if path.is_file() and path.stat().st_size:
            with path.open("rb") as file:
                if _PLAN.encode() not in file.read(100):
                    raise BadInput(f"{path} holds something else than a saved batch. Name another.")
        replace_file(path, map(json_line, lines))
    except OSError as error:
        raise BadInput(f"Cannot save to {path}: {error.strerror}.") from None
    return path


@contextmanager
def reading(place: object) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        AttributeError,
        RecursionError,
    ) as error:
        raise BadInput(
            f"{place} is damaged: {getattr(error, 'msg', None) or repr(error)}."
        ) from None


def _records(path: Path) -> list[Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path} is larger than the {MAX_BYTES / 1e9:g} GB that a batch may be.")
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from None
    if not any(f'"{_PLAN}"' in line for line in lines):
        raise BadInput(
            f"{path} is not a batch that save() wrote. A recording opens by acp.recording()."
        )
    records = []
    for number, line in enumerate(lines, 1):
        with reading(f"Line {number} of {path}"):
            records += [json.loads(line)] if line.strip() else []
    return records


def read(given: object) -> tuple[Row, dict[int, Row]]:
    """Its plan, and its rows as the history has them, by their place in the plan."""
    head, *records = _records(path := _path(given))
    with reading(path):
        if head["version"] > VERSION:
            raise BadInput(f"{path} was written by a later acp-magic. Upgrade acp-magic.")
        plan, rows = paths.expanded(head[_PLAN], os.getcwd()), {}
        planned = range(len(plan["tasks"]) * len(plan["targets"]) * plan["repeats"])
        for record in records:
            folder = os.path.abspath(os.path.expanduser(record["folder"]))
            origin = record["origin"] and os.path.normpath(os.path.join(folder, record["origin"]))
            place = {"folders": {folder: "."}, "cwd": folder, "origin": origin}
            rows[planned.index(record["run"])] = paths.expanded(record, folder) | place
        if not len(rows) == len(records) == plan["runs"]:
            raise BadInput(
                f"{path} has {len(records):,} lines of runs, but was saved with {plan['runs']:,}."
            )
    return plan, rows
