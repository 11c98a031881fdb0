"""The files that a turn read and edited, and whether they are still as they were."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
lazy import tempfile

from acp_magic.core.data import strings_in
from acp_magic.core.text import printable
from acp_magic.core.turn import WRITING_KINDS, ToolCall, Turn
from acp_magic.recordings.keys import digest
from acp_magic.recordings.lineage import ABSENT, UNKNOWN
from acp_magic.recordings.paths import shortened, with_placeholders
lazy from acp_magic.rules import programs
lazy from acp_magic.rules.shell import Unreadable
lazy from acp_magic.workspaces.checkout import Checkout
lazy from acp_magic.workspaces.fingerprint import is_data
lazy from acp_magic.workspaces.naming import (
    could_mean,
    is_installed,
    is_pattern,
    matches,
    named_in,
    source_in,
)
lazy from acp_magic.workspaces.own_files import is_our_table
lazy from acp_magic.workspaces.selection import enclosing
lazy from acp_magic.workspaces.states import VOLATILE, Scan, changed_at, state_of

type _Scan = Scan

#: More data files than this in one folder are kept as one entry, `folder/*`.
_MOST_IN_A_FOLDER = 100
#: In place of a state: it is a pattern, whose matches are beside it.
_PATTERN = "pattern"
_FOUND_IN = re.compile(r"(?m)^([^\s:][^:\n]{0,250})(?::|$)")
_MISSING = re.compile(
    r"""(?m)(?<=: )([^\s:'][^:'\n]{0,250}): No such file|No such file or directory: '([^'\n]+)'$"""
)


@dataclass
class Watch:
    """What is known of the files around a turn."""

    #: When they were as the turn found them, in seconds since the epoch.
    since: float
    #: The agent tells of its tool calls.
    reports: bool
    #: In the user's own folder, under a recording.
    scan: _Scan | None = None
    #: In a private copy: the data files that it began with, and those that were opened, if known.
    data: Sequence[str] = ()
    opened: Sequence[str] | None = None
    code: Sequence[str] = ()
    #: The copy is of a commit, so only these of the user's files and folders reach it.
    only: Sequence[str] | None = None


class Reads(NamedTuple):
    #: By path from the working folder: the state before the turn; and that, with the one after it.
    read: dict[str, str]
    edits: dict[str, tuple[str, str]]


def _state(path: str) -> str:
    folder, name = os.path.split(path)
    if name != "*":
        return state_of(path)
    with suppress(OSError):
        files = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if is_data(name)]
        return digest([(Path(f).name, state_of(f)) for f in files if not is_our_table(f)])
    return ABSENT


def name_of(path: str, folder: str) -> str:
    with suppress(ValueError):
        shared, far = os.path.commonpath([path, folder]), (Path.home(), Path(tempfile.gettempdir()))
        if shared == folder or Path(shared) not in (Path(shared).parent, *far):
            return Path(os.path.relpath(path, folder)).as_posix()
    return shortened(with_placeholders(path, {}))


def _searches(call: ToolCall) -> bool:
    return call.kind == "search" or bool(re.search(r"\b(rg|grep)\b", call.command or ""))


def _only_reads(call: ToolCall) -> bool:
    with suppress(Unreadable):
        script = programs.unfold(call.command) if call.command else None
        return bool(
            script and not script.writes and all(map(programs.changes_nothing, script.commands))
        )
    return False


