"""The state of a file or a folder as a short digest, to tell later whether it has changed."""

import os
import stat
import time
from collections import deque
from contextlib import suppress
from functools import lru_cache

from xxhash import xxh3_64

from acp_magic.recordings.lineage import ABSENT, UNKNOWN
from acp_magic.workspaces.own_files import START, starts_ours
from acp_magic.workspaces.survey import is_cache
lazy from acp_magic.recordings.secrets import is_env_file, settings_in

#: The state of a notebook, a recording or an export, which change as they are used.
VOLATILE = "volatile"
SMALL = 16_000_000
_MOST_SCANNED, _MOST_BYTES = 20_000, 250_000_000
#: A file that is younger may change again and keep its times.
_SETTLED_NS = 100_000_000


def _read(path: str) -> str:
    with open(path, "rb") as file:
        if starts_ours(data := file.read(START)):
            return VOLATILE
        data += file.read(SMALL)
        if is_env_file(os.path.basename(path)):  # A digest would let a password be guessed.
            data = ascii(settings_in(data)).encode()
        # A checkout on Windows has the same text.
        whole = xxh3_64(data.replace(b"\r\n", b"\n") if len(data) < SMALL else data)
        while block := file.read(1 << 20):
            whole.update(block)
        return whole.hexdigest()


@lru_cache(maxsize=200_000)
def _remembered(path: str, *_stamp: int) -> str:
    return _read(path)


def state_of(path: str) -> str:
    try:
        s = os.stat(path)
        if not stat.S_ISREG(s.st_mode):
            return ABSENT
        if path.endswith(".ipynb"):
            return VOLATILE
        if time.time_ns() - s.st_ctime_ns < _SETTLED_NS:
            return _read(path)
        return _remembered(path, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns)
    except FileNotFoundError, NotADirectoryError, ValueError:
        return ABSENT
    except OSError:
        return UNKNOWN


def changed_at(path: str) -> float:
    with suppress(OSError, ValueError):
        return os.stat(path).st_ctime
    return 0.0


class Scan:
    """The files nearest to the top of a folder, as many as can be read in a moment."""

    def __init__(self, top: str) -> None:
        self.states: dict[str, str] = {}
        self._listed: set[str] = set()
        folders, room, seen = deque([top]), _MOST_BYTES, 0
        while folders and seen < _MOST_SCANNED:
            with suppress(OSError):
                entries = list(os.scandir(folder := folders.popleft()))
                if folder != top and is_cache(os.path.basename(folder), entries):
                    continue
                for entry in entries:
                    seen += 1
                    if entry.is_dir(follow_symlinks=False):
                        folders += [entry.path] * (entry.name != ".git")
                        self.states[entry.path] = ABSENT
                    elif seen < _MOST_SCANNED and entry.is_file():
                        affordable = (size := entry.stat().st_size) < min(room, SMALL)
                        self.states[entry.path] = state_of(entry.path) if affordable else UNKNOWN
                        room -= size * affordable
                    else:
                        self.states[entry.path] = UNKNOWN
                self._listed.add(folder)

    def state_of(self, path: str) -> str:
        if path in self.states:
            return self.states[path]
        while (parent := os.path.dirname(path)) != path and path not in self.states:
            if parent in self._listed:
                return ABSENT
            path = parent
        return UNKNOWN
