"""Reading a turn's tokens and cost from a Claude Code `result`."""

from acp_magic.core import events as ev
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.usage import number, usage

_INPUT_KEYS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def _total(models: list[Json], *keys: str) -> float:
    return sum(number(model.get(key)) or 0 for model in models for key in keys)


def usage_in(result: Json, cost: float | None) -> ev.Usage:
    match result:
        # Exact even in a reopened conversation, and it counts sub-agents.
        case {"model_usage_since_last_result": dict(by_model)} if by_model:
            models = [model for model in by_model.values() if isinstance(model, dict)]
            return usage(
                _total(models, *_INPUT_KEYS),
                _total(models, "outputTokens"),
                _total(models, "cacheReadInputTokens"),
                _total(models, "costUSD"),
            )
        case {"usage": dict(tokens)}:
            cache = _total([tokens], "cache_read_input_tokens", "cache_creation_input_tokens")
            given = number(tokens.get("input_tokens"))
            return usage(
                None if given is None else given + cache,
                tokens.get("output_tokens"),
                tokens.get("cache_read_input_tokens"),
                cost,
            )
    return ev.Usage(cost_usd=cost)