class _Tracer:
    def __init__(self, turn: Turn, watch: Watch, folder: str, folders: Mapping[str, str]) -> None:
        self._turn, self._watch, self._folder = turn, watch, folder
        self._places = sorted(folders.items(), reverse=True)
        self._calls = [c for c in turn.tools.values() if c.status not in ("denied", "pending")]

    @cached_property
    def _ran_code(self) -> bool:
        """Any that may open or change files which it does not name."""
        runs = (call.runs_code and not _only_reads(call) for call in self._calls)
        return not self._watch.reports or any(runs)

    def _locate(self, word: str) -> str:
        """A file of the private copy stands for the user's."""
        path = os.path.expanduser(printable(word))
        for place, relative in self._places:
            if path.startswith(place + os.sep):
                path = relative + path.removeprefix(place)
                break
        return os.path.normpath(os.path.join(self._folder, path))

    def _before(self, path: str) -> str:
        scanned = self._watch.scan.state_of(path) if self._watch.scan else UNKNOWN
        untouched = scanned == UNKNOWN and changed_at(path) < self._watch.since
        return _state(path) if untouched else scanned

    def _found(self, path: str, origin: Path | None) -> str:
        """No edits are kept for a private copy, so a file outside it counts as it was left."""
        before = self._before(path)
        is_outside = origin and not Path(path).is_relative_to(origin)
        may_have_written = not self._calls or any(call.acts for call in self._calls)
        return _state(path) if before == UNKNOWN and is_outside and may_have_written else before

    def _was_there(self, path: str) -> bool:
        scanned = self._watch.scan.state_of(path) if self._watch.scan else UNKNOWN
        return os.path.isfile(path) if scanned == UNKNOWN else scanned != ABSENT

    def _named(self) -> set[str]:
        prompt, found = self._turn.prompt[:100_000], set[str]()
        # With no tool call to go by, the prompt is the only sign.
        texts = [" ".join(re.findall(r"@\S+", prompt)) if self._turn.tools else prompt]
        for call in self._calls:
            if call.kind in WRITING_KINDS and not call.command:
                continue
            paths = map(self._locate, call.paths)
            if call.kind == "read":  # That it was missing is also something to know.
                found.update(
                    path for path in paths if not (os.path.isdir(path) or is_installed(path))
                )
            else:
                found.update(filter(self._was_there, paths))
            if call.command or not call.paths:
                texts += [call.command] if call.command else [call.title, *strings_in(call.input)]
            if call.command and "No such file" in call.output:
                missing = map("".join, _MISSING.findall(call.output[:200_000]))
                found.update(p for p in map(self._locate, missing) if not is_installed(p))
            if _searches(call):
                hits = set(_FOUND_IN.findall(call.output[:200_000]))
                found.update(files := set(filter(self._was_there, map(self._locate, hits))))
                if call.output.strip() and not files:  # It does not say where it found that.
                    places = set(map(self._locate, (call.command or "").split()[1:]))
                    texts += (f"'{place}/*'" for place in places if os.path.isdir(place))
        return found.union(*(named_in(t, self._locate, self._was_there) for t in set(texts) if t))

    def _data(self, origin: Path) -> set[str]:
        """Of the private copy."""
        watch, changes = self._watch, self._turn.changes
        opened = watch.data if watch.opened is None else watch.opened
        if watch.opened is None and not self._ran_code:
            opened = ()
        elif opened and any(map(_searches, self._calls)):  # A search opens every file.
            opened = self._within_reach(opened, origin) if self._ran_code else ()
        paths = {str(origin / path) for path in opened if not is_our_table(str(origin / path))}
        patched = {diff.path for diff in changes.diffs} if changes else set()
        return paths | {str(origin / path) for path in patched.intersection(watch.data)}

    def _within_reach(self, data: Sequence[str], origin: Path) -> Sequence[str]:
        """Those that the code which it ran could have meant."""
        itself = os.path.abspath(getattr(sys.modules["__main__"], "__file__", None) or "")
        code = (p for p in self._watch.code if not (p.endswith(".md") or "/." in f"/{p}"))
        source = source_in(path for p in code if (path := str(origin / p)) != itself)
        if source is None:
            return data
        ran = (call.command or str(call.input) for call in self._calls if not _only_reads(call))
        source = "\n".join([source, *ran, self._turn.changes.patch if self._turn.changes else ""])
        return [path for path in data if could_mean(source, path)]

    def _edited(self, read: Iterable[str]) -> set[str]:
        """What changed meanwhile without the agent's doing is the user's own edit."""
        writes = [call for call in self._calls if call.kind in WRITING_KINDS]
        paths = {self._locate(path) for call in writes for path in call.files}
        if self._ran_code or not all(call.files for call in writes):
            scan = self._watch.scan
            paths.update(read, *((scan.states, Scan(self._folder).states) if scan else ()))
        ended = self._watch.since + self._turn.duration_s + 1
        return {path for path in paths if self._watch.scan or changed_at(path) < ended}

    def reads(self, origin: Path | None) -> Reads:
        paths = self._named() | (self._data(origin) if origin else set())
        if origin and (only := self._watch.only) is not None:
            paths = {
                path
                for path in paths
                if not Path(path).is_relative_to(origin)
                or any(Path(path).is_relative_to(origin / part) for part in only)
            }
        patterns = {path for path in paths if is_pattern(path)}
        paths -= patterns
        edits = {}
        for path in () if origin else self._edited(paths):
            before, touched = self._before(path), changed_at(path) >= self._watch.since
            after = state_of(path) if touched or before != UNKNOWN else before
            if before != after and VOLATILE not in (before, after):
                edits[name_of(path, self._folder)] = before, after
        read = {name_of(path, self._folder): self._found(path, origin) for path in _grouped(paths)}
        if not any(name.endswith("*") for name in read):
            read |= {name_of(pattern, self._folder): _PATTERN for pattern in patterns}
        return Reads({n: read[n] for n in sorted(read) if read[n] != VOLATILE}, edits)


def _grouped(paths: set[str]) -> set[str]:
    by_folder = defaultdict(set)
    for path in paths:
        if is_data(os.path.basename(path)):
            by_folder[os.path.dirname(path)].add(path)
    for folder, files in by_folder.items():
        if len(files) > _MOST_IN_A_FOLDER:
            paths = paths - files | {os.path.join(folder, "*")}
    return paths


def reads_of(
    turn: Turn, watch: Watch, folder: str, folders: Mapping[str, str], origin: Path | None
) -> Reads:
    """`folders` holds the paths that stand for the user's, as they are seen from `folder`."""
    if not (turn.tools or origin or "." in turn.prompt or not watch.reports):
        return Reads({}, {})
    return _Tracer(turn, watch, folder, folders).reads(origin)


def changed_files(
    read: Mapping[str, str], folder: str, relates: Callable[[str, str, str], bool] | None = None
) -> list[str]:
    """`relates` is given a name and two states, and says whether they count as the same."""

    def locate(name: str) -> str:
        return os.path.normpath(os.path.join(folder, os.path.expanduser(name)))

    def is_unchanged(name: str, then: str) -> bool:
        now = _state(path := locate(name))
        if then == now != UNKNOWN or now == VOLATILE or (relates and relates(name, then, now)):
            return True
        if now != ABSENT:
            return False
        top = enclosing(Path(folder))  # A colleague's checkout lacks these.
        if not Path(path).is_relative_to(top):
            return True
        return Checkout(top).ignores(Path(path).relative_to(top).as_posix(), folder=False)

    files = {name: then for name, then in read.items() if then != _PATTERN}
    for path in (path for name in read.keys() - files.keys() for path in matches(locate(name))):
        if not (is_installed(path) or is_our_table(path)):
            files.setdefault(name_of(path, folder), ABSENT)
    return [name for name, then in files.items() if not is_unchanged(name, then)]
