"""Placeholders for this machine's folders, such as ⟦.⟧ for the working folder and ⟦~⟧ for home."""

import os
import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from acp_magic.core.data import map_strings

_PLACEHOLDER = re.compile(r"⟦([./~]*)⟧")
_ADDED = re.compile(r"\+(?!\+\+ \"?b/)").match


@lru_cache(maxsize=256)
def _places(folders: frozendict[str, str], home: str) -> tuple[re.Pattern[str], dict[str, str]]:
    places = {home: "~", os.path.realpath(home): "~", **folders}
    places = {path: short for path, short in places.items() if path != os.path.dirname(path)}
    # A folder is matched whole: /home/al is not in /home/alex, nor /data in /mnt/data.
    patterns = (
        rf"{re.escape(path)}(?![\w-]|\.\w)"
        + rf"(?<![^\W_]{re.escape(path)})" * (path.count("/") < 2)
        for path in sorted(places, key=len, reverse=True)
    )
    return re.compile("|".join([*patterns, "⟦"])), places


def with_placeholders[T](data: T, folders: Mapping[str, str], *, if_real: bool = False) -> T:
    """`folders` gives each path as it is seen from the working folder. A bare ⟦ becomes ⟦⟧.

    With `if_real`, a short name such as /root stays if what follows is not in it, as in XPath.
    """
    pattern, places = _places(frozendict(folders), os.path.expanduser("~"))

    def placeholder(match: re.Match[str]) -> str:
        if if_real and match[0].count("/") == 1:
            inner = re.match(r"/[\w.-]+", match.string[match.end() : match.end() + 200])
            if inner and not os.path.lexists(match[0] + inner[0].rstrip(".")):
                return match[0]
        return f"⟦{places.get(match[0], '')}⟧"

    return map_strings(lambda text: pattern.sub(placeholder, text), data)


def patch_with_placeholders(patch: str, folders: Mapping[str, str]) -> str:
    """Only in added lines: the others must match the user's files, on any machine."""
    return "\n".join(
        with_placeholders(line, folders, if_real=True) if _ADDED(line) else line.replace("⟦", "⟦⟧")
        for line in patch.split("\n")
    )


def expanded[T](data: T, folder: str) -> T:
    """With the paths of this machine."""

    def path(match: re.Match[str]) -> str:
        place = os.path.join(folder, os.path.expanduser(match[1]))
        return os.path.normpath(place) if match[1] else "⟦"

    return _filled(data, path)


def shortened[T](data: T) -> T:
    """With `.` and `~`, for people to read."""
    return _filled(data, lambda match: match[1] or "⟦")


def _filled[T](data: T, fill: Callable[[re.Match[str]], str]) -> T:
    if "⟦" not in repr(data):  # Which is far quicker than a walk, and true of most turns.
        return data
    return map_strings(lambda text: _PLACEHOLDER.sub(fill, text), data)
