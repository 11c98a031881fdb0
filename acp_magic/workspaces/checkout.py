"""All that we read of a repository. It starts no process, as a replay must not."""

import io
import os
import re
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dulwich.config import ConfigFile, StackedConfig
from dulwich.diff_tree import tree_changes
from dulwich.errors import NotTreeError
from dulwich.ignore import IgnoreFilter, Pattern, default_user_ignore_filter_path
from dulwich.index import read_index
from dulwich.object_format import SHA1, get_object_format
from dulwich.object_store import iter_tree_contents, tree_lookup_path
from dulwich.objects import S_ISGITLINK, Blob, SubmoduleEncountered
from dulwich.objectspec import AmbiguousShortId, parse_commit, parse_object
from dulwich.repo import Repo, UnsupportedExtension

from acp_magic.core.errors import BadInput
from acp_magic.core.files import parents
from acp_magic.workspaces.contents import Content, Contents


def git_folder(tree: Path) -> Path | None:
    """Where the repository whose top is `tree` keeps its state, if there is one."""
    folder = tree / ".git"
    if folder.is_file():
        folder = tree / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    return folder.resolve() if os.path.isfile(folder / "HEAD") else None


def common_folder(folder: Path) -> Path:
    """The part of a git folder that all the repository's worktrees share."""
    if (folder / "commondir").is_file():
        return (folder / os.fsdecode((folder / "commondir").read_bytes()).strip()).resolve()
    return folder


