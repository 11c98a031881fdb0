"""Which of the user's files an isolated run starts from. Choosing them starts no process."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.core.files import parents
from acp_magic.workspaces.checkout import Checkout, git_folder

PathName = str | os.PathLike[str]


def _enclosing(cwd: Path) -> Path:
    """The top of the repository that `cwd` is part of, or else `cwd`."""
    top = next((top for top in (cwd, *cwd.parents) if git_folder(top)), cwd)
    checkout, here = Checkout(top), cwd.relative_to(top).as_posix()
    if top == cwd or not checkout.ignores(here, folder=True):
        return top
    # A folder that its repository ignores is no part of it: no edit would be in a patch.
    return top if any(path.startswith(f"{here}/") for path in checkout.tracked()) else cwd


class Selection:
    """`exclude` holds globs and `share` paths, both as seen from `cwd`.

    All other paths are relative to `origin`, the folder that is copied.
    """

    def __init__(
        self,
        cwd: PathName,
        exclude: Sequence[str] = (),
        share: Sequence[PathName] = (),
        ref: str | None = None,
    ) -> None:
        self.given = tuple(exclude), tuple(share)
        self.cwd = Path(cwd).expanduser().resolve()
        if not self.cwd.is_dir():
            raise BadInput(f"There is no folder {self.cwd} to copy. Check --cwd.")
        self.origin = _enclosing(self.cwd)
        if ref is not None and not git_folder(self.origin):
            raise BadInput(f"{self.cwd} is not in a git repository, so it has no commit {ref!r}.")
        self.commit = None if ref is None else Checkout(self.origin).commit_named(ref)
        named = {self._shared(path) for path in share}
        self.shared = frozenset(path for path in named if named.isdisjoint(parents(path)))
        self.excludes = re.compile("|".join(self._patterns(exclude)) or "(?!)").match

    def _patterns(self, globs: Iterable[str]) -> Iterator[str]:
        """A glob is matched against the path from the top and from `cwd`, and against the name."""
        for given in map(os.path.normpath, map(os.path.expanduser, globs)):
            glob = Path(given).as_posix()
            yield fnmatch.translate(glob)
            yield fnmatch.translate(Path(os.path.relpath(self.cwd / glob, self.origin)).as_posix())
            if "/" not in glob:
                yield "(?s:.*/)" + fnmatch.translate(glob)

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
