"""The starting files, which nothing edits. Copies are made from them, and diffed against them."""

import os
from collections.abc import Iterable
from pathlib import Path

from acp_magic.core.files import overlap, parents, walk
from acp_magic.processes.sandbox import Sandbox
from acp_magic.workspaces import repository, sharing
from acp_magic.workspaces.checkout import Checkout
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.survey import Survey, is_cache

#: Changes whenever a file is written, replaced or given another mode.
Stamp = tuple[int, int, int, int, int]


def stamp_of(s: os.stat_result) -> Stamp:
    return s.st_ino, s.st_mode, s.st_size, s.st_mtime_ns, s.st_ctime_ns


class Snapshot:
    """`folder` holds the tree and, beside it, the files that only a check gets."""

    def __init__(self, folder: Path, selection: Selection, survey: Survey) -> None:
        origin, shared = selection.origin, selection.shared
        self.folder, self.origin, self.subfolder = folder, origin, selection.cwd.relative_to(origin)
        self.tree, self.set_aside = folder / "tree" / (origin.name or "root"), folder / "aside"
        self._folders, self._tracked = frozenset(survey.folders), survey.tracked
        self._shared, self._absent = shared, {*survey.excluded, *shared}
        ours = survey.write(self.tree)
        #: Hidden files, and recordings and exports, which hold earlier answers.
        self.withheld = [*selection.hidden, *ours]
        self.repositories = list(survey.repositories)
        self.drops_history = selection.drops_history or not self._tracked.isdisjoint(ours)
        for path, kept_in in survey.repositories.items():
            if kept_in.is_relative_to(folder.parent):
                kept_in.rename(self.tree / path)  # It is a stand-in already.
            else:
                repository.stand_in(kept_in, self.tree / path)
        self.history = [repository.borrowed_objects(self.tree / path) for path in self.repositories]
        self.set_aside.mkdir()
        for path in self.withheld:
            if os.path.lexists(self.tree / path):
                (self.set_aside / path).parent.mkdir(parents=True, exist_ok=True)
                (self.tree / path).rename(self.set_aside / path)
        (self.tree / self.subfolder).mkdir(parents=True, exist_ok=True)
        sharing.link(origin, self.tree, shared)
        self.sandbox = Sandbox(
            hidden=tuple(repository.places_of(origin)) if selection.keeps_secrets else (),
            unread=tuple(str(origin / path) for path in ours),
        ).granting(str(origin / path) for path in shared)

    def withholds(self, path: str) -> bool:
        return any(overlap(path, one) for one in self.withheld)

    def begin_history(self, git_folder: Path, tree: Path, paths: Iterable[str]) -> None:
        files = sorted(self.not_ignored(tree, paths))
        repository.begin_anew(git_folder, tree, files, like=self.tree)

    def stamps(self, tree: Path) -> dict[str, Stamp]:
        """The files and links of a copy, without repositories, new caches and what is shared."""

        def skip(folder: str, entries: list[os.DirEntry[str]]) -> bool:
            name = os.path.basename(folder)
            is_new_cache = folder not in self._folders and is_cache(name, entries)
            return is_new_cache or name == ".git" or folder in self._shared

        found: dict[str, Stamp] = {}
        for path, entry in walk(tree, skip):
            if (entry.is_symlink() or entry.is_file()) and entry.name != ".git":
                found[path] = stamp_of(entry.stat(follow_symlinks=False))
        for path in self._shared:
            found.pop(path, None)
        return found

    def not_ignored(self, tree: Path, paths: Iterable[str]) -> set[str]:
        """Those that git tracked at the start, or that the ignore files in `tree` do not match."""
        asked = set(paths)
        untracked = asked - self._tracked
        # Left out of the copy, so it is there only because git restored it.
        restored = {
            path
            for path in (asked - untracked if self._absent else ())
            if not self._absent.isdisjoint((path, *parents(path)))
        }
        rules = Checkout(tree, repository_of=self.tree)
        return asked - restored - {path for path in untracked if rules.ignores(path, folder=False)}
