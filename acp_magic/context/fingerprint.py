"""A digest of all of some data, which is the same on every machine.

Only a recording needs one, and only `--save-earlier` needs it for a turn that ran without. So
unless it is asked to be `whole`, it gives up on large data. Work is counted, in rough nanoseconds.
"""

import marshal
import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import PurePath
from typing import Any

from xxhash import xxh3_128
lazy import numpy as np

from acp_magic.context.kinds import is_a, is_array, is_table
from acp_magic.context.reprs import own_repr
from acp_magic.recordings.keys import UNREAD
lazy from acp_magic.context.tables import Table, table_of

BUDGET = 400_000_000
_PER_NUMBER, _PER_PLAIN, _PER_OBJECT = 3, 60, 4_000
#: The digest of a costlier value is cached, as many other values may refer to it.
_COSTLY = 100_000
_PLAIN = {str, int, float, bool, bytes, type(None)}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def _packed(plain: Any) -> bytes:
    # Version 2, as the output of later ones depends on which objects are shared.
    return marshal.dumps(plain, 2)


def _packed_items(items: Sequence[Any]) -> bytes | None:
    """None unless all are plain. Text alone is much quicker to join than to marshal."""
    with suppress(TypeError):
        if (joined := "\0".join(items)).count("\0") < len(items):
            return _packed(joined)
    return _packed(list(items)) if set(map(type, items)) <= _PLAIN else None


def _local_folders() -> dict[str, str]:
    folders = {os.getcwd(): ".", os.path.expanduser("~"): "~"}
    return {folder: mark for folder, mark in folders.items() if folder != os.sep}


def without_local_paths(text: str, folders: Mapping[str, str] | None = None) -> str:
    for folder, mark in (folders or _local_folders()).items():
        text = text.replace(folder, mark)
    return text


