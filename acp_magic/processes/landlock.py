"""A sandbox as a Landlock ruleset, which the guard applies just before it starts the command."""

import os
import re
import stat
from collections import defaultdict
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
_CONSOLE = re.compile(r"tty\d|vcs|console")
_DEVICE_FOLDERS = ("pts", "dri", "accel", "nvidia-caps", "infiniband")


def _around(path: str, hidden: Sequence[str], is_folder: bool = True) -> Iterator[tuple[str, bool]]:
    """Landlock only grants, so a folder with something hidden in it is granted piece by piece."""
    start = path.rstrip("/") + "/"
    if not (inside := [one for one in hidden if one.startswith(start) and one != path]):
        yield path, is_folder
        return
    with suppress(OSError):
        for entry in list(os.scandir(path)):
            ours = entry.name.startswith((places.COPIES, places.SCRATCH, places.GIT))
            # A rule on a link would hold for what it leads to.
            if not (ours or entry.is_symlink() or entry.path in inside):
                yield from _around(entry.path, inside, entry.is_dir())


def _devices() -> Iterator[str]:
    """Terminals, GPUs and the like, but no disk or console. Threads are named through /proc."""
    yield "/proc"
    for entry in os.scandir("/dev"):
        with suppress(FileNotFoundError):
            if entry.name in _DEVICE_FOLDERS or (
                not _CONSOLE.match(entry.name) and stat.S_ISCHR(os.lstat(entry).st_mode)
            ):
                yield entry.path


def ruleset(sandbox: Sandbox) -> Ruleset:
    granted = defaultdict[str, int](int)

    def grant(top: str, access: int, hidden: Sequence[str] = sandbox.hidden) -> None:
        on_files = access & _ON_FILES.value
        for path, is_folder in _around(top, hidden, os.path.isdir(top)):
            granted[path] |= access if is_folder else on_files

    grant("/", AccessFS.READ_DIR.value)
    grant("/", AccessFS.READ_FILE.value, (*sandbox.hidden, *sandbox.unread))
    for path in _devices():
        grant(path, _WRITE.value)
    for path in sandbox.readable:
        grant(path, _READ.value)
    for path in (*sandbox.writable, os.path.realpath("/dev/shm")):
        grant(path, _ALL.value)
    rules = Ruleset(handled_fs=_ALL | _NEVER, handled_net=AccessNet.NONE)
    for path, access in granted.items():
        with suppress(OSError):  # It has gone, or is out of our own reach.
            rules.allow_path(path, AccessFS(access))
    return rules
