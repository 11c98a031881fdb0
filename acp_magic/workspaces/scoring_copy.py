"""A copy for one run of a check: the starting files, a patch's edits, and what was withheld."""

import glob
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from acp_magic.core.files import overlap, walk
from acp_magic.workspaces.applying import replace
from acp_magic.workspaces.contents import Contents
from acp_magic.workspaces.copy import Copy
from acp_magic.workspaces.prepared import Prepared
from acp_magic.workspaces.snapshot import Snapshot


class ScoringCopy(Copy):
    def __init__(
        self,
        snapshot: Snapshot,
        home: Path,
        free: Callable[[Path], None],
        start: Prepared | None,
        edits: Contents,
    ) -> None:
        super().__init__(snapshot, home, free)
        with self._filling():
            if start:
                start.restore(home)
            else:
                self._fill_from_snapshot()
            self._edit(edits, self._add_withheld() if snapshot.withheld else [])
            self._start = snapshot.stamps(self.root)

    def _add_withheld(self) -> list[str]:
        """A setup's own version of one stays. Returns all that are there."""
        for path, entry in walk(self._snapshot.set_aside):
            if not (entry.is_dir(follow_symlinks=False) or os.path.lexists(self.root / path)):
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(entry, self.root / path, follow_symlinks=False)
        return list(filter(self._snapshot.withholds, self._snapshot.stamps(self.root)))

    def _edit(self, edits: Contents, withheld: list[str]) -> None:
        kept = {p: new for p, new in edits.items() if not any(overlap(p, w) for w in withheld)}
        for file in (self.root / path for path in kept if path.endswith(".py")):
            # Python would take it for current after an edit of the same size in the same second.
            if file.is_file() and (cache := file.parent / "__pycache__").resolve() == cache:
                for compiled in cache.glob(f"{glob.escape(file.stem)}.*.pyc"):
                    compiled.unlink()
        replace(self.root, kept)
        self.cwd.mkdir(parents=True, exist_ok=True)

    def written(self) -> list[Path]:
        """The files that have been written since it was made."""
        now = self._snapshot.stamps(self.root) if self.root.is_dir() else {}
        return [self.root / path for path, _ in now.items() - self._start.items()]

    def __enter__(self) -> ScoringCopy:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()
