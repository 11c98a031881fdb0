"""Which of the user's files an isolated run starts from. Choosing them starts no process."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.core.files import overlap, parents
from acp_magic.workspaces.checkout import Checkout, git_folder

PathName = str | os.PathLike[str]


def enclosing(cwd: Path) -> Path:
    """The top of the repository that `cwd` is part of, or else `cwd`."""
    top = next((top for top in (cwd, *cwd.parents) if git_folder(top)), cwd)
    checkout, here = Checkout(top), cwd.relative_to(top).as_posix()
    if top == cwd or not checkout.ignores(here, folder=True):
        return top
    # A folder that its repository ignores is no part of it: no edit would be in a patch.
    return top if any(path.startswith(f"{here}/") for path in checkout.tracked()) else cwd


def matcher(globs: Iterable[str], cwd: Path, origin: Path) -> Callable[[str], object]:
    """A glob is matched against the path from the top and from `cwd`, and against the name."""
    patterns = []
    for given in map(os.path.normpath, map(os.path.expanduser, globs)):
        glob = Path(given).as_posix()
        patterns.append(fnmatch.translate(glob))
        patterns.append(fnmatch.translate(Path(os.path.relpath(cwd / glob, origin)).as_posix()))
        if "/" not in glob:
            patterns.append("(?s:.*/)" + fnmatch.translate(glob))
    return re.compile("|".join(patterns) or "(?!)").match


def _outermost(paths: Iterable[str]) -> frozenset[str]:
    named = set(paths)
    return frozenset(path for path in named if named.isdisjoint(parents(path)))


class Selection:
    """`exclude` holds globs, and `share` and `hide` paths, all as seen from `cwd`.

    All other paths are relative to `origin`, the folder that is copied.
    """

    def __init__(
        self,
        cwd: PathName,
        exclude: Sequence[str] = (),
        share: Sequence[PathName] = (),
        ref: str | None = None,
        hide: Sequence[PathName] = (),
    ) -> None:
        self.given = tuple(exclude), tuple(share), tuple(hide)
        self.cwd = Path(cwd).expanduser().resolve()
        if not self.cwd.is_dir():
            raise BadInput(f"There is no folder {self.cwd} to copy. Check --cwd.")
        self.origin = enclosing(self.cwd)
        if ref is not None and not git_folder(self.origin):
            raise BadInput(f"{self.cwd} is not in a git repository, so it has no commit {ref!r}.")
        self.commit = None if ref is None else Checkout(self.origin).commit_named(ref)
        self.shared = _outermost(map(self._shared, share))
        self.excludes = matcher(exclude, self.cwd, self.origin)
        self.hidden = _outermost(map(self._hidden, hide))
        #: The answer may be in the user's folder, so no process of the run may read that.
        self.keeps_secrets = bool(ref or hide)
        #: git would give back what the agent's copy is meant to lack.
        self.drops_history = bool(ref or hide or exclude)

    def _hidden(self, given: PathName) -> str:
        path = Path(os.path.normpath(self.cwd / os.path.expanduser(given)))
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(self.origin) or self.cwd.is_relative_to(path):
            raise BadInput(f"--hide {given} must name a file or folder inside {self.origin}.")
        name = path.relative_to(self.origin).as_posix()
        in_commit = self.commit and Checkout(self.origin).holds(self.commit, name)
        if ".git" in name.split("/") or not (in_commit or os.path.lexists(path)):
            raise BadInput(f"--hide {given}: there is no {path} among the files.")
        if any(overlap(name, shared) for shared in self.shared):
            raise BadInput(f"--hide {given} overlaps what --share gives to the agent.")
        if any(map(self.excludes, (name, *parents(name)))):
            raise BadInput(f"--hide {given} is for the check, but --exclude leaves it out.")
        return name

    def _shared(self, given: PathName) -> str:
        path = Path(os.path.normpath(self.cwd / os.path.expanduser(given)))
        if not path.exists():
            raise BadInput(f"--share {given}: there is no {path}.")
        if (real := path.parent.resolve() / path.name).is_relative_to(self.origin):
            path = real
        if not path.is_relative_to(self.origin):
            raise BadInput(
                f"--share {given} is outside {self.origin}, the folder that is copied. "
                "Give the agent other folders with --add-dir."
            )
        relative = path.relative_to(self.origin)
        if self.cwd.is_relative_to(path) or ".git" in relative.parts:
            raise BadInput(
                f"--share {given} would leave nothing private. Name a data folder or file, "
                "or drop --isolate."
            )
        return relative.as_posix()
