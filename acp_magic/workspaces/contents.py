"""Files held in memory as git sees them: a mode and bytes."""

import os
import stat
from collections.abc import Mapping
from hashlib import sha1
from pathlib import Path
from typing import NamedTuple

from acp_magic.core.files import parents


class Content(NamedTuple):
    mode: int
    #: For a link, its target.
    data: bytes

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def blob_id(self) -> str:
        return sha1(b"blob %d\0%s" % (len(self.data), self.data)).hexdigest()


#: By path. None is a file that does not exist.
type Contents = Mapping[str, Content | None]


def is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def link_above(top: Path, path: str) -> str | None:
    return next((folder for folder in parents(path) if (top / folder).is_symlink()), None)


def content_of(file: Path) -> Content:
    mode = file.lstat().st_mode
    if stat.S_ISLNK(mode):
        return Content(0o120000, os.fsencode(os.readlink(file)))
    return Content(0o100755 if mode & stat.S_IXUSR else 0o100644, file.read_bytes())


def read(top: Path, path: str) -> Content | None:
    """What lies beyond a link is not in `top`."""
    return content_of(top / path) if is_file(top / path) and not link_above(top, path) else None


def write(top: Path, contents: Contents) -> None:
    """Into a new folder. The deepest go first, so that nothing is written through a link."""
    top.mkdir()
    for path in sorted(contents, reverse=True):
        if content := contents[path]:
            (file := top / path).parent.mkdir(parents=True, exist_ok=True)
            if content.is_link:
                file.symlink_to(os.fsdecode(content.data))
                continue
            mode = 0o777 if content.mode & stat.S_IXUSR else 0o666
            with open(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
                stream.write(content.data)
