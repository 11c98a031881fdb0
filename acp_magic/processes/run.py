"""Running a command to its end, for its exit code and the last of what it printed."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from acp_magic.processes.process import Process

_STOP_POLL_S = 0.05


class Finished(NamedTuple):
    #: Negative if a signal ended it; None if it was stopped or timed out.
    code: int | None
    #: The end of both streams, as they arrived.
    output: str
    timed_out: bool
    #: The end of standard output alone.
    stdout: str


def run(
    command: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: threading.Event | None = None,
    *,
    kept: int = 1 << 16,
) -> Finished:
    """`command` starts with a program's path, `env` is its whole environment, its input is closed.

    Whatever it leaves running is ended. The last `kept` characters of its output are returned.
    """
    output, stdout, exited = "", "", threading.Event()

    def keep(stream: str, text: str) -> None:
        nonlocal output, stdout
        output = (output + text)[-kept:]
        if stream == "stdout":
            stdout = (stdout + text)[-kept:]

    deadline = math.inf if timeout is None else time.monotonic() + timeout
    process = Process(command, cwd, env, on_output=keep, on_exit=lambda _: exited.set())
    process.start()
    try:
        process.close_input()
        while not exited.wait(min(_STOP_POLL_S, deadline - time.monotonic())):
            stopped = stop is not None and stop.is_set()
            if stopped or time.monotonic() >= deadline:
                process.stop()
                process.wait()
                return Finished(None, output, not stopped, stdout)
    finally:
        process.stop()
    return Finished(process.exit_code, output, False, stdout)
