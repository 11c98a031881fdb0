"""A temporary folder that goes when this process does, however it ends."""

import contextlib
import os
import sys
import tempfile
import threading
from pathlib import Path
lazy import fcntl

from acp_magic.core import places
from acp_magic.core.errors import AcpError
from acp_magic.core.platforms import require_posix
from acp_magic.core.text import last_lines
from acp_magic.processes.process import Process, run_briefly

_LOCK = "in-use"
_ENV = {"PATH": os.defpath}
_REMOVE = (
    'rm -rf "$1" || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \\; ; rm -rf "$1"; }'
)
# The janitor waits for its input to close, which happens when our process ends, and then removes
# the folder. Its second pass is for what a dying agent wrote during the first.
# The lock file goes last, so that a removal cut short is finished by the next sweep.
_JANITOR = f"""
trap '' TERM HUP INT PIPE
exec >/dev/null 2>&1
remove() {{ {_REMOVE}; }}
read -r _
[ -d "$1" ] || exit 0
for part in "$1"/*/; do remove "${{part%/}}" & done
wait; sleep 0.5; remove "$1"
"""
_CLONE = {"linux": ["-a", "--reflink=auto"], "darwin": ["-cRp"]}.get(sys.platform, ["-PRp"])


def remove(path: Path) -> None:
    run_briefly(["/bin/sh", "-c", _REMOVE, "sh", str(path)], "/", _ENV)


def duplicate(*folders: Path | str, to: Path) -> None:
    """By `cp`, so that copies made at once do not queue for the interpreter."""
    done = run_briefly(["/bin/cp", *_CLONE, *map(str, folders), str(to)], "/", _ENV)
    if done.returncode:
        raise no_room(last_lines(done.stderr.decode(errors="replace"), 2))


def no_room(cause: object) -> AcpError:
    return AcpError(
        f"A private copy could not be written in {tempfile.gettempdir()}:\n{cause}\n"
        "Free some space, set TMPDIR before starting the kernel, or copy less with --exclude."
    )


def _sweep() -> None:
    """Remove what a power cut, or a janitor that was killed too, has left."""
    for folder in Path(tempfile.gettempdir()).glob(f"{places.COPIES}*"):
        with contextlib.suppress(OSError), open(folder / _LOCK, "r+b") as lock:
            if folder.lstat().st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(folder)


class Storage:
    """Exists on disk, with one janitor process, for as long as any of its folders is in use."""

    def __init__(self) -> None:
        self._folders, self._lock = 0, threading.Lock()

    def new_folder(self, path: Path | None = None) -> Path:
        """`path` is one that was freed, to have it again."""
        with self._lock:
            if not self._folders:
                self._open()
            self._folders += 1
        path = path or self.path / os.urandom(6).hex()
        try:
            path.mkdir()
        except OSError as error:
            self.free(path)
            raise no_room(f"  {error}") from None
        return path

    def free(self, folder: Path) -> None:
        remove(folder)
        with self._lock:
            self._folders -= 1
            if not self._folders:
                self._close()

    def _open(self) -> None:
        require_posix()
        self.path = Path(tempfile.mkdtemp(prefix=places.COPIES)).resolve()
        self._janitor = Process(
            ["/bin/sh", "-c", _JANITOR, "sh", str(self.path)],
            "/",
            _ENV,
            on_output=lambda *_: None,
            on_exit=lambda _: None,
        )
        self._janitor.start()
        self._in_use, name = tempfile.mkstemp(dir=self.path)
        fcntl.flock(self._in_use, fcntl.LOCK_EX)
        os.rename(name, self.path / _LOCK)  # Only now can a sweep see it.
        threading.Thread(target=_sweep, name="acp-magic sweep", daemon=True).start()

    def _close(self) -> None:
        remove(self.path)
        os.close(self._in_use)
        self._janitor.close_input()
        self._janitor.wait()
