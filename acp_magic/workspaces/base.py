"""What a session's patches are merged against: the starting files, or what was last applied."""

import os
import threading
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.files import walk
from acp_magic.core.text import some_of
from acp_magic.recordings.redaction import MARK
from acp_magic.workspaces import contents
from acp_magic.workspaces.applying import refuse_links_above, replace
from acp_magic.workspaces.contents import Content, Contents
from acp_magic.workspaces.git import GitFailed, blank_repository, git
from acp_magic.workspaces.merging import is_taken_back, merge
from acp_magic.workspaces.patch import Patch

#: Gives the file at a path, if it has one.
type Reader = Callable[[str], Content | None]

_one_at_a_time = threading.Lock()


class Base:
    def __init__(self, start: Contents = frozendict()) -> None:
        #: How the files that the patches touch began.
        self.start = dict(start)
        self._applied: Contents = {}

    def find(self, patch: Patch, read: Reader) -> None:
        """A patch names the files that it was made from by their ids. Keep any that turn up."""
        for path, blob_id in patch.starting_ids.items():
            if _is_plain(path) and not _fits(self.start.get(path), blob_id):
                content = read(path)
                if content and _fits(content, blob_id):
                    self.start[path] = content

    def apply(self, patch: Patch, root: str | os.PathLike[str]) -> list[str]:
        """Change the files under `root`: all of them, or none. Returns those that changed."""
        top = Path(root).expanduser().resolve()
        if not top.is_dir():
            raise BadInput(f"There is no folder {top} to apply the changes to.")
        if patch and not patch.files:
            raise BadInput("This text is not a git patch. Nothing was changed.")
        if odd := [path for path in patch.files if not _is_plain(path)]:
            raise BadInput(f"The patch names {odd[0]}, which is outside the files of {top}.")
        with _one_at_a_time:
            try:
                return self._apply(patch, top)
            except OSError as error:
                raise AcpError(
                    f"The changes could not be written, and were undone: {error}"
                ) from None

    def _apply(self, patch: Patch, top: Path) -> list[str]:
        refuse_links_above(top, dict.fromkeys(patch.files))
        self.find(patch, partial(contents.read, top))
        _, patched = self.sides(patch)
        paths = {*patched, *self._applied}
        start = {path: self.start.get(path) for path in paths}
        users = {path: contents.read(top, path) for path in paths}
        base = {**start, **self._applied}
        taken_back = [p for p in sorted(paths) if is_taken_back(users[p], base[p], start[p])]
        # Taking an edit back is the user's own edit, unless they ask for that very patch again.
        if patched == self._applied:
            base |= {path: start[path] for path in taken_back}
        merged = merge(users, base, {**start, **patched}, patch.moves)
        changed = {path: merged[path] for path in sorted(paths) if merged[path] != users[path]}
        if changed:
            replace(top, changed)
        if patched != self._applied:
            _tell_of([path for path in taken_back if path in patched], merged, start)
        self._applied = patched
        return list(changed)

    def sides(self, patch: Patch) -> tuple[Contents, Contents]:
        """The files that it touches, as they began and as it leaves them."""
        for path, blob_id in (ids := patch.starting_ids).items():
            if not _fits(self.start.get(path), blob_id):
                raise AcpError(
                    f"The {path} that the agent started from is not at hand, so its edits cannot "
                    "be placed, and none was applied. Ask again with --fresh."
                )
        start = {path: self.start[path] for path in ids}
        if MARK in patch:
            patch = patch.with_lines_of({p: one.data for p, one in start.items() if one}, MARK)
        return start, _patched(start, patch)


def _tell_of(taken_back: list[str], merged: Contents, start: Contents) -> None:
    if taken_back:
        returns = all(merged[path] == start[path] for path in taken_back)
        way = " To have it too, apply again." * returns
        warnings.warn(
            f"What you took back from {some_of(taken_back)} stays out.{way}", stacklevel=5
        )


def _is_plain(path: str) -> bool:
    return not {"", ".", "..", ".git"} & set(path.lower().split("/"))


def _fits(content: Content | None, blob_id: str) -> bool:
    return content is not None and content.blob_id.startswith(blob_id)


def _patched(start: Contents, patch: Patch) -> Contents:
    """The files as the agent left them."""
    if not patch:
        return {}
    with blank_repository() as folder:
        contents.write(tree := folder / "tree", start)
        given = [patch.encode(errors="surrogateescape")]
        try:
            git(folder, tree, "apply", "--whitespace=nowarn", given=given, user_settings=False)
        except GitFailed as error:
            raise AcpError(f"The patch is damaged, so it was not applied:\n{error.said}") from None
        written = {path for path, entry in walk(tree) if not entry.is_dir(follow_symlinks=False)}
        if unnamed := written.difference(patch.files):
            raise BadInput(
                f"The patch writes {min(unnamed)} without naming it. Nothing was changed."
            )
        return {path: contents.read(tree, path) for path in patch.files}
