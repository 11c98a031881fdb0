"""A hash of the starting files, but for notebooks, ignored files and what we wrote.

They are read where they are, and no process is started. In doubt a file counts, as a needless
miss is better than replaying a verdict on other code.
"""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress

from acp_magic.core.files import overlap, parents
from acp_magic.workspaces.checkout import Checkout
from acp_magic.workspaces.own_files import START, SUFFIXES, starts_ours
from acp_magic.workspaces.patch import is_test_file
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.survey import Survey, unreadable

_NEVER = (".ipynb", ".DS_Store")
_DATA = (
    *(".csv", ".tsv", ".json", ".jsonl", ".parquet", ".feather", ".arrow", ".xlsx", ".gz", ".zip"),
    *(".pkl", ".pickle", ".joblib", ".npy", ".npz", ".db", ".sqlite", ".duckdb", ".log"),
    *(".png", ".jpg", ".jpeg", ".svg", ".pdf", ".html", ".tex"),
)
_SETTINGS = re.compile(
    r"(^|/)(\.|(package|package-lock|[tj]sconfig|composer|deno|opencode)\b[^/]*\.json$|index\.html$)"
)
_BLOCK = 1 << 20


def _of_file(location: str) -> bytes | None:
    try:
        with suppress(FileNotFoundError), open(location, "rb", buffering=0) as file:
            if not starts_ours(start := file.read(START)):
                content = hashlib.sha256(start)
                while block := file.read(_BLOCK):
                    content.update(block)
                executable = os.fstat(file.fileno()).st_mode & stat.S_IXUSR
                return (b"100755" if executable else b"100644") + content.digest()
    except OSError as error:
        raise unreadable(error) from None
    return None


def _marks(selection: Selection) -> Iterator[tuple[str, bytes | None]]:
    origin = selection.origin
    if selection.commit is None or selection.shared:
        survey = Survey(selection, origin, with_ignored=False)
    if selection.commit is None:
        for path, (location, _) in survey.files.items():
            yield path, None if path.endswith(_NEVER) else _of_file(location)
        for path, target in survey.links.items():
            yield path, b"120000" + hashlib.sha256(os.fsencode(target)).digest()
    else:
        for path, mark, content in Checkout(origin).files_of(selection.commit, SUFFIXES):
            parts = (path, *parents(path))
            absent = any(map(selection.excludes, parts)) or not selection.shared.isdisjoint(parts)
            yield path, None if absent or starts_ours(content[:START]) else mark
    for shared in selection.shared:
        if not survey.ignores(shared, folder=(origin / shared).is_dir()):
            for file in (origin / shared, *(origin / shared).rglob("*")):
                path = file.relative_to(origin).as_posix()
                if file.is_file() and not survey.ignores(path, folder=False):
                    yield path, _of_file(str(file))
    # The check reads these, whether or not git ignores them.
    for hidden in selection.hidden:
        yield f"{hidden}\0hidden", b"hidden"
        for file in (origin / hidden, *(origin / hidden).rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                yield file.relative_to(origin).as_posix(), _of_file(str(file))


def is_data(path: str) -> bool:
    """Whether it is of a kind that notebooks save."""
    return path.lower().endswith(_DATA) and not _SETTINGS.search(path)


class StartingFiles:
    def __init__(self, selection: Selection) -> None:
        whole, seen, source = hashlib.sha256(), hashlib.sha256(), hashlib.sha256()
        #: The data files, which count only for a turn that read them.
        self.data: list[str] = []
        self.code_files: list[str] = []
        marks = ((p, mark) for p, mark in _marks(selection) if mark and not p.endswith(_NEVER))
        for path, mark in sorted(marks):
            whole.update(entry := b"%s\0%s" % (os.fsencode(path), mark))
            if any(overlap(path.partition("\0")[0], hidden) for hidden in selection.hidden):
                continue
            if is_data(path) and selection.commit is None:
                self.data.append(path)
            else:
                seen.update(entry)
                source.update(b"" if is_test_file(path) else entry)
                self.code_files.append(path)
        #: Of them all; and of those that an agent sees, without the data.
        self.fingerprint, self.code = whole.hexdigest(), seen.hexdigest()
        #: Of that code without its tests, which may be mended before answers are scored again.
        self.source = source.hexdigest()
