"""What every check returns."""

from typing import NamedTuple


class Score(NamedTuple):
    #: None if the check could not run.
    passed: bool | None
    output: str = ""
    #: A sentence on why it could not run, or failed although nothing in its output says so.
    problem: str | None = None

    def failing(self, reason: str) -> Score:
        return Score(False, self.output, reason)


STOPPED = "The check was stopped."
REFUSED = Score(False, "The agent refused, so there is nothing to check.")
