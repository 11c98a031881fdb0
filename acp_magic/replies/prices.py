"""What a turn would cost at list prices, which genai-prices carries with it."""

from collections.abc import Iterable
from functools import lru_cache

lazy from genai_prices import Usage, calc_price

from acp_magic.core.turn import Turn

#: A turn's tokens are a sum over calls, so they must not be priced as one call with a long context.
_SAMPLE = 1000


@lru_cache(maxsize=256)
def _rates(model: str) -> tuple[float, float, float] | None:
    """For a token of input, of cached input and of output."""
    samples = (
        Usage(input_tokens=_SAMPLE),
        Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        Usage(output_tokens=_SAMPLE),
    )
    try:
        prices = [calc_price(usage, model.rpartition("/")[2]).total_price for usage in samples]
    except LookupError:
        return None
    fresh, cached, output = (float(price) / _SAMPLE for price in prices)
    return (fresh, cached, output) if any(prices) else None


def estimate(turn: Turn) -> float | None:
    """None if its tokens or its model are not known."""
    sent, written = turn.usage.input_tokens, turn.usage.output_tokens
    if sent is None or written is None or not (turn.model and (rates := _rates(turn.model))):
        return None
    cached = min(turn.usage.cached_tokens or 0, sent)
    return sum(n * rate for n, rate in zip((sent - cached, cached, written), rates, strict=True))


def total(amounts: Iterable[float | None]) -> float | None:
    """None if any of them is."""
    listed = list(amounts)
    return None if None in listed else sum(filter(None, listed))


def spent_on(turn: Turn) -> float | None:
    """With its judges. What was not reported is estimated."""
    own = estimate(turn) if turn.usage.cost_usd is None else turn.usage.cost_usd
    judges = (j.estimated_cost_usd if j.cost_usd is None else j.cost_usd for j in turn.judges)
    return total([own, *judges])
