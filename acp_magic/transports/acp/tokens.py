"""A turn's token counts, from the several conventions that ACP agents report them in."""

from acp_magic.core.agent import Agent
from acp_magic.core.events import Usage
from acp_magic.transports.usage import RunningTotal, count

_KEYS = (
    *("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens"),
    *("thoughtTokens", "totalTokens"),
)


class TokenCounter:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._meters = {key: RunningTotal(from_zero=True) for key in _KEYS}

    def usage(self, reported: object) -> Usage | None:
        if not isinstance(reported, dict):
            return None
        if self._agent.tokens_cover == "session":
            reported = {k: m.increase(reported.get(k)) for k, m in self._meters.items()}
        given, written, cached, stored, thought, total = map(count, map(reported.get, _KEYS))
        cache, thought = (cached or 0) + (stored or 0), thought or 0
        # Only the total tells whether the two counts leave out cached input and thoughts.
        left_out = (total or 0) - (given or 0) - (written or 0)
        if given is not None and left_out in (cache, cache + thought):
            given, left_out = given + cache, left_out - cache
        if written is not None and (self._agent.thoughts_apart or left_out == thought):
            written += thought
        return Usage(given, written, cached)
