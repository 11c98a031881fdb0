"""The user's repository, and a stand-in for it that shares nothing that git would change.

The stand-in has its own refs, index and settings, and borrows the history's objects in place.
"""

import os
import shutil
from pathlib import Path

from acp_magic.workspaces.checkout import Checkout, common_folder, git_folder
from acp_magic.workspaces.git import git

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
[url "a-private-copy-does-not-push://"]
\tpushInsteadOf = ""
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


def rewind(tree: Path, commit: str) -> None:
    """Bring a copy, and its submodules, to a commit. Ignored files stay."""
    folder = tree / ".git"
    checkout = Checkout(tree)
    commit = checkout.commit_named(commit)
    git(folder, tree, "checkout", "--quiet", "--force", "--no-recurse-submodules", commit)
    git(folder, tree, "clean", "--quiet", "-ffd")
    for path, pinned in checkout.submodules_of(commit):
        if git_folder(tree / path):
            rewind(tree / path, pinned)
