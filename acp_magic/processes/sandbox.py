"""What a confined process may write and read, and whether this system can hold it to that."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

lazy import landlockpy

SEATBELT = "/usr/bin/sandbox-exec"
#: Under the first version, no file can be moved to another folder.
_LEAST_LANDLOCK = 2


class Sandbox(NamedTuple):
    """It may read all but `hidden` and `unread`, and write nowhere but in `writable`.

    Paths are real ones. Of a granted and a hidden path, the deeper one decides.
    """

    writable: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    #: Only their contents are kept back, so that the folders above them can still be listed.
    unread: tuple[str, ...] = ()

    def granting(self, writable: Iterable[str] = (), readable: Iterable[str] = ()) -> Sandbox:
        return self._replace(
            writable=(*self.writable, *map(os.path.realpath, writable)),
            readable=(*self.readable, *map(os.path.realpath, readable)),
        )


def is_inside(path: str, folders: Iterable[str]) -> bool:
    return any(map(Path(path).is_relative_to, folders))


def why_none(*, demanded: bool) -> str | None:
    """Why processes cannot be confined here, if they cannot."""
    if sys.platform == "darwin" and os.path.exists(SEATBELT):
        return None if demanded else "on macOS that needs --sandbox"
    if sys.platform != "linux":
        return "this system has no sandbox"
    try:
        version = landlockpy.abi_version()
    except OSError:  # A container may forbid the question itself.
        version = 0
    if version < _LEAST_LANDLOCK:
        return "this system has no sandbox, which needs Linux 5.19 or later with Landlock on"
    return None
