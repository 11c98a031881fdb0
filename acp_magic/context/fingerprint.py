"""A digest of data that is the same on every machine, and takes a bounded time.

Work is counted, in rough nanoseconds, and never timed: the clock would make digests differ.
Data past the budget is read in blocks spread over its length, the first and last among them.
"""

import marshal
import os
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from itertools import islice
from pathlib import PurePath
from typing import Any

from xxhash import xxh3_128

from acp_magic.context.kinds import is_a, is_array, is_table
from acp_magic.context.reprs import own_repr

BUDGET = 400_000_000
_PER_NUMBER, _PER_PLAIN, _PER_OBJECT = 4, 100, 4_000
_MAX_LISTED = 2_000_000
_MAX_DEPTH = 40
_PLAIN = {str, int, float, bool, bytes, type(None)}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def _packed(plain: Any) -> bytes:
    # Later versions of the format depend on which objects are shared.
    return marshal.dumps(plain, 2)


def _placeless(text: str) -> str:
    for folder, mark in ((os.getcwd(), "."), (os.path.expanduser("~"), "~")):
        text = text.replace(folder, mark) if folder != os.sep else text
    return text


class Fingerprint:
    def __init__(self) -> None:
        self._hash = xxh3_128()
        self._open: list[int] = []
        self.left = BUDGET

    def digest(self) -> str:
        return self._hash.hexdigest()

    def add_bytes(self, data: Any) -> None:
        self._hash.update(data)
        self.left -= len(data)

    def note(self, *plain: Any) -> None:
        """Takes in strings and numbers, whatever is left of the budget."""
        self.add_bytes(_packed(plain))

    def spread(
        self, count: int, block: int, read: Callable[[int, int], object], shares: int = 1
    ) -> None:
        """Calls `read(start, stop)` on blocks until they have used a share of what is left."""
        self.note(count)
        floor = self.left - self.left // shares
        blocks = -(-count // block)
        # Multiples of the golden ratio stay evenly spread wherever they are cut off.
        middle = sorted(range(1, blocks - 1), key=lambda number: number * 0.6180339887 % 1)
        ends = [0, blocks - 1][:blocks]
        for done, number in enumerate(ends + middle):
            if done >= len(ends) and self.left <= floor:
                return
            read(count * number // blocks, count * (number + 1) // blocks)

    def add_numbers(self, count: int, part: Callable[[int, int], Any], shares: int = 1) -> None:
        """`part(start, stop)` gives a flat array of numbers or times."""
        block = min(max(self.left // shares // (2 * _PER_NUMBER), 16), 65_536)
        self.spread(count, block, lambda *span: self._numbers(part(*span)), shares)

    def add_objects(self, count: int, part: Callable[[int, int], Any], shares: int = 1) -> None:
        """`part(start, stop)` gives a list."""
        block = min(max(self.left // shares // (2 * _PER_OBJECT), 16), 4_096)
        self.spread(count, block, lambda *span: self._objects(part(*span)), shares)

    def _numbers(self, block: Any) -> None:
        import numpy as np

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
        self.left -= _PER_NUMBER * max(block.size, block.nbytes // 8)

    def _objects(self, items: Sequence[Any]) -> None:
        if set(map(type, items)) <= _PLAIN:
            self.add_bytes(_packed(list(items)))
            self.left -= _PER_PLAIN * len(items)
        else:
            for item in items:
                self.add(item)

    def add(self, value: Any) -> None:
        self.left -= _PER_OBJECT
        if type(value) in _PLAIN and not isinstance(value, str | bytes):
            self.note(value)
        elif type(value) in (str, bytes, bytearray):
            self.spread(len(value), 1 << 20, lambda start, stop: self.note(value[start:stop]))
        elif (
            self.left > -BUDGET // 4
            and id(value) not in self._open
            and len(self._open) < _MAX_DEPTH
        ):
            self._open.append(id(value))
            self._compound(value)
            self._open.pop()

    def _compound(self, value: Any) -> None:
        if is_table(value):
            from acp_magic.context.tables import table_of

            table_of(value).add_to(self)
        elif is_array(value):
            self._array(value)
        elif is_a(value, "numpy", "generic"):
            self.note(str(value))
        elif isinstance(value, list | tuple):
            self.note(type(value).__name__)
            self.add_objects(len(value), lambda start, stop: value[start:stop])
        elif isinstance(value, dict | deque):
            self.note(type(value).__name__, len(value))
            self.add(list(islice(value, _MAX_LISTED // 2)))
            if isinstance(value, dict):
                self.add(list(islice(value.values(), _MAX_LISTED)))
        elif isinstance(value, set | frozenset):
            self.note("set", len(value))
            if len(value) <= _MAX_LISTED // 8:
                plain = set(map(type, value)) <= _PLAIN
                self.add(sorted(value, key=repr if plain else own_repr))
        elif isinstance(value, PurePath):
            self.note("path", _placeless(str(value)))
        elif is_dataclass(value) and not isinstance(value, type):
            self.note(type(value).__name__)
            self.add({f.name: getattr(value, f.name, None) for f in fields(value) if f.repr})
        else:
            # The attributes of other objects hold caches, handles and versions.
            self.note(type(value).__name__, _placeless(own_repr(value)))

    def _array(self, array: Any) -> None:
        import numpy as np

        if is_a(array, "numpy.ma", "MaskedArray"):
            self._array(np.asarray(array.mask))
        array = np.asarray(array)
        self.note(array.shape, array.dtype.kind)
        flat = array.reshape(-1) if array.flags.c_contiguous else array.flat
        if array.dtype.kind in "biufcmM":
            self.add_numbers(array.size, lambda start, stop: flat[start:stop])
        else:
            self.add_objects(array.size, lambda start, stop: flat[start:stop].tolist())
