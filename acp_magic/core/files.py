"""Walking a folder, and writing a file so that a failure leaves what was there."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def overlap(one: str, other: str) -> bool:
    """Whether they are the same path, or one lies in the other."""
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")


def walk(
    top: Path, skip: Callable[[str, list[os.DirEntry[str]]], bool] = lambda *_: False
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each entry with its path from `top`, parents first. Links are not followed.

    `skip` is given each folder's path and entries, and says whether to leave those out.
    """
    folders = [""]
    while folders:
        folder = folders.pop()
        entries = list(os.scandir(top / folder))
        for entry in () if skip(folder, entries) else entries:
            path = f"{folder}/{entry.name}" if folder else entry.name
            if entry.is_dir(follow_symlinks=False):
                folders.append(path)
            yield path, entry


def json_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def replace_file(path: Path, content: Iterable[bytes]) -> None:
    """Through a temporary file. A link stays a link, and the file keeps its permissions."""
    target = Path(os.path.realpath(path))
    spare = target.with_name(f".acp-magic-{os.urandom(8).hex()}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with spare.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, spare)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        spare.replace(target)
    finally:
        spare.unlink(missing_ok=True)
