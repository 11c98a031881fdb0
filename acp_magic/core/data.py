"""The text inside nested lists and mappings."""

from collections.abc import Callable, Iterator
from typing import Any


def strings_in(value: object, *, with_keys: bool = False) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += (*item, *item.values()) if with_keys else item.values()
        elif isinstance(item, list | tuple):
            pending += item


def map_strings[T](change: Callable[[str], str], value: T) -> T:
    """A copy, with lists in place of tuples."""

    def mapped(item: Any) -> Any:
        if isinstance(item, str):
            return change(item)
        if isinstance(item, dict | frozendict):
            return {mapped(key): mapped(inner) for key, inner in item.items()}
        return [mapped(inner) for inner in item] if isinstance(item, list | tuple) else item

    result: T = mapped(value)
    return result
