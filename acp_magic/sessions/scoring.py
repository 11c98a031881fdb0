"""What comes after an answer: taking its patch, and checking it."""

import contextlib
import inspect
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.options import Options
from acp_magic.sessions.loop import in_background
from acp_magic.sessions.reply import Reply
lazy from acp_magic.workspaces import Workspace
lazy from acp_magic.workspaces.checks import run_check

_one_at_a_time = threading.Lock()
_checking = ContextVar("checking", default=False)


def changes_in(workspace: Workspace) -> ev.Changed:
    patch = workspace.changes()
    return ev.Changed(str(patch), list(patch.diffs), list(patch.test_files))


def by_command(
    options: Options, cwd: str, env: dict[str, str], stop: threading.Event
) -> ev.Checked:
    command = str(options.check)
    result = run_check(command, cwd, env, options.check_timeout, stop)
    return ev.Checked(command, result.passed, result.output, result.problem)


def _verdict(function: Callable[[Reply], Any], reply: Reply) -> tuple[bool | None, str, str | None]:
    try:
        verdict = function(reply)
    except BaseException as error:
        # pytest.fail raises a Failed, which is no Exception.
        if isinstance(error, AssertionError) or type(error).__name__ == "Failed":
            return False, str(error), None
        return None, "", f"It raised {type(error).__name__}: {error}"
    kind = type(verdict).__name__
    # (False, "why"), "FAIL" and a process that failed are all true to Python.
    if kind in ("bool", "Match") or (kind == "int" and verdict in (0, 1)):
        return bool(verdict), "", None
    if inspect.iscoroutine(verdict):
        verdict.close()
    return None, "", f"It returned {'None' if verdict is None else f'a {kind}'}, not True or False."


def by_function(
    function: Callable[[Reply], Any], reply: Reply, timeout: float, stop: threading.Event
) -> ev.Checked:
    """One at a time, as a user's function is seldom written for threads."""
    name = getattr(function, "__name__", "check")
    # A check that asks a judge, with a check of its own, already has its turn.
    with contextlib.nullcontext() if _checking.get() else _one_at_a_time:
        _checking.set(True)
        if not stop.is_set():
            future = in_background(partial(_verdict, function, reply))
            future.add_done_callback(lambda _: stop.set())
            stop.wait(timeout)
            if future.done():
                return ev.Checked(name, *future.result())
    return ev.Checked(name, None, "", f"It was still running after {timeout:g} s.")
