"""What was asked, in the form that a recording finds it by: the same on any machine."""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
lazy import tempfile

lazy from acp_magic.recordings.paths import shortened, with_placeholders

Request = dict[str, Any]

#: In place of the digest of something that was not read in full. Such a turn is never saved.
UNREAD = "unread"


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def check_label(check: str, timeout: float | None, protect: Iterable[str]) -> str:
    """What a verdict is filed under. `check` is a command, or a function's name."""
    terms = [f"--check-timeout {timeout:g}"] if timeout else []
    return " ".join([check, *terms, *(f"--protect {glob}" for glob in sorted(protect))])


def _is_made_up(folder: Path) -> bool:
    """Whether `mkdtemp` made it, and so gives it another name each time."""
    with suppress(OSError):
        if stat.S_IMODE(folder.stat().st_mode) == 0o700:
            return bool(re.search(r"\w{8}$", folder.name))
    return bool(re.fullmatch(r"tmp\.?\w{8,10}", folder.name))


def folder_name(folder: str, base: str) -> str | None:
    """As it is seen from `base`, where recording began; None if it is that one."""
    if folder == base:
        return None
    path, scratch = Path(folder), os.path.realpath(tempfile.gettempdir())
    same_drive = path.drive.lower() == Path(base).drive.lower()
    shared = os.path.commonpath([base, folder]) if same_drive else ""
    if path.is_relative_to(scratch) and not shared.startswith(scratch + os.sep):
        downwards = [part for part in (path, *path.parents) if part.parent.is_relative_to(scratch)]
        names = ("*" if _is_made_up(part) else part.name for part in reversed(downwards))
        return "/".join(["<temporary>", *names])
    if shared != os.path.dirname(shared):
        return Path(os.path.relpath(folder, base)).as_posix()
    return Path(shortened(with_placeholders(folder, {}))).as_posix()
