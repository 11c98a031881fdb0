"""What every check returns."""

from typing import NamedTuple


class Score(NamedTuple):
    #: None if the check could not run.
    passed: bool | None
    output: str = ""
    #: A sentence on why it could not run, or did not finish.
    problem: str | None = None


STOPPED = "The check was stopped."
