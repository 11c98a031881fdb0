"""Listing the user's files, for a copy or a fingerprint, and refusing too many of them."""

import os
import shlex
import shutil
import stat
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from acp_magic.core import places
from acp_magic.core.errors import BadInput
from acp_magic.core.files import parents
from acp_magic.workspaces import own_files, storage
from acp_magic.workspaces.checkout import Checkout, git_folder
from acp_magic.workspaces.selection import Selection

MAX_BYTES = 2_000_000_000
MAX_FILES = 100_000

_CACHES = frozenset(
    [
        "__pycache__",
        ".ipynb_checkpoints",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".hypothesis",
        ".cache",
        ".tox",
        ".nox",
        ".pixi",
        "__pypackages__",
        "node_modules",
    ]
)
_MARKS_OF_A_CACHE = frozenset(["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"])


def is_cache(name: str, entries: Iterable[os.DirEntry[str]]) -> bool:
    """Whether a folder is an environment or a cache."""
    return name in _CACHES or any(entry.name in _MARKS_OF_A_CACHE for entry in entries)


class Survey:
    """Paths are relative to `tree`, which is the user's folder or stands for it."""

    def __init__(self, selection: Selection, tree: Path, *, with_ignored: bool = True) -> None:
        self.folders: list[str] = []
        #: Where each is read from, and its size.
        self.files: dict[str, tuple[str, int]] = {}
        self.links: dict[str, str] = {}
        self.repositories: dict[str, Path] = {}
        #: What git tracks, and the folders that hold it.
        self.tracked: set[str] = set()
        self.excluded: set[str] = set()
        self._tree, self._origin, self._cwd = tree, selection.origin, selection.cwd
        self._shared, self._excludes = selection.shared, selection.excludes
        self._here = self._cwd.relative_to(self._origin).as_posix()
        self._checkout, self._with_ignored = Checkout(tree), with_ignored
        self._bytes = 0
        try:
            self._walk(str(tree), "", ())
            if tree != self._origin:
                self._add_hidden(selection.hidden)
        except OSError as error:
            raise unreadable(error) from None

    def _add_hidden(self, hidden: Iterable[str]) -> None:
        """Those that a commit lacks come from the user's folder."""
        for path in hidden:
            if not os.path.lexists(self._tree / path):
                self.folders += (up for up in [*parents(path)][::-1] if up not in self.folders)
                if (location := self._origin / path).is_dir():
                    self._walk(str(location), path, ())
                else:
                    self._file(str(location), path, location.stat().st_size)

    def ignores(self, path: str, *, folder: bool) -> bool:
        return path not in self.tracked and self._checkout.ignores(path, folder=folder)

    def _leaves_out(self, path: str, entry: os.DirEntry[str]) -> bool:
        if self._excludes(path):
            return True
        return not self._with_ignored and self.ignores(path, folder=entry.is_dir())

    def _walk(self, folder: str, path: str, followed: tuple[str, ...]) -> None:
        """`followed` holds the folders outside that links have led to on the way here."""
        entries = list(os.scandir(folder))
        prefix = path and f"{path}/"
        wanted = not path or path in self.tracked or f"{self._here}/".startswith(prefix)
        name = os.path.basename(path)
        if not wanted and (is_cache(name, entries) or name.startswith(places.COPIES)):
            return
        self.folders.append(path)
        if any(entry.name == ".git" for entry in entries):
            self._note_repository(Path(folder), prefix)
        for entry in entries:
            inner = prefix + entry.name
            if entry.name == ".git" or inner in self._shared:
                continue
            try:
                if self._leaves_out(inner, entry):
                    self.excluded.add(inner)
                elif entry.is_symlink():
                    self._link(entry.path, inner, followed)
                elif entry.is_dir():
                    self._walk(entry.path, inner, followed)
                elif entry.is_file():
                    self._file(entry.path, inner, entry.stat().st_size)
            except FileNotFoundError:
                continue  # It was deleted meanwhile.

    def _note_repository(self, tree: Path, prefix: str) -> None:
        if folder := git_folder(tree):
            self.repositories[f"{prefix}.git"] = folder
            files = [prefix + name for name in Checkout(tree).tracked()]
            holders = {file.rpartition("/")[0] for file in files}
            self.tracked.update(files, holders, *map(parents, holders))

    def _link(self, link: str, path: str, followed: tuple[str, ...]) -> None:
        """No link in a copy leads out of it: a write through one would reach the original."""
        target, folder = os.readlink(link), os.path.dirname(path)
        named = os.path.normpath(os.path.join(folder, target))
        real = os.path.realpath(link)
        if not followed:
            stays = not os.path.isabs(named) and named.split("/")[0] != ".."
            if stays and real == os.path.realpath(self._tree / named):
                self.links[path] = target
                return
            real = os.path.realpath(self._origin / folder / target)
        if Path(real).is_relative_to(self._origin):
            self.links[path] = os.path.relpath(real, self._origin / folder)
        elif os.path.isfile(real):
            self._file(real, path, os.path.getsize(real))
        elif os.path.isdir(real):
            circles = any(
                Path(seen).is_relative_to(real) for seen in (str(self._origin), *followed)
            )
            if not circles:
                self._walk(real, path, (*followed, real))

    def _file(self, location: str, path: str, size: int) -> None:
        self.files[path] = location, size
        self._bytes += size
        if self._bytes > MAX_BYTES:
            sizes = {path: size for path, (_, size) in self.files.items()}
            raise self._too_large(f"{MAX_BYTES / 1e9:g} GB", sizes, "{:,.0f} MB", 1e6)
        if len(self.files) > MAX_FILES:
            counts = dict.fromkeys(self.files, 1)
            raise self._too_large(f"{MAX_FILES:,} files", counts, "{:,.0f} files", 1)

    def _too_large(self, limit: str, weights: dict[str, int], form: str, unit: float) -> BadInput:
        totals = Counter[str]()
        for path, weight in weights.items():
            for part in (path, *parents(path)):
                totals[part] += weight
        # The deepest paths that hold a fifth each; failing that, the largest at the top.
        heavy = {path for path, total in totals.items() if total * 5 > sum(weights.values())}
        heavy -= {folder for path in heavy for folder in parents(path)}
        named = heavy or {path for path in totals if "/" not in path}
        largest = {
            os.path.relpath(self._origin / path, self._cwd): totals[path]
            for path in sorted(named, key=lambda path: (-totals[path], path))[:5]
        }
        lines = [f"  {path}: {form.format(total / unit)}" for path, total in largest.items()]
        example = shlex.quote(next(iter(largest)))
        return BadInput(
            f"{self._origin} holds more than {limit}, the most that is copied for an agent. "
            "The largest parts seen so far:\n" + "\n".join(lines) + "\n"
            f"Leave some out with --exclude {example}, or link to the original with "
            f"--share {example} (an agent can then change it)."
        )

    def write(self, to: Path) -> list[str]:
        """Copy all but the repositories. Returns the recordings and exports among the files."""
        try:
            to.parent.mkdir(parents=True)
            for path in self.folders:
                os.mkdir(f"{to}/{path}")
            ours = [p for p, (location, _) in self.files.items() if _copy(location, f"{to}/{p}")]
            for path, target in self.links.items():
                os.symlink(target, f"{to}/{path}")
        except PermissionError as error:
            raise unreadable(error) from None
        except OSError as error:
            raise storage.no_room(f"  {error}") from None
        return ours


def unreadable(error: OSError) -> BadInput:
    return BadInput(
        f"{error.filename} cannot be copied for an agent: {error.strerror}. "
        "Leave it out with --exclude."
    )


def _copy(location: str, to: str) -> bool:
    """Returns whether it is a file that we wrote."""
    try:
        source = os.open(location, os.O_RDONLY)
    except FileNotFoundError:
        return False  # It has been deleted since the survey.
    try:
        status = os.fstat(source)
        copy = os.open(to, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            _transfer(source, copy, status.st_size)
            os.fchmod(copy, stat.S_IMODE(status.st_mode) & 0o777)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)
        return bool(own_files.starts_ours(os.pread(source, own_files.START, 0)))
    finally:
        os.close(source)


def _transfer(source: int, copy: int, size: int) -> None:
    try:
        # A reflink where the file system has them. Not on macOS, nor between file systems.
        while size > 0 and (moved := os.copy_file_range(source, copy, size)):
            size -= moved
    except AttributeError, OSError:
        pass
    if size > 0:
        with open(source, "rb", closefd=False) as old, open(copy, "wb", closefd=False) as new:
            shutil.copyfileobj(old, new)
