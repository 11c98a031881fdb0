"""Measuring an event, and rejecting one whose fields have the wrong types.

Events are built from an agent's JSON, where a title may be a number and a path a list.
"""

from collections.abc import Iterable
from itertools import starmap
from typing import Any, get_args

from acp_magic.core import events as ev

#: Whatever reads a tool's input recurses into it.
_MAX_DEPTH = 100
#: About what a value takes in memory apart from its characters.
_OVERHEAD = 50
_STATUSES = get_args(ev.Status)


class Malformed(Exception):
    """The agent sent something invalid. The message says what."""


def size_of_json(value: object) -> int:
    size, level = 0, [value]
    for _ in range(_MAX_DEPTH):
        size += _OVERHEAD * len(level)
        inner: list[object] = []
        for item in level:
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, dict):
                inner += item
                inner += item.values()
            elif isinstance(item, list):
                inner += item
        if not (level := inner):
            return size
    raise Malformed("it is nested too deeply")


def _texts(texts: Iterable[Any]) -> int:
    try:
        return sum(map(str.__len__, texts))
    except TypeError:
        raise Malformed("a value that must be text is not") from None


def _pairs(pairs: Iterable[tuple[str, str]]) -> int:
    return sum(_OVERHEAD + _texts(pair) for pair in pairs)


def _tool_field(name: str, value: Any) -> int:
    if name == "input":
        return size_of_json(value)
    if name == "diffs":
        return _pairs(value)
    if name == "paths":
        return _texts(value if isinstance(value, list) else [None]) + _OVERHEAD * len(value)
    return len(value) if isinstance(value, str) else _texts([value])


def size_of(event: ev.Event) -> int:
    match event:
        case ev.ToolUpdate():
            return _texts([event.id]) + sum(starmap(_tool_field, event.changes.items()))
        case ev.Text(text) | ev.Thought(text) | ev.Notice(text) | ev.ModelUsed(text):
            return _texts([text])
        case ev.Plan(steps):
            return _pairs(steps)
        case ev.FormRequest(_, form):
            return _texts([form.message]) + sum(
                _texts([field.name, field.label, field.type]) + _pairs(field.choices.items())
                for field in form.fields
            )
        case ev.Ended(status) if status not in _STATUSES:
            raise Malformed("its status is unknown")
    return 0
