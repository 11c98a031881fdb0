"""Turning what agents report into per-turn figures."""


def number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def count(value: object) -> int | None:
    amount = number(value)
    return None if amount is None else int(amount)


class Meter:
    """Gives the increase in a running total."""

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
