"""Turning what agents report into per-turn figures."""

from acp_magic.core.events import Usage

# JSON as Python reads it has NaN, infinity and integers that fit no table.
_LARGEST = 1e13


def number(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _LARGEST:
        return value
    return None


def count(value: object) -> int | None:
    amount = number(value)
    return None if amount is None else int(amount)


def usage(given: object, written: object, cached: object = None, cost: object = None) -> Usage:
    """A value that is not a valid number counts as not reported."""
    return Usage(count(given), count(written), count(cached), number(cost))


class RunningTotal:
    """Turns a cumulative figure into its increase since the last reading."""

    def __init__(self, *, from_zero: bool) -> None:
        # In a reopened conversation the total may or may not hold the earlier turns.
        self._last: float | None = 0 if from_zero else None

    def increase(self, total: object) -> float | None:
        reading = number(total)
        if reading is None:
            return None
        last, self._last = self._last, reading
        if last is None:
            return None
        return reading if reading < last else round(reading - last, 10)
