"""Failures that say nothing of an agent's skill: which to try again, and when to give up."""

import re
from collections import Counter

from acp_magic.core.errors import AcpError, AgentFailed, AgentNotFound, LoginRequired
from acp_magic.sessions.targets import Target

FIRST_DELAY_S, _LONGEST_DELAY_S = 2.0, 60.0
#: This many runs in a row that used up their retries show that the failure lasts.
_MOST_IN_A_ROW = 3

_USED_UP = re.compile(
    r"(?i)usage limit|hit your \w* ?limit|insufficient.(quota|credit|balance)|credit balance"
    r"|exceeded your current quota|quota.exhausted|daily quota"
)
_PASSING = re.compile(
    r"(?i)rate.?limit|too many requests|overloaded|resource.exhausted|high demand"
    r"|internal server error|service unavailable|bad gateway|gateway time.?out"
    r"|(status|code|error|http)\W{1,4}(429|50[0234]|529)\b"
    r"|connection (error|reset|refused)|ECONN(RESET|REFUSED)|fetch failed|stream disconnected"
)


def lasts(error: AcpError | None) -> bool:
    used_up = isinstance(error, AgentFailed) and _USED_UP.search(str(error))
    return isinstance(error, AgentNotFound | LoginRequired) or bool(used_up)


def is_outage(error: AcpError | None) -> bool:
    """A crash or a time-out is none: it counts against the agent."""
    return lasts(error) or (isinstance(error, AgentFailed) and bool(_PASSING.search(str(error))))


def delay_before(retry: int) -> float:
    return min(FIRST_DELAY_S * 2.0 ** min(retry - 1, 10), _LONGEST_DELAY_S) if retry else 0.0


class Outages:
    def __init__(self, retries: int) -> None:
        self._retries = retries
        self._in_a_row = Counter[Target]()
        self._lasting: dict[Target, AcpError] = {}

    def reason_to_skip(self, target: Target) -> AcpError | None:
        """A new error each time, as each belongs to one reply."""
        error = self._lasting.get(target)
        return error and type(error)(f"Not started, after an earlier run's error: {error}")

    def deserves_retry(self, target: Target, error: AcpError | None, retried: int) -> bool:
        """To be called for every run that has ended."""
        if error is None or not is_outage(error):
            self._in_a_row[target] = 0
            return False
        if retried < self._retries and not lasts(error) and target not in self._lasting:
            return True
        self._in_a_row[target] += 1
        if lasts(error) or self._in_a_row[target] >= _MOST_IN_A_ROW:
            self._lasting.setdefault(target, error)
        return False
