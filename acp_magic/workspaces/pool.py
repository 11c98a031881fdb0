"""Putting a folder away as links into a pool, where a file that many share is kept once."""

import os
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from acp_magic.core.files import walk

#: For each path, parents first: its kind, and a link's target or a file's name in the pool.
Listing = list[tuple[str, str, str]]


def pack(tree: Path, pool: Path) -> Listing:
    """`tree` is left as it is. Its files must never be edited, as they are hard-linked."""
    pool.mkdir(exist_ok=True)
    listing = []
    for path, entry in walk(tree):
        if entry.is_symlink():
            listing.append((path, "link", os.readlink(entry)))
        elif entry.is_dir():
            listing.append((path, "folder", ""))
        else:
            with open(entry, "rb") as file:
                content, status = file_digest(file, "sha256").hexdigest()[:32], entry.stat()
            # The path counts, or twins in one tree would be linked, and an edit would change both.
            place = sha256(os.fsencode(path)).hexdigest()[:16]
            name = f"{place}-{content}-{status.st_mode:o}-{status.st_mtime_ns}"
            with suppress(FileExistsError):
                os.link(entry, pool / name)
            listing.append((path, "file", name))
    return listing


def unpack(listing: Listing, pool: Path, tree: Path) -> None:
    tree.mkdir(parents=True)
    for path, kind, name in listing:
        if kind == "folder":
            (tree / path).mkdir()
        elif kind == "link":
            (tree / path).symlink_to(name)
        else:
            (tree / path).hardlink_to(pool / name)
