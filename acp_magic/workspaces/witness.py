"""Notes what a check's own Python does that its exit status would not tell.

Like redirect.py, this is written where any Python 3 reads it as it starts.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

#: One that Python does not set aside for debuggers, coverage or profilers.
_TOOL = 4


def watch_check() -> None:
    folder = os.environ.get("ACP_MAGIC_RESULTS")
    # What a test starts is that test's affair.
    if not folder or "PYTEST_VERSION" in os.environ or hasattr(os._exit, "__code__"):
        return
    # It names pytest's report, so that a check may run pytest more than once.
    os.environ["ACP_MAGIC_STARTED"] = str(time.time())
    pid, leave = os.getpid(), os._exit

    def note(file: str) -> None:
        if os.getpid() == pid:
            with open(os.path.join(folder, "exits"), "ab") as notes:
                notes.write(os.fsencode(os.path.abspath(file)) + b"\0")

    def _exit(status: int) -> None:
        try:
            if status == 0:
                note(sys._getframe(1).f_code.co_filename)
        finally:
            leave(status)

    def unwound(code: "CodeType", _: int, error: BaseException) -> None:
        leaves = code.co_name == "<module>" and isinstance(error, SystemExit) and not error.code
        imported = leaves and sys._getframe(1).f_globals.get("__name__") != "__main__"
        if imported and "PYTEST_VERSION" not in os.environ:
            note(code.co_filename)

    os._exit = _exit  # type: ignore[assignment]
    if hasattr(sys, "monitoring") and not sys.monitoring.get_tool(_TOOL):
        sys.monitoring.use_tool_id(_TOOL, "acp-magic")
        sys.monitoring.register_callback(_TOOL, sys.monitoring.events.PY_UNWIND, unwound)
        sys.monitoring.set_events(_TOOL, sys.monitoring.events.PY_UNWIND)
