"""Turning what a check function returns or raises into a score."""

import inspect
import traceback
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

from acp_magic.core import places
from acp_magic.core.checks import CannotTell
from acp_magic.core.events import CHECK_RAISED
from acp_magic.core.score import Score
from acp_magic.scoring.code import asserts, returns_a_value


def score_of(function: Callable[[Any], Any], reply: Any) -> Score:
    try:
        verdict = function(reply)
    except CannotTell as error:
        return Score(None, "", str(error))
    except BaseException as error:
        # pytest.fail raises a Failed, which is no Exception.
        if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
            return Score(False, str(error))
        raised = f"{type(error).__name__}: {error}"
        if _is_the_checks_fault(error):
            return _broken(f"It raised {raised}")
        return Score(False, "", f"{CHECK_RAISED} {raised}")
    kind = type(verdict).__name__
    # Other values are refused, as (False, "why") and "FAIL" are true to Python.
    if kind in ("bool", "Match"):
        return Score(bool(verdict))
    if isinstance(verdict, Real | Decimal):
        # Ten times 0.1, added up, is a full score.
        if not 0 <= (number := round(float(verdict), 9)) <= 1:
            return _broken(f"It returned {verdict}, and a score runs from 0 to 1.")
        return Score(number == 1, graded=number if 0 < number < 1 else None)
    if verdict is None:
        if returns_a_value(function):
            return Score(False, "It returned None.")
        # With a forgotten `return`, every answer would pass.
        return Score(True) if asserts(function) else _broken("It has no `return` and no `assert`.")
    if inspect.iscoroutine(verdict):
        verdict.close()
    return _broken(f"It returned a {kind}, not True, False or a score from 0 to 1.")


def _broken(sign: str) -> Score:
    return Score(None, "", f"The check itself is broken. {sign}")


def _is_the_checks_fault(error: BaseException) -> bool:
    _, *files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    if isinstance(error, TypeError):
        return not files  # The call itself failed, so the signature is wrong.
    # Whether a local was bound can depend on the answer.
    if not isinstance(error, NameError | ImportError) or isinstance(error, UnboundLocalError):
        return False
    # The agent's own code may be at fault: an answer given to exec(), or a module in its copy.
    files.append(getattr(error, "path", None) or "")
    return not any(
        file != files[0] and (file.startswith("<string>") or places.COPIES in file)
        for file in files
    )
