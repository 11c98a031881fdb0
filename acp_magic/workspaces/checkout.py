"""All that we read of a repository. It starts no process, as a replay must not."""

import io
import os
import re
import stat
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dulwich.config import ConfigFile, StackedConfig
from dulwich.ignore import IgnoreFilter, IgnoreFilterManager, default_user_ignore_filter_path
from dulwich.index import read_index
from dulwich.object_format import SHA1, get_object_format
from dulwich.object_store import iter_tree_contents
from dulwich.objects import S_ISGITLINK, Blob
from dulwich.objectspec import AmbiguousShortId, parse_commit, parse_object
from dulwich.repo import Repo, UnsupportedExtension

from acp_magic.core.errors import BadInput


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

    @cached_property
    def _settings(self) -> StackedConfig:
        own = []
        if self._folder:
            with suppress(FileNotFoundError):
                own.append(ConfigFile.from_path(common_folder(self._folder) / "config"))
        return StackedConfig([*own, *StackedConfig.default_backends()])

    @cached_property
    def _rules(self) -> IgnoreFilterManager:
        paths = [common_folder(self._folder) / "info/exclude"] if self._folder else []
        paths.append(Path(default_user_ignore_filter_path(self._settings)).expanduser())
        lists = [IgnoreFilter.from_path(path) for path in paths if os.path.isfile(path)]
        return IgnoreFilterManager(str(self._top), lists, ignorecase=False)

    def ignores(self, path: str, *, folder: bool) -> bool:
        """By the rules alone, whether or not it is tracked."""
        with suppress(IsADirectoryError):  # A folder called .gitignore, which git passes over.
            return bool(self._rules.is_ignored(path + "/" * folder))
        return False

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
