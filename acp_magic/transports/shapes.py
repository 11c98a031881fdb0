"""Telling whether a frame has the shape that we read it by.

Shapes are consulted only after reading a frame has raised, to tell the agent's fault from our own.
A shape is a type; a list of one shape; a tuple of alternatives; or a dict of fields, where `?`
marks one that may be missing or null, and `*` stands for every key. msgspec cannot do this job:
its tagged unions refuse unknown tags, and agents add new kinds of frame with every release.
"""

from collections.abc import Iterator
from typing import Any


class Kinds(dict[str, dict[str, Any]]):
    """The shape of a field that names a kind. Its siblings then have that kind's shape."""


def _flaws(value: Any, shape: Any, path: str) -> Iterator[str]:
    match shape, value:
        case tuple(), _:
            firsts = [next(_flaws(value, one, path), "") for one in shape]
            yield from firsts if all(firsts) else ()
        case Kinds(), str():
            pass
        case list(), list():
            for item in value:
                yield from _flaws(item, shape[0], path)
        case dict(), dict() if not isinstance(shape, Kinds):
            for key, inner in shape.items():
                yield from _field_flaws(value, key, inner, path)
        case _ if isinstance(shape, list | dict) or not isinstance(value, shape):
            yield f"{path.lstrip('.')} is {'missing' if value is None else 'of the wrong type'}"


def _field_flaws(owner: dict[str, Any], key: str, shape: Any, path: str) -> Iterator[str]:
    name = key.removesuffix("?")
    value = owner.get(name)
    if name == "*":
        yield from _flaws(list(owner.values()), [shape], path)
    elif value is not None or key == name:
        yield from _flaws(value, shape, f"{path}.{name}")
        if isinstance(shape, Kinds) and isinstance(value, str):
            yield from _flaws(owner, shape.get(value, {}), path)


def flaw_in(frame: object, *shapes: Any) -> str | None:
    """None if it has all of these shapes."""
    return next((flaw for shape in shapes for flaw in _flaws(frame, shape, "")), None)


def by_kind(holder: str, shapes: dict[str, Any]) -> Kinds:
    """For a kind whose content is in the sibling field `holder`."""
    return Kinds({name: {holder: shape} for name, shape in shapes.items()})


def rpc_frames(params: dict[str, Any]) -> dict[str, Any]:
    """JSON-RPC requests and notifications, given their parameters by method."""
    return {"id?": ID, "params?": {"turnId?": str}, "method": by_kind("params", params)}


ID = str | int
NAMED = [{"name": str}]
_OPTION = {"label": str, "description?": str}
QUESTIONS = [{"question": str, "id?": str, "options?": [_OPTION]}]
_CHOICES = {"enum?": [str], "oneOf?": [{"const": str}], "anyOf?": [{"const": str}]}
_PROPERTY = {"title?": str, "description?": str, "items?": _CHOICES, **_CHOICES}
SCHEMA = {"properties?": {"*": _PROPERTY}, "required?": list}
