"""Running git to write: a checkout, a patch, or a patched file. checkout.py does all the reading.

Bytes go in and out unchanged, and git sees only the repository that we name.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from acp_magic.core import places
from acp_magic.core.errors import AcpError
from acp_magic.core.text import last_lines
from acp_magic.processes.process import run_briefly

# All that we have it write is temporary, so it is written in the quickest way.
_QUICK = ("core.fsync=none", "pack.compression=0", "fastimport.unpackLimit=0")
_SAFE = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_SETTINGS = [word for setting in (*_QUICK, *_SAFE) for word in ("-c", setting)]
_NO_USER_SETTINGS = {"GIT_CONFIG_NOSYSTEM": "1", "HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}
_NO_CONVERSION = "* -text -eol -filter -ident -working-tree-encoding !diff\n"


class GitFailed(AcpError):
    #: What git said, indented.
    said = ""


def git(
    git_dir: Path,
    tree: Path,
    *arguments: str,
    given: Iterable[bytes] = (),
    user_settings: bool = True,
) -> bytes:
    program = shutil.which("git")
    if program is None:
        raise AcpError("Private copies and their patches need git. Install it, and put it on PATH.")
    env = {
        **{name: value for name, value in os.environ.items() if not name.startswith("GIT_")},
        **({} if user_settings else _NO_USER_SETTINGS),
        "GIT_DIR": str(git_dir),
        "GIT_WORK_TREE": str(tree),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_FLUSH": "0",
        "LC_ALL": "C",
    }
    with tempfile.TemporaryFile() as stdin:
        stdin.writelines(given)
        stdin.seek(0)
        done = run_briefly([program, *_SETTINGS, *arguments], str(tree), env, stdin)
    if done.returncode:
        said = last_lines(done.stderr.decode(errors="replace"))
        error = GitFailed(f"git {arguments[0]} failed in {tree}:\n{said}")
        error.said = said
        raise error
    return done.stdout


def begin_repository(folder: Path) -> None:
    """Make an empty folder a git folder with no history, in which files are plain bytes."""
    for part in ("objects", "refs", "info"):
        (folder / part).mkdir()
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    (folder / "info/attributes").write_text(_NO_CONVERSION)


@contextmanager
def blank_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=places.GIT) as name:
        begin_repository(folder := Path(name))
        yield folder


def quoted(path: str) -> bytes:
    """As git reads a name in a line."""
    unsafe = rb'[^ -~]|["\\]'
    return b'"%s"' % re.sub(unsafe, lambda found: b"\\%03o" % found[0][0], os.fsencode(path))


def unquoted(name: str) -> str:
    if not name.startswith('"'):
        return name
    return os.fsdecode(os.fsencode(name[1:-1]).decode("unicode_escape").encode("latin-1"))
