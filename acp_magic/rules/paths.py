"""Matching paths against `read(...)` and `write(...)` rules."""

import fnmatch
import glob
import operator
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from unicodedata import normalize

#: A folder with more entries is taken to hold a denied file.
MAX_ENTRIES = 200_000

#: A test for one name; None stands for `**`.
_Segment = Callable[[str], object] | None


def _names(path: str) -> list[str]:
    return [name for name in normalize("NFC", path).split("/") if name]


def _segments(pattern: str, flags: int = 0) -> list[_Segment]:
    return [
        None if name == "**" else re.compile(fnmatch.translate(name), flags).match
        for name in _names(pattern)
    ]


def _matched_depths(segments: Sequence[_Segment], names: Sequence[str]) -> set[int]:
    """Each n for which the first n names match all the segments."""
    depths = {0}
    for fits in segments:
        if fits is None:
            depths = set(range(min(depths), len(names) + 1))
        else:
            depths = {n + 1 for n in depths if n < len(names) and fits(names[n])}
        if not depths:
            break
    return depths


def _absolute(pattern: str, cwd: str, *, follow_links: bool) -> str:
    names = os.path.expanduser(pattern).split("/")
    fixed = next((n for n, name in enumerate(names) if glob.has_magic(name)), len(names))
    start = os.path.join(cwd, "/".join([*names[:fixed], ""]))
    start = os.path.realpath(start) if follow_links else start
    return os.path.normpath(os.path.join(glob.escape(start), *names[fixed:]))


def as_path(text: str) -> str:
    """Without what no path can hold, and the system's calls would raise on."""
    return text.partition("\0")[0].encode("utf-8", "replace").decode()


def _spellings(path: str, cwd: str) -> set[str]:
    # A program may or may not expand `~`, and may fold `..` before or after it follows links.
    path = as_path(path)
    joined = {os.path.join(cwd, path), os.path.join(cwd, os.path.expanduser(path))}
    return joined | set(map(os.path.normpath, joined))


def resolved(path: str, cwd: str) -> set[str]:
    """Each file that a program could take `path` to mean."""
    return set(map(os.path.realpath, _spellings(path, cwd)))


def literal(file: str, cwd: str) -> str:
    """The pattern for one resolved file."""
    inside = file.removeprefix(os.path.join(os.path.realpath(cwd), ""))
    if file == os.path.realpath(cwd):
        return "."
    return re.sub(r"[*?[(){]|\s\Z|(?<=,)\s|\A[\s~$'\"]", r"[\g<0>]", inside)


def narrowly(pattern: str, file: str, cwd: str) -> bool:
    """Whether a resolved file matches, or is in the folder that a plain path names."""
    # A link inside the project may lead anywhere, so a relative pattern does not follow it.
    outside = os.path.isabs(os.path.expanduser(pattern))
    segments = _segments(_absolute(pattern, os.path.realpath(cwd), follow_links=outside))
    depths = _matched_depths(segments, names := _names(file))
    return len(names) in depths or bool(depths and not glob.has_magic(pattern))


def _anchored(pattern: str, cwd: str) -> list[str]:
    """A denied pattern as absolute globs: as typed, and with its links followed."""
    return sorted({_absolute(pattern, cwd, follow_links=follow) for follow in (False, True)})


def _floating(pattern: str) -> str | None:
    """A denied pattern as the trailing segments that it matches anywhere, if it is relative."""
    pattern = os.path.normpath(os.path.expanduser(pattern))
    return None if pattern.split("/")[0] in ("", ".", "..") else pattern


def _shared(names: Sequence[str], others: Sequence[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, names, others, strict=False)))


def _walk(folders: set[str], hidden: bool = True) -> Iterator[os.DirEntry[str]]:
    while folders:
        try:
            with os.scandir(folders.pop()) as listing:
                entries = [entry for entry in listing if hidden or entry.name[0] != "."]
        except OSError:
            continue
        yield from entries
        folders.update(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))


def tails(pattern: str, cwd: str) -> list[str]:
    """Globs for the trailing segments of each denied path, for an agent that follows no links."""
    denied, root = Denied(pattern, cwd), _names(glob.escape(cwd))
    links = (
        glob.escape(entry.path)
        for entry in islice(_walk({cwd}), MAX_ENTRIES)
        if entry.is_symlink()
        and (denied.covers(entry.path, cwd) or denied.is_within(entry.path, cwd))
    )
    found = map(_names, (*_anchored(pattern, cwd), *links))
    return sorted({"/".join(names[_shared(names, root) :]) or "*" for names in found})


class Denied:
    """The files that a denied pattern covers, in any letter case, as some disks ignore it."""

    def __init__(self, pattern: str, cwd: str) -> None:
        self._cwd = os.path.realpath(cwd)
        self._anchored = [_segments(path, re.IGNORECASE) for path in _anchored(pattern, cwd)]
        trailing = _floating(pattern)
        self._floating = _segments(f"**/{trailing}", re.IGNORECASE) if trailing else []
        self._endings = [
            next((fits for fits in reversed(segments) if fits), bool)
            for segments in filter(None, [*self._anchored, self._floating])
        ]
        self._budget = MAX_ENTRIES

    def _matches(self, file: str) -> bool:
        names = _names(file)
        if any(_matched_depths(segments, names) for segments in self._anchored):
            return True
        # `data` does not deny a whole project that happens to lie under a folder of that name.
        shared = _shared(names, _names(self._cwd))
        return any(depth > shared for depth in _matched_depths(self._floating, names))

    def covers(self, path: str, folder: str) -> bool:
        # Some agents tidy the path that their model gave.
        tidied = path.strip().removeprefix("@").replace("\\", "")
        spellings = {each for text in {path, tidied} for each in _spellings(text, folder)}
        files = {*map(os.path.normpath, spellings), *map(os.path.realpath, spellings)}
        return any(map(self._matches, files))

    def is_within(self, path: str, folder: str, *, hidden: bool = True) -> bool:
        """Whether `path` is a folder that holds a denied file, at any depth."""
        for entry in _walk(resolved(path, folder), hidden):
            self._budget -= 1
            if self._budget < 0:
                return True
            if entry.is_symlink():
                if self.covers(entry.path, folder):
                    return True
                continue
            name = normalize("NFC", entry.name)
            if any(fits(name) for fits in self._endings) and self._matches(entry.path):
                return True
        return False
