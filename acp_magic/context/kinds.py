"""Recognising a library's objects without importing the library."""

import sys


def is_a(value: object, module: str, *classes: str) -> bool:
    loaded = sys.modules.get(module)
    return issubclass(type(value), tuple(getattr(loaded, c) for c in classes if hasattr(loaded, c)))


def is_table(value: object) -> bool:
    return any(is_a(value, library, "DataFrame", "Series") for library in ("pandas", "polars"))


def is_array(value: object) -> bool:
    return is_a(value, "numpy", "ndarray")
