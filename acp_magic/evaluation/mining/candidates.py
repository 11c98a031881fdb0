"""The changes in a history that touch both source and tests, newest first."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.workspaces.checkout import common_folder, git_folder
from acp_magic.workspaces.git import GitFailed, git
from acp_magic.workspaces.patch import is_test_file

_FIRST_PAGE, _PAGE, _DEEPEST = 300, 5000, 100
_IS_A_PULL_REQUEST = re.compile(
    r"Merge(d in .*\()? ?pull request #\d|Merged PR \d|.*\(#\d+\) *(\n|$)"
    r"|(?s:.*)\nSee merge request "
).match
_NO_SOURCE = re.compile(
    r"(?i)(^|/)(\.[^/]+|(changes|changelog|news|history|authors|licen[cs]e|readme)(\.(txt|md|rst))?)(/|$)"
    r"|^(docs?|examples?)/|\.(md|rst|lock)$|-lock\.(json|yaml)$"
).search


class Commit(NamedTuple):
    id: str
    parents: list[str]
    #: When it was committed, in seconds since the epoch.
    time: int
    message: str


class Candidate(NamedTuple):
    commit: Commit
    #: If it merges a branch: that branch's own commits, oldest first.
    merged: list[Commit]
    #: It merges pull requests or the main line, whose changes are each looked at by themselves.
    is_bundle: bool = False


class _Line(NamedTuple):
    """A chain of first parents, as far as it is new. Its lists are oldest first."""

    #: Without merges, and with what those brought.
    commits: list[Commit]
    changes: list[Candidate]
    #: The commit that it parted from.
    fork: Commit | None


class History:
    def __init__(self, top: Path, folder: Path) -> None:
        """Only changes in `folder` count."""
        if not (kept_in := git_folder(top)):
            raise BadInput(f"{folder} is not in a git repository.")
        self._top, self._git_folder = top, kept_in
        self.is_shallow = (common_folder(kept_in) / "shallow").exists()
        self._within = "" if folder == top else f"{folder.relative_to(top).as_posix()}/"

    def _git(self, *arguments: str, given: bytes = b"") -> str:
        printed = git(self._git_folder, self._top, *arguments, given=[given])
        return printed.decode(errors="replace")

    def ignored(self) -> list[str]:
        """A folder that is ignored whole ends in a slash."""
        return self._git("ls-files", "-zoi", "--exclude-standard", "--directory").split("\0")[:-1]

    def holds(self, commit: str, word: str) -> bool:
        try:
            return not self._git("grep", "-qwF", "-e", word, commit, "--")
        except GitFailed:
            return False

    def _commits(self) -> dict[str, Commit]:
        """HEAD comes first."""
        try:
            plainly = ("--encoding=UTF-8", "--no-show-signature", "--format=%H %ct %P%n%B")
            printed = self._git("log", "-z", *plainly, "HEAD", "--")
        except GitFailed as error:
            raise BadInput(f"{self._top} has no history to read:\n{error.said}") from None
        commits = {}
        for entry in printed.split("\0")[:-1]:
            head, _, message = entry.partition("\n")
            name, time, *parents = head.split()
            commits[name] = Commit(name, parents, int(time), message)
        return commits

    def _changes(self) -> list[Candidate]:
        commits = self._commits()
        #: The order in which commits were come to.
        seen: dict[str, int] = {}

        def line_from(tip: str, depth: int) -> _Line:
            line, start = list[Commit](), len(seen)
            while tip in commits and tip not in seen:
                seen[tip] = len(seen)
                line.append(commits[tip])
                tip = next(iter(line[-1].parents), "")
            own = _Line([], [], commits.get(tip))
            for commit in reversed(line):
                branches = [
                    line_from(one, depth + 1) for one in commit.parents[1:] if depth < _DEEPEST
                ]
                merged = [one for branch in branches for one in branch.commits]
                inner = [change for branch in branches for change in branch.changes]
                # A branch that takes in what another line has gained since they parted.
                catches_up = any(
                    seen[fork.id] < start and own.fork and fork.time > own.fork.time
                    for *_, fork in branches
                    if fork
                )
                is_bundle = catches_up or any(
                    _IS_A_PULL_REQUEST(one.commit.message) for one in inner
                )
                own.changes.extend([*inner * is_bundle, Candidate(commit, merged, is_bundle)])
                own.commits.extend(merged if branches else [commit])
            return own

        return line_from(next(iter(commits)), 0).changes

    def candidates(self, since: float) -> Iterator[Candidate]:
        changes = [c for c in self._changes()[::-1] if c.commit.parents and c.commit.time >= since]
        changes.sort(key=lambda change: -change.commit.time)
        # A small page first, as a few tasks may be all that is wanted.
        yield from self._among(changes[:_FIRST_PAGE])
        pages = batched(changes[_FIRST_PAGE:], _PAGE, strict=False)
        # One to spare, so that git keeps every core busy while a page is parsed.
        workers = (os.process_cpu_count() or 1) + 1
        with ThreadPoolExecutor(workers) as threads:
            for found in threads.map(self._among, pages, buffersize=workers):
                yield from found

    def _among(self, changes: Sequence[Candidate]) -> list[Candidate]:
        pairs = "".join(f"{one.commit.id} {one.commit.parents[0]}\n" for one in changes)
        arguments = ("diff-tree", "--stdin", "-r", "-z", "--raw", "--no-renames")
        touched = self._touched(self._git(*arguments, given=pairs.encode()))
        return [one for one in changes if len(touched.get(one.commit.id, ())) == 2]

    def _touched(self, printed: str) -> dict[str, set[bool]]:
        """For each commit: True if it changes a test, and False if it changes source."""
        touched, words, kinds = dict[str, set[bool]](), iter(printed.split("\0")), set[bool]()
        for word in words:
            if not word.startswith(":"):
                kinds = touched.setdefault(word, set())
            elif (path := next(words)).startswith(self._within):
                kinds |= _kinds(path, self._within)
        return touched


@lru_cache(maxsize=100_000)
def _kinds(path: str, within: str) -> set[bool]:
    if is_test_file(path):
        return {True}
    return set() if _NO_SOURCE(path.removeprefix(within)) else {False}


def is_source(path: str) -> bool:
    return not (is_test_file(path) or _NO_SOURCE(path))