class Checkout:
    """`top` need not be a repository: its .gitignore files count in any case.

    Only a ref needs dulwich's `Repo`, which refuses repositories that use some of git's extensions.
    """

    def __init__(self, top: Path, repository_of: Path | None = None) -> None:
        """With `repository_of`, the settings are those of another tree's repository."""
        self._top, self._folder = top, git_folder(repository_of or top)
        self._rules: dict[str, list[tuple[int, Pattern]]] = {}

    @cached_property
    def _settings(self) -> StackedConfig:
        own = []
        if self._folder:
            with suppress(FileNotFoundError):
                own.append(ConfigFile.from_path(common_folder(self._folder) / "config"))
        return StackedConfig([*own, *StackedConfig.default_backends()])

    def _rules_in(self, folder: str) -> list[tuple[int, Pattern]]:
        """Strongest first, each with the length of the path to the folder that it comes from."""
        if folder not in self._rules:
            files, outer = [self._top / folder / ".gitignore"], []
            if folder:
                outer = self._rules_in(folder.rpartition("/")[0])
            else:
                files += [common_folder(self._folder) / "info/exclude"] if self._folder else []
                files.append(Path(default_user_ignore_filter_path(self._settings)).expanduser())
            lists = (
                IgnoreFilter.from_path(file).patterns for file in files if os.path.isfile(file)
            )
            start = len(folder) + bool(folder)
            self._rules[folder] = [(start, rule) for own in lists for rule in own[::-1]] + outer
        return self._rules[folder]

    def ignores(self, path: str, *, folder: bool) -> bool:
        """By the rules alone, whether or not it is tracked. `data/*` counts for the folder too.

        dulwich matches the patterns. Its own walk would apply a folder's rules to that folder.
        """

        def excluded(path: str, test: Callable[[Pattern, bytes], bool]) -> bool:
            rules = self._rules_in(path.rpartition("/")[0])
            found = (rule for start, rule in rules if test(rule, os.fsencode(path[start:])))
            return next((rule.is_exclude for rule in found), False)

        return (
            any(excluded(up, lambda rule, name: rule.matches(name, True)) for up in parents(path))
            or excluded(path, lambda rule, name: rule.matches(name, folder))
            or (folder and excluded(path, Pattern.reaches_inside))
        )

    def tracked(self) -> list[str]:
        """It may name too many: a split index keeps removed files in its shared parts."""
        assert self._folder
        hashes = SHA1
        with suppress(KeyError):
            hashes = get_object_format(self._settings.get("extensions", "objectformat").decode())
        paths: list[str] = []
        for part in (*self._folder.glob("index"), *self._folder.glob("sharedindex.*")):
            try:
                entries = read_index(io.BytesIO(part.read_bytes()), hashes)
                paths += (os.fsdecode(entry.name) for entry in entries)
            except AssertionError, ValueError, struct.error:
                raise BadInput(f"git's index {part} is damaged. `git status` says more.") from None
        return paths

    def _repository(self) -> Repo:
        if not self._folder:
            raise BadInput(f"{self._top} is not in a git repository.")
        try:
            return Repo(self._top)
        except UnsupportedExtension as extension:
            raise BadInput(
                f"A ref cannot be read in {self._top}, which uses git's extension {extension}. "
                "Run the batch in a fresh clone."
            ) from None

    def commit_named(self, ref: str) -> str:
        start, *steps = re.split(r"(?=[~^])", ref)
        with self._repository() as repository:
            try:
                commit = parse_commit(repository, start).id.decode()
                for step in steps:  # One at a time, as dulwich takes none after a short id.
                    commit = parse_object(repository, commit + step).id.decode()
            except KeyError, ValueError, AmbiguousShortId:
                raise BadInput(
                    f"The repository {self._top.name} has no commit {ref!r}. "
                    "Check the ref, or fetch it first."
                ) from None
        return commit

    def file_in(self, commit: str, path: str) -> tuple[int, bytes] | None:
        """Its mode and bytes, if the repository has them."""
        with suppress(KeyError, NotTreeError, SubmoduleEncountered), self._repository() as store:
            tree = parse_commit(store, commit).tree
            mode, blob_id = tree_lookup_path(store.__getitem__, tree, os.fsencode(path))
            if isinstance(blob := store[blob_id], Blob):
                return mode, blob.as_raw_string()
        return None

    def changes(self, old: str, new: str) -> tuple[Contents, Contents]:
        """The files that differ between two commits, as each has them. Submodules are left out."""
        sides: tuple[dict[str, Content | None], ...] = {}, {}
        with self._repository() as repository:
            trees = [parse_commit(repository, commit).tree for commit in (old, new)]
            for change in tree_changes(repository.object_store, trees[0], trees[1]):
                for side, other, entry in zip(sides, sides[::-1], change[1:], strict=True):
                    if entry and not S_ISGITLINK(entry.mode):
                        if entry.sha not in repository:
                            raise BadInput(f"This clone lacks files of {new[:7]}. Use a full one.")
                        path = os.fsdecode(entry.path)
                        side[path] = Content(entry.mode, repository[entry.sha].as_raw_string())
                        other.setdefault(path, None)
        return sides[0], sides[1]

    def holds(self, commit: str, path: str) -> bool:
        with suppress(KeyError, NotTreeError, SubmoduleEncountered), self._repository() as store:
            tree_lookup_path(store.__getitem__, parse_commit(store, commit).tree, os.fsencode(path))
            return True
        return False

    def identity(self) -> dict[bytes, bytes]:
        """Who commits here."""
        return {
            name: value
            for part in self._settings.backends[::-1]
            for name, value in part.items((b"user",))
        }

    def remotes(self) -> list[str]:
        """Their addresses."""
        return [
            os.fsdecode(value)
            for part in self._settings.backends
            for section in part.sections()
            for name, value in (part.items(section) if section[0] == b"remote" else ())
            if name == b"url"
        ]

    def submodules_of(self, commit: str) -> list[tuple[str, str]]:
        """The path of each, and the commit that it is pinned to."""
        with self._repository() as repository:
            tree = parse_commit(repository, commit).tree
            entries = iter_tree_contents(repository.object_store, tree)
            return [(os.fsdecode(e.path), e.sha.decode()) for e in entries if S_ISGITLINK(e.mode)]

    def files_of(self, commit: str, opened: tuple[str, ...]) -> Iterator[tuple[str, bytes, bytes]]:
        """For each: its path, its mode and id, and, if it has one of these suffixes, its bytes."""
        with self._repository() as repository:
            tree = parse_commit(repository, commit).tree
            for name, mode, blob_id in iter_tree_contents(repository.object_store, tree):
                path = os.fsdecode(name)
                # A partial clone lacks some.
                wanted = stat.S_ISREG(mode) and path.endswith(opened) and blob_id in repository
                blob = repository[blob_id] if wanted else Blob()
                yield path, b"%o%s" % (mode, blob_id), blob.as_raw_string()
