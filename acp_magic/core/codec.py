"""A finished turn as JSON data, for recordings and exports.

Recordings are edited, merged and passed around, so msgspec checks each field as it is read.
"""

from itertools import groupby
from typing import Any, TypedDict

lazy from msgspec import convert

from acp_magic.core import errors
from acp_magic.core import events as ev
from acp_magic.core.score import Score
from acp_magic.core.text import drop_end, well_formed
from acp_magic.core.turn import Turn

Json = dict[str, Any]

# These names are in users' recordings: add to them, but never change one.
_EVENTS: dict[str, type[ev.Event]] = {
    "ready": ev.Ready,
    "model": ev.ModelUsed,
    "text": ev.Text,
    "thought": ev.Thought,
    "notice": ev.Notice,
    "plan": ev.Plan,
    "tool": ev.ToolUpdate,
    "request": ev.PermissionRequest,
    "decision": ev.Decision,
    "usage": ev.Usage,
    "end": ev.Ended,
    "confined": ev.Confined,
    "changes": ev.Changed,
    "check": ev.Checked,
}
_NAMES = {kind: name for name, kind in _EVENTS.items()}


class _ToolFields(TypedDict, total=False):
    title: str
    kind: str
    status: str
    name: str
    command: str
    url: str
    output: str
    parent: str
    paths: list[str]
    diffs: list[ev.Diff]
    input: Any


class _Encoded(TypedDict):
    name: str
    waiting_s: float
    events: list[Json]


def _without_retracted(events: list[ev.Event]) -> list[ev.Event]:
    """The events without the text that was retracted."""
    kept: list[ev.Event] = []
    void = 0
    for event in reversed(events):
        if isinstance(event, ev.Retracted):
            void += event.length
        elif void and isinstance(event, ev.Text):
            chunks = [event.text]
            void = drop_end(chunks, void)
            kept += (ev.Text(rest, at=event.at) for rest in chunks)
        else:
            kept.append(event)
    return kept[::-1]


def _entry(event: ev.Event) -> Json:
    entry = {"event": _NAMES[type(event)], **vars(event), "at": round(event.at, 3)}
    if isinstance(event, ev.Ended) and event.error:
        entry["error"] = [type(event.error).__name__, str(event.error)]
    return entry


def encode(turn: Turn, *, with_passing: bool = False) -> Json:
    """The chunks of each passage are joined."""
    events = _without_retracted(turn.events) if turn.retractions else list(turn.events)
    with_output = {e.id: e for e in events if type(e) is ev.ToolUpdate and "output" in e.changes}
    kept = (
        event
        for event in events
        if type(event) in _NAMES and (with_passing or not getattr(event, "passing", False))
    )
    entries: list[Json] = []
    for kind, group in groupby(kept, type):
        if kind in (ev.Text, ev.Thought):
            chunks: list[Any] = list(group)
            text = well_formed("".join([chunk.text for chunk in chunks]))
            entries.append(_entry(chunks[0]) | {"text": text})
            continue
        for event in group:
            entries.append(entry := _entry(event))
            if isinstance(event, ev.ToolUpdate) and with_output.get(event.id) is not event:
                # Output that was still growing is superseded, and may end in half a secret.
                entry["changes"] = {k: v for k, v in event.changes.items() if k != "output"}
    return {"name": turn.agent_name, "waiting_s": round(turn.waiting_s, 3), "events": entries}


def as_score(data: object) -> Score:
    """From the lists that a score becomes when its text is changed or saved."""
    return convert(data, Score)


def _error(_: type, encoded: object) -> errors.AcpError:
    name, message = convert(encoded, tuple[str, str])
    known = {error.__name__: error for error in errors.AcpError.__subclasses__()}
    return known.get(name, errors.AcpError)(message)


def _check_numbers(given: Json) -> None:
    if any(isinstance(value, int | float) and not abs(value) < 1e15 for value in given.values()):
        raise ValueError("a number is out of range")


def _event(entry: Json) -> ev.Event:
    _check_numbers(entry)
    event: ev.Event = convert(entry, _EVENTS[entry["event"]], dec_hook=_error)
    if isinstance(event, ev.ToolUpdate):
        if unknown := event.changes.keys() - _ToolFields.__optional_keys__:
            raise ValueError(f"a tool call has no field {min(unknown)}")
        event.changes = dict(convert(event.changes, _ToolFields))
    return event


def decode(data: object, agent: str, prompt: str, cwd: str) -> Turn:
    """Raises ValueError, LookupError or TypeError if it is not a whole turn."""
    encoded = convert(data, _Encoded)
    _check_numbers(dict(encoded))
    turn = Turn(agent, encoded["name"], prompt, cwd)
    turn.waiting_s = encoded["waiting_s"]
    for entry in encoded["events"]:
        turn.add(_event(entry))
    return turn
