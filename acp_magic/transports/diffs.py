"""Agents describe an edit in several ways; a turn holds it in one."""

import os

from acp_magic.core.events import Diff

_MAX_READ = 2_000_000


def between(path: str, old: str | None, new: str | None) -> Diff:
    from difflib import unified_diff

    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    return Diff(str(path), "\n".join(list(unified_diff(before, after, lineterm=""))[2:]))


def overwriting(path: str, new: str) -> Diff:
    """For agents that send only the new content: the user must see what it would replace."""
    if not os.path.isfile(path):
        return between(path, None, new)
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            old = file.read(_MAX_READ)
    except OSError:
        old = "(the present content, which cannot be read)"
    return between(path, old, new)
