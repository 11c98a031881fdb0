"""Running a short command for what it prints."""

import threading
from collections.abc import Mapping, Sequence

from acp_magic.processes.process import Process

_KEPT = 1 << 16


def capture(command: Sequence[str], cwd: str, env: Mapping[str, str], timeout: float) -> str:
    """The start of what it printed on both streams within `timeout`. Its input is closed."""
    printed = {"stdout": "", "stderr": ""}
    exited = threading.Event()

    def keep(stream: str, text: str) -> None:
        printed[stream] = (printed[stream] + text)[:_KEPT]

    process = Process(command, cwd, env, on_output=keep, on_exit=lambda _: exited.set())
    process.start()
    process.close_input()
    try:
        exited.wait(timeout)
    finally:
        process.stop()
    return "\n".join(printed.values())
