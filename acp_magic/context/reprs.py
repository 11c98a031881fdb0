"""A repr that is bounded, never raises, and reads the same on every run."""

import re
from collections import deque
from collections.abc import Iterable
from itertools import islice
from types import ModuleType
from typing import Any

from acp_magic.context.kinds import is_a, is_array, is_table
from acp_magic.core.text import abridged

MAX_TEXT = 20_000
_MAX_SORTED = 100_000
_CONTAINERS = (list, tuple, dict, frozendict, set, frozenset, deque)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def clipped(text: str, limit: int = MAX_TEXT) -> str:
    """The start and the end, since an error or a result is often last."""
    return text if len(text) <= limit else abridged(text, limit - 50)  # Room for its note.


def own_repr(value: object) -> str:
    if isinstance(value, ModuleType):
        return f"<module {value.__name__}>"
    try:
        return _ADDRESS.sub("", repr(value))
    except Exception as problem:
        return f"<{type(value).__name__}, whose repr raised {type(problem).__name__}>"


def _listed(items: Iterable[Any], count: int, room: int, depth: int, pairs: bool) -> str:
    shown: list[str] = []
    for item in islice(items, room if depth < 8 else 0):
        if room <= 0:
            break
        # No one item takes all the room.
        share = room if count == 1 else max(room // min(count - len(shown), 4), 40)
        parts = item if pairs else [item]
        shown.append(": ".join(bounded_repr(part, share, depth + 1) for part in parts))
        room -= len(shown[-1]) + 2
    return ", ".join(shown + [f"… {count - len(shown):,} more"] * (count > len(shown)))


def _container(value: Any, room: int, depth: int) -> str:
    items, brackets = value, "()" if isinstance(value, tuple) else "[]"
    if pairs := isinstance(value, dict | frozendict):
        items, brackets = value.items(), "{}"
    elif isinstance(value, set | frozenset):
        # The order of a set changes from run to run.
        items, brackets = sorted(value, key=own_repr) if len(value) <= _MAX_SORTED else (), "{}"
    text = brackets[0] + _listed(items, len(value), room, depth, pairs)
    text += ",)" if brackets == "()" and len(value) == 1 else brackets[1]
    return text if type(value) in (list, tuple, dict, set) else f"{type(value).__name__}({text})"


def bounded_repr(value: Any, room: int, depth: int = 0) -> str:
    """About `room` characters at most."""
    kind = type(value)
    if kind in (str, bytes, bytearray):
        return repr(value[:room]) + (f"… {len(value) - room:,} more" if len(value) > room else "")
    if is_table(value) or is_array(value):
        return f"<{kind.__name__} of shape {value.shape}>"
    # A class of the user's may have a repr that leaves something out on purpose.
    standard = kind.__module__ in ("builtins", "collections")
    if standard and issubclass(kind, _CONTAINERS) and value:
        return _container(value, room, depth)
    text = str(value) if is_a(value, "numpy", "number", "bool_") else own_repr(value)
    return text if len(text) <= room else f"{text[:room]}… {len(text) - room:,} more characters"
