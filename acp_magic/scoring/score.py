"""What every check returns."""

from typing import NamedTuple


class Score(NamedTuple):
    #: None if the check could not run.
    passed: bool | None
    output: str = ""
    #: A sentence on why it could not run, did not finish, or raised.
    problem: str | None = None


STOPPED = "The check was stopped."
REFUSED = Score(False, "The agent refused, so there is nothing to check.")
