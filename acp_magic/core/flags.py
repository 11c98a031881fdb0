"""How a flag is declared, and the converters that check what is given for one."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from acp_magic.core.checks import Judge
from acp_magic.core.errors import BadInput
lazy from acp_magic.core.mcp_config import read_servers

NOTHING = ("none",)


def switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("must be True or False")
    return value


def word(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("must be some text")
    return value


def name(value: object) -> str:
    if word(value).startswith("-"):
        raise ValueError("must not begin with a dash")
    return str(value)


def variable(value: object) -> str:
    if not word(value).isidentifier():
        raise ValueError("must be a Python variable name")
    return str(value)


def seconds(value: Any) -> float:
    try:
        if float(value) > 0:
            return float(value)
    except TypeError, ValueError:
        pass
    raise ValueError("must be a number of seconds above 0")


def folder(value: Any) -> str:
    path = os.path.realpath(os.path.expanduser(value))
    if not os.path.isdir(path):
        raise ValueError(f"must be a folder that exists, and {path} is not one")
    return str(path)


def folders(value: Any) -> tuple[str, ...]:
    return tuple(map(folder, several(value)))


def mcp_servers(value: Any) -> Mapping[str, Any]:
    """A wrapper, so that declaring the flag does not import the reader."""
    return read_servers(value)


def count(value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not str(value).isdecimal() or not least <= int(value) <= 100_000:
        raise ValueError(f"must be a whole number from {least} to 100,000")
    return int(value)


def count_or_zero(value: Any) -> int:
    return count(value, 0)


def dollars(value: Any) -> float:
    try:
        return seconds(value)
    except ValueError:
        raise ValueError("must be a number of dollars above 0") from None


def share(value: Any) -> float:
    try:
        if not isinstance(value, bool) and 0 < float(value) <= 1:
            return float(value)
    except TypeError, ValueError:
        pass
    raise ValueError("must be a number above 0, and at most 1")


def _one_check(value: object) -> object:
    if callable(value) or isinstance(value, Judge):
        return value
    if not isinstance(value, str):
        raise ValueError("must be a command, a function, a judge, or a dict of those by name")
    return word(value)


def check(value: object) -> object:
    if not isinstance(value, Mapping):
        return _one_check(value)
    if not value or not all(isinstance(name, str) and name.strip() for name in value):
        raise ValueError("must have at least one check, each with a name")
    return {name: _one_check(one) for name, one in value.items()}


def several(value: Any) -> tuple[str, ...]:
    return words([value] if isinstance(value, str | os.PathLike) else value)


def protected(value: Any) -> tuple[str, ...]:
    globs = tuple(map(word, several(value)))
    if NOTHING[0] in globs and globs != NOTHING:
        raise ValueError("must be globs, or else `none` alone")
    return globs


def attachable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str | os.PathLike | list | tuple):
        return several(value)
    raise ValueError("must be names or paths, or a dict such as {'df': df}")


def functions(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def words(value: object) -> tuple[str, ...]:
    if isinstance(value, list | tuple):
        items = tuple(os.fspath(v) if isinstance(v, os.PathLike) else v for v in value)
        if all(isinstance(item, str) and "\0" not in item for item in items):
            return items
    raise ValueError("must be a list of strings")


def environment(value: object) -> dict[str, str]:
    pairs = value.items() if isinstance(value, Mapping) else [w.split("=", 1) for w in words(value)]
    if not all(len(pair) == 2 and pair[0] and "=" not in str(pair[0]) for pair in pairs):
        raise ValueError("must have the form NAME=VALUE")
    return dict(words(tuple(pair)) for pair in pairs)  # type: ignore[misc]


class Flag(NamedTuple):
    #: Its spellings, and what its value is called if it takes one: `--allow|--allow-tool RULE`.
    usage: str
    help: str
    #: Returns the value in its proper type, or raises ValueError with what it must be.
    convert: Callable[[Any], Any] = switch
    default: Any = None
    #: It may be repeated.
    many: bool = False
    #: `%config` can give it a standing value.
    standing: bool = False
    #: Its value may be a secret, so errors do not quote it.
    secret: bool = False
    #: The spelling that turns a switch off. Such a switch is None if it is not given.
    off: str = ""

    @property
    def spellings(self) -> list[str]:
        return self.usage.partition(" ")[0].split("|")

    @property
    def metavar(self) -> str:
        """Empty for a switch."""
        return self.usage.partition(" ")[2]

    def checked(self, value: object, label: str) -> Any:
        return checked(self.convert, value, label, secret=self.secret)


def checked(
    convert: Callable[[Any], Any], value: object, label: str, *, secret: bool = False
) -> Any:
    """`label` is what the user called it."""
    try:
        return convert(value)
    except (TypeError, ValueError) as problem:
        shown = "" if secret else f" (got {value!r})"
        raise BadInput(f"{label} {problem}{shown}.") from None
