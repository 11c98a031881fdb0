"""A copy as its setup left it, from which others can start."""

import mmap
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from acp_magic.core.files import walk
from acp_magic.workspaces import storage

_PARTS = ("copy", "venv", "startup", "tmp")


class Prepared:
    """An install writes its own place into links and scripts, so those are edited in a new copy.

    All homes have paths of one length, which makes that safe in a binary file too.
    """

    def __init__(self, home: Path, since_ns: int) -> None:
        """No file that is older than `since_ns` can name `home`."""
        self.folder, self._place = home / "prepared", os.fsencode(home)
        self._naming = [
            f"{part}/{path}" for part in _PARTS for path in self._naming_in(home / part, since_ns)
        ]
        self.folder.mkdir()
        storage.duplicate(*(home / part for part in _PARTS), to=self.folder)

    def _naming_in(self, top: Path, since_ns: int) -> Iterator[str]:
        for path, entry in walk(top):
            status = entry.stat(follow_symlinks=False)
            if entry.is_symlink():
                if self._place in os.fsencode(os.readlink(entry)):
                    yield path
            elif entry.is_file() and status.st_size and status.st_ctime_ns >= since_ns:
                with (
                    open(entry, "rb") as file,
                    mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
                ):
                    if data.find(self._place) >= 0:
                        yield path

    def restore(self, home: Path) -> None:
        storage.duplicate(*(self.folder / part for part in _PARTS), to=home)
        old, new = self._place, os.fsencode(home)
        for path in self._naming:
            file, status = home / path, (home / path).lstat()
            is_link = file.is_symlink()
            data = os.fsencode(os.readlink(file)) if is_link else file.read_bytes()
            file.unlink()
            if is_link:
                file.symlink_to(os.fsdecode(data.replace(old, new)))
            else:
                file.write_bytes(data.replace(old, new))
                file.chmod(stat.S_IMODE(status.st_mode))
                os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
