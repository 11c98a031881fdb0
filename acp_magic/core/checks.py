"""The kinds of check: a command, a function, a judge, or several of those by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from acp_magic.core.errors import BadInput

#: In a command, it stands for the test files of the task's `solution`.
TESTS = "{tests}"
PASS_AT = 0.7


class Judge(NamedTuple):
    """Made by `acp.judge`."""

    #: An agent's name, or a `Target`.
    agent: Any
    rubric: str
    pass_at: float = PASS_AT


class CannotTell(Exception):
    """Raised inside a check function, by something of ours that it has used."""


type OneCheck = str | Callable[..., Any] | Judge
type Check = OneCheck | Mapping[str, OneCheck]


def by_name(check: Check | None) -> Mapping[str, OneCheck]:
    """A check that stands alone has an empty name."""
    return check if isinstance(check, Mapping) else {"": check} if check else {}


def commands_in(check: Check | None) -> list[str]:
    return [one for one in by_name(check).values() if isinstance(one, str)]


def judges_in(check: Check | None) -> list[Judge]:
    return [one for one in by_name(check).values() if isinstance(one, Judge)]


def joined(first: Check | None, second: Check | None) -> Check | None:
    """Both. One that has no name is called `check` or `judge`."""
    if not (first and second):
        return first or second
    both: dict[str, OneCheck] = {}
    for given, one in (*by_name(first).items(), *by_name(second).items()):
        if (name := given or ("judge" if isinstance(one, Judge) else "check")) in both:
            raise BadInput(f"Two checks are called {name!r}. Name them apart.")
        both[name] = one
    return both


def name_of(check: Check | None) -> str:
    """As its card calls it."""
    if isinstance(check, Mapping):
        return ", ".join(check)
    if isinstance(check, Judge):
        return check.rubric
    return str(getattr(check, "__name__", "check") if callable(check) else check or "")
