"""A sandbox as a Landlock ruleset, which the guard applies just before it starts the command."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from landlockpy import AccessFS, AccessNet, Ruleset

from acp_magic.core import places
from acp_magic.processes.sandbox import Sandbox

_WRITE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_ON_FILES = _WRITE | AccessFS.READ_FILE
_READ = AccessFS.READ_FILE | AccessFS.READ_DIR
_ALL = (
    _ON_FILES
    | AccessFS.READ_DIR
    | AccessFS.REFER
    | AccessFS.REMOVE_DIR
    | AccessFS.REMOVE_FILE
    | AccessFS.MAKE_DIR
    | AccessFS.MAKE_REG
    | AccessFS.MAKE_SOCK
    | AccessFS.MAKE_FIFO
    | AccessFS.MAKE_SYM
)
_NEVER = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK
_DEVICE_FOLDERS = ("pts", "dri", "accel", "nvidia-caps", "infiniband")


def _around(path: str, hidden: Sequence[str]) -> Iterator[str]:
    """Landlock only grants, so a folder with something hidden in it is granted piece by piece."""
    inside = [one for one in hidden if one.startswith(os.path.join(path, "")) and one != path]
    if not inside:
        yield path
        return
    with suppress(OSError):
        for entry in list(os.scandir(path)):
            ours = entry.name.startswith((places.COPIES, places.SCRATCH, places.GIT))
            # A rule on a link would hold for what it leads to.
            if not (ours or entry.is_symlink() or entry.path in inside):
                yield from _around(entry.path, inside)


def _devices() -> Iterator[str]:
    """Terminals, GPUs and the like, and no disk. Threads are named through /proc."""
    yield "/proc"
    for entry in os.scandir("/dev"):
        with suppress(FileNotFoundError):
            if entry.name in _DEVICE_FOLDERS or stat.S_ISCHR(os.lstat(entry).st_mode):
                yield entry.path


def ruleset(sandbox: Sandbox) -> Ruleset:
    rules = Ruleset(handled_fs=_ALL | _NEVER, handled_net=AccessNet.NONE)

    def grant(top: str, access: AccessFS, hidden: Sequence[str] = sandbox.hidden) -> None:
        for path in _around(top, hidden):
            with suppress(OSError):  # It has gone, or is out of our own reach.
                rules.allow_path(path, access if os.path.isdir(path) else access & _ON_FILES)

    grant("/", AccessFS.READ_DIR)
    grant("/", AccessFS.READ_FILE, (*sandbox.hidden, *sandbox.unread))
    for path in _devices():
        grant(path, _WRITE)
    for path in sandbox.readable:
        grant(path, _READ)
    for path in (*sandbox.writable, os.path.realpath("/dev/shm")):
        grant(path, _ALL)
    return rules
