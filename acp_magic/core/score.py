"""What every check returns."""

from collections.abc import Collection, Mapping
from typing import NamedTuple


class Judged(NamedTuple):
    """Who gave a model-labelled score, and what all its attempts cost."""

    judge: str
    cost_usd: float | None = None
    estimated_cost_usd: float | None = None


class Score(NamedTuple):
    #: None if the check could not run.
    passed: bool | None
    output: str = ""
    #: A sentence on why it could not run, or failed although nothing in its output says so.
    problem: str | None = None
    #: From 0 to 1, if it said more than yes or no.
    graded: float | None = None
    judged: Judged | None = None
    #: Of named checks: each one's name and score.
    parts: tuple[tuple[str, Score], ...] = ()

    @property
    def value(self) -> float | None:
        if self.parts:
            known = [value for _, part in self.parts if (value := part.value) is not None]
            return sum(known) / len(known) if len(known) == len(self.parts) else None
        if self.passed is None:
            return None
        return float(self.passed) if self.graded is None else self.graded

    @property
    def by_name(self) -> dict[str, Score]:
        """A check that stands alone has an empty name."""
        return dict(self.parts) or {"": self}

    def failing(self, reason: str) -> Score:
        return Score(False, self.output, reason)


def all_pass(verdicts: Collection[bool | None]) -> bool | None:
    """None if none has failed, and one is unknown or there are none."""
    return False if False in verdicts else None if None in verdicts or not verdicts else True


def combined(by_name: Mapping[str, Score]) -> Score:
    """All must pass. The inverse of `Score.by_name`."""
    if "" in by_name:
        return by_name[""]
    passed = all_pass([score.passed for score in by_name.values()])
    problems = (f"{name}: {score.problem}" for name, score in by_name.items() if score.problem)
    return Score(passed, "", " ".join(problems) or None, parts=tuple(by_name.items()))


STOPPED = "The check was stopped."
REFUSED = Score(False, "The agent refused, so there is nothing to check.")
