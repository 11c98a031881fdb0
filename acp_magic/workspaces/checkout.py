"""What git would say of a folder, read without starting it, as a replay starts no process."""

import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dulwich.config import StackedConfig
from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilter, IgnoreFilterManager, default_user_ignore_filter_path
from dulwich.index import read_index
from dulwich.object_store import iter_tree_contents
from dulwich.objects import Blob
from dulwich.objectspec import AmbiguousShortId, parse_commit, parse_object
from dulwich.repo import Repo

from acp_magic.core.errors import BadInput


class Checkout:
    """`top` need not be a repository: its .gitignore files count in any case."""

    def __init__(self, top: Path) -> None:
        self._top = top

    @cached_property
    def _rules(self) -> IgnoreFilterManager:
        try:
            with Repo(self._top) as repository:
                return IgnoreFilterManager.from_repo(repository)
        except NotGitRepository:
            users = []
            with suppress(OSError):
                path = default_user_ignore_filter_path(StackedConfig.default())
                users.append(IgnoreFilter.from_path(os.path.expanduser(path)))
            return IgnoreFilterManager(str(self._top), users, ignorecase=False)

    def ignores(self, path: str, *, folder: bool) -> bool:
        """By the rules alone, whether or not it is tracked."""
        return bool(self._rules.is_ignored(path + "/" * folder))

    def tracked(self) -> list[str]:
        """It may name too many: a split index keeps removed files in its shared parts."""
        paths: list[str] = []
        with Repo(self._top) as repository:
            folder = Path(repository.controldir())
            for part in (*folder.glob("index"), *folder.glob("sharedindex.*")):
                entries = read_index(io.BytesIO(part.read_bytes()), repository.object_format)
                paths += (os.fsdecode(entry.name) for entry in entries)
        return paths

    def commit_named(self, ref: str) -> str:
        start, *steps = re.split(r"(?=[~^])", ref)
        with Repo(self._top) as repository:
            try:
                commit = parse_commit(repository, start).id.decode()
                for step in steps:  # One at a time, as dulwich takes none after a short id.
                    commit = parse_object(repository, commit + step).id.decode()
            except (KeyError, ValueError, AmbiguousShortId):
                raise no_commit(self._top, ref) from None
        return commit

    def files_of(self, commit: str, opened: tuple[str, ...]) -> Iterator[tuple[str, bytes, bytes]]:
        """For each: its path, its mode and id, and, if it has one of these suffixes, its bytes."""
        with Repo(self._top) as repository:
            tree = parse_commit(repository, commit).tree
            for name, mode, blob_id in iter_tree_contents(repository.object_store, tree):
                path = os.fsdecode(name)
                # A partial clone lacks some.
                wanted = stat.S_ISREG(mode) and path.endswith(opened) and blob_id in repository
                blob = repository[blob_id] if wanted else Blob()
                yield path, b"%o%s" % (mode, blob_id), blob.as_raw_string()


def no_commit(top: Path, ref: str) -> BadInput:
    return BadInput(
        f"The repository {top.name} has no commit {ref!r}. Check the ref, or fetch it first."
    )
