"""Linking a copy to what `--share` names."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from acp_magic.core.files import parents


def _packages(folder: Path) -> Iterator[Path]:
    for entry in folder.iterdir():
        holds_more = entry.name.startswith("@") or entry.name == ".bin"
        yield from entry.iterdir() if holds_more and entry.is_dir() else [entry]


def link(origin: Path, tree: Path, shared: Collection[str]) -> None:
    """A `node_modules` that links to the project's own packages is linked entry by entry, so
    that those lead to the copy's."""

    def own_package(entry: Path) -> Path | None:
        if entry.is_symlink() and (real := Path(os.path.realpath(entry))).is_relative_to(origin):
            path = real.relative_to(origin)
            installed = "node_modules" in path.parts
            if not (installed or any(up in shared for up in (str(path), *parents(str(path))))):
                return path
        return None

    for path in shared:
        entries = _packages(origin / path) if Path(path).name == "node_modules" else ()
        targets = {entry.relative_to(origin): own_package(entry) for entry in entries}
        for name, own in targets.items() if any(targets.values()) else [(Path(path), None)]:
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            target = os.path.relpath(tree / own, (tree / name).parent) if own else origin / name
            (tree / name).symlink_to(target)
