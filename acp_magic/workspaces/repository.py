"""The user's repository, and a stand-in for it that shares nothing that git would change.

The stand-in has its own refs, index and settings, and borrows the history's objects in place.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from dulwich.config import ConfigFile

from acp_magic.workspaces.checkout import Checkout, common_folder, git_folder
from acp_magic.workspaces.git import begin_repository, git

# Not copied: large parts, and all that refers to the user's own folders.
_LEFT_BEHIND = frozenset(
    [
        "objects",
        "modules",
        "worktrees",
        "hooks",
        "lfs",
        "annex",
        "gitdir",
        "commondir",
        "locked",
        "config",
        "config.worktree",
        "gc.pid",
    ]
)
_SHARED_BY_WORKTREES = frozenset(["refs", "packed-refs", "shallow", "info", "logs"])
# The last value wins. Without ctime and inode, the copied index still matches the files.
# Only a push reads the settings under [push], and it stops at these values, whatever its address.
_OVERRIDES = b"""
[core]
\tbare = false
\tworktree = ..
\thooksPath = .git/hooks
\tfsmonitor = false
\ttrustctime = false
\tcheckStat = minimal
[gc]
\tauto = 0
[maintenance]
\tauto = false
[protocol "file"]
\tallow = never
[push]
\trecurseSubmodules = a-private-copy-does-not-push
\tgpgSign = a-private-copy-does-not-push
"""


def stand_in(folder: Path, to: Path) -> None:
    common = common_folder(folder)
    for name in ("objects/info", "refs", "hooks"):
        (to / name).mkdir(parents=True)
    parts = [common / name for name in _SHARED_BY_WORKTREES if common != folder]
    for part in (*parts, *(part for part in folder.iterdir() if part.name not in _LEFT_BEHIND)):
        if part.is_dir():
            locks = shutil.ignore_patterns("*.lock")
            shutil.copytree(
                part,
                to / part.name,
                ignore=locks,
                ignore_dangling_symlinks=True,
                dirs_exist_ok=True,
            )
        elif part.is_file() and part.suffix != ".lock":
            shutil.copy2(part, to / part.name)
    (to / "objects/info/alternates").write_bytes(os.fsencode(common / "objects") + b"\n")
    settings = (common / "config", folder / "config.worktree")
    kept = b"\n".join(file.read_bytes() for file in settings if file.is_file())
    (to / "config").write_bytes(kept + _OVERRIDES)


def check_out(original: Path, commit: str, tree: Path) -> None:
    """Write a commit, and those of its submodules that are at hand, into a new folder."""
    folder, checkout = git_folder(original), Checkout(original)
    assert folder
    stand_in(folder, tree / ".git")
    commit = checkout.commit_named(commit)
    git(tree / ".git", tree, "checkout", "--quiet", "--force", "--no-recurse-submodules", commit)
    for path, pinned in checkout.submodules_of(commit):
        if git_folder(original / path):
            check_out(original / path, pinned, tree / path)


def borrowed_objects(stand_in: Path) -> str:
    return os.fsdecode((stand_in / "objects/info/alternates").read_bytes().removesuffix(b"\n"))


def places_of(tree: Path) -> Iterator[str]:
    """The folder, its history and the repository's other worktrees."""
    yield str(tree)
    if folder := git_folder(tree):
        common = common_folder(folder)
        yield str(common.parent if common.name == ".git" else common)
        for note in common.glob("worktrees/*/gitdir"):
            yield str((note.parent / os.fsdecode(note.read_bytes()).strip()).resolve().parent)


def begin_anew(folder: Path, tree: Path, files: Iterable[str], like: Path) -> None:
    """Make a git folder with `tree` as its one commit. Of `like` it keeps who commits."""
    folder.mkdir()
    begin_repository(folder)
    if (exclude := like / ".git/info/exclude").is_file():
        shutil.copyfile(exclude, folder / "info/exclude")
    settings = ConfigFile()
    for name, value in Checkout(like).identity().items():
        settings.set((b"user",), name, value)
    with open(folder / "config", "wb") as file:
        settings.write_to_file(file)
        file.write(b"[core]\n\trepositoryFormatVersion = 0" + _OVERRIDES)
    names = (os.fsencode(path) + b"\0" for path in files)
    # Into one pack, as a file for each object is slow.
    add = ("-c", "core.bigFileThreshold=0", "update-index", "--add", "-z", "--stdin")
    git(folder, tree, *add, given=names, user_settings=False)
    ours = ("-c", "user.name=acp-magic", "-c", "user.email=")
    commit = ("commit", "--quiet", "--allow-empty", "--message=The starting files")
    git(folder, tree, *ours, *commit, user_settings=False)
