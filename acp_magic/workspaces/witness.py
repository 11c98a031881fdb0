"""Notes what a check's own Python does that its exit status would not tell.

Like redirect.py, this is written where any Python 3 reads it as it starts.
"""

import os
import sys
import time


def watch_check() -> None:
    folder = os.environ.get("ACP_MAGIC_RESULTS")
    # What a test starts is that test's affair.
    if not folder or "PYTEST_VERSION" in os.environ or hasattr(os._exit, "__code__"):
        return
    # It names pytest's report, so that a check may run pytest more than once.
    os.environ["ACP_MAGIC_STARTED"] = str(time.time())
    pid, leave = os.getpid(), os._exit

    def _exit(status: int) -> None:
        try:
            if status == 0 and os.getpid() == pid:
                with open(os.path.join(folder, "exits"), "ab") as notes:
                    caller = os.path.abspath(sys._getframe(1).f_code.co_filename)
                    notes.write(os.fsencode(caller) + b"\0")
        finally:
            leave(status)

    os._exit = _exit  # type: ignore[assignment]
