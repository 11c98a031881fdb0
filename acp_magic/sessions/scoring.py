"""What comes after an answer: taking its patch, and checking it."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from acp_magic.core import events as ev
from acp_magic.core.options import Options
from acp_magic.sessions.reply import Reply

if TYPE_CHECKING:
    from acp_magic.workspaces import Workspace


def changes_in(workspace: "Workspace") -> ev.Changed:
    patch = workspace.changes()
    return ev.Changed(str(patch), list(patch.diffs), list(patch.test_files))


def by_command(
    options: Options, cwd: str, env: dict[str, str], stop: threading.Event
) -> ev.Checked:
    from acp_magic.workspaces.checks import run_check

    command = str(options.check)
    result = run_check(command, cwd, env, options.check_timeout, stop)
    return ev.Checked(command, result.passed, result.output, result.problem)


def by_function(function: Callable[[Reply], Any], reply: Reply) -> ev.Checked:
    name = getattr(function, "__name__", "check")
    try:
        verdict = function(reply)
        if verdict is None:
            return ev.Checked(name, None, "", "it returned None, not True or False")
        return ev.Checked(name, bool(verdict), "", None)
    except AssertionError as error:
        return ev.Checked(name, False, str(error), None)
    except Exception as error:
        return ev.Checked(name, None, "", f"it raised {type(error).__name__}: {error}")