class Fingerprint:
    def __init__(self, *, whole: bool = False, portable: bool = False) -> None:
        """With `portable`, this machine's folders are left out of its text."""
        self._folders, self._portable = _local_folders(), portable
        #: Its text names such a folder, so a portable digest would differ.
        self.is_local = False
        self._hash = xxh3_128()
        self._spent, self._budget = 0.0, math.inf if whole else BUDGET
        #: By id: what stands for a value, and the value, so that no other can take its id.
        self._known: dict[int, tuple[object, object]] = {}
        self._depth = 0

    def digest(self) -> str:
        return self._hash.hexdigest() if self._affords(0) else UNREAD

    def _affords(self, cost: int) -> bool:
        if self._spent + cost >= self._budget:
            self._spent = math.inf
        return self._spent < self._budget

    def add_bytes(self, data: Any) -> None:
        self._hash.update(data)
        self._spent += len(data)

    def text(self, text: str) -> str:
        """As it counts."""
        self.is_local |= any(folder in text for folder in self._folders)
        return without_local_paths(text, self._folders) if self._portable else text

    def note(self, *plain: Any) -> None:
        """For a few strings and numbers."""
        self.add_bytes(_packed(tuple(self.text(p) if type(p) is str else p for p in plain)))

    def blocks(self, count: int, size: int, cost: int = 1) -> Iterator[tuple[int, int]]:
        """Starts and stops, for as long as the rest can be afforded at `cost` for each item."""
        self.note(count)
        for start in range(0, count, size):
            if not self._affords((count - start) * cost):
                return
            yield start, min(start + size, count)

    def add_numbers(self, count: int, part: Callable[[int, int], Any]) -> None:
        """`part(start, stop)` gives a flat array of numbers or times."""
        for span in self.blocks(count, 65_536, _PER_NUMBER):
            self._numbers(part(*span))

    def add_objects(self, count: int, part: Callable[[int, int], Sequence[Any]]) -> None:
        """`part(start, stop)` gives a list."""
        for span in self.blocks(count, 4_096, _PER_PLAIN):
            items = part(*span)
            if self._portable:
                items = [self.text(item) if isinstance(item, str) else item for item in items]
            if packed := _packed_items(items):
                self.is_local |= any(os.fsencode(folder) in packed for folder in self._folders)
                self.add_bytes(packed)
                self._spent += _PER_PLAIN * len(items)
            else:
                for item in items:
                    self.add(item)

    def _numbers(self, block: Any) -> None:
        block = np.ascontiguousarray(block, block.dtype.newbyteorder("<"))
        if block.dtype.kind in "mM":
            # Each version of a library has its own default unit of time.
            scale = _NANOSECONDS.get(np.datetime_data(block.dtype)[0], 1)
            block = np.where(np.isnat(block), -(2**63), block.view("<i8") * scale)
        elif block.dtype.kind == "f" and (missing := np.isnan(block)).any():
            # Processors differ in the bits of a NaN.
            block = block.copy()
            block[missing] = np.nan
        self._hash.update(block.view("u1"))
        self._spent += _PER_NUMBER * max(block.size, block.nbytes // 8)

    def add(self, value: Any) -> None:
        self._spent += _PER_OBJECT
        if type(value) in (str, bytes, bytearray):
            value = self.text(value) if type(value) is str and self._affords(len(value)) else value
            for start, stop in self.blocks(len(value), 1 << 20):
                self.note(value[start:stop])
        elif type(value) in _PLAIN:
            self.note(value)
        elif id(value) in self._known:
            self.note([self._known[id(value)][0]])
        elif self._affords(0):
            self.note([self._digest_apart(value)])

    def _digest_apart(self, value: Any) -> bytes:
        outer, spent, self._hash = self._hash, self._spent, xxh3_128()
        self._depth += 1
        self._known[id(value)] = self._depth, value  # Stands in for it in a circular reference.
        try:
            self._compound(value)
        except RecursionError:
            self._spent = math.inf
        self._depth -= 1
        digest, self._hash = self._hash.digest(), outer
        del self._known[id(value)]
        if self._spent - spent > _COSTLY:
            self._known[id(value)] = digest, value
        return digest

    def _compound(self, value: Any) -> None:
        if is_table(value):
            self.add_table(table_of(value))
        elif is_array(value):
            self._array(value)
        elif is_a(value, "pandas", "Index"):
            self.add(
                [value.get_level_values(n).to_frame(index=False) for n in range(value.nlevels)]
            )
        elif is_a(value, "numpy", "generic"):
            self.note(str(value))
        elif isinstance(value, list | tuple):
            self.note(type(value).__name__)
            self.add_objects(len(value), lambda start, stop: value[start:stop])
        elif isinstance(value, dict | frozendict | deque | set | frozenset):
            self._collection(value)
        elif isinstance(value, PurePath):
            self.note("path", without_local_paths(str(value)))
        elif is_dataclass(value) and not isinstance(value, type):
            self.note(type(value).__name__)
            self.add({f.name: getattr(value, f.name, None) for f in fields(value) if f.repr})
        else:
            self._opaque(value)

    def _opaque(self, value: Any) -> None:
        # By its repr, as attributes hold caches, handles and versions.
        self.note(type(value).__name__, without_local_paths(own_repr(value)))

    def add_table(self, table: Table) -> None:
        columns = table.levels + table.columns
        self.note(table.kind, table.rows, len(table.levels), [c.nulls for c in columns])
        self.add([column.name for column in columns])
        for column in columns:
            if column.meaning is not None:
                self.add(column.meaning)
            add = self.add_numbers if column.numeric else self.add_objects
            add(table.rows, column.part)

    def _collection(self, value: Any) -> None:
        unordered = isinstance(value, set | frozenset)
        self.note(type(value).__name__)
        if self._affords(len(value) * (_PER_OBJECT // 4 if unordered else _PER_PLAIN)):
            plain = unordered and set(map(type, value)) <= _PLAIN
            self.add(sorted(value, key=repr if plain else own_repr) if unordered else list(value))
            if isinstance(value, dict | frozendict):
                self.add(list(value.values()))

    def _array(self, array: Any) -> None:
        if is_a(array, "numpy.ma", "MaskedArray"):
            self._array(np.asarray(array.mask))
        array = np.asarray(array)
        self.note(array.shape, array.dtype.kind)
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        if array.dtype.kind in "biufcmM":
            self.add_numbers(array.size, lambda start, stop: flat[start:stop])
        else:
            self.add_objects(array.size, lambda start, stop: flat[start:stop].tolist())
