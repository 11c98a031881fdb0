"""Running a command to its end, for its exit code and the last of what it printed."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from acp_magic.processes.process import Process

_KEPT = 1 << 16
_STOP_POLL_S = 0.05


class Finished(NamedTuple):
    #: Negative if a signal ended it; None if it was stopped or timed out.
    code: int | None
    #: The end of both streams, as they arrived.
    output: str
    timed_out: bool


def run(
    command: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: threading.Event | None = None,
) -> Finished:
    """`command` starts with a program's path, `env` is its whole environment, its input is closed.

    Whatever it leaves running is ended.
    """
    output, codes, exited = "", list[int](), threading.Event()

    def keep(_stream: str, text: str) -> None:
        nonlocal output
        output = (output + text)[-_KEPT:]

    def on_exit(code: int) -> None:
        codes.append(code)
        exited.set()

    deadline = math.inf if timeout is None else time.monotonic() + timeout
    process = Process(command, cwd, env, on_output=keep, on_exit=on_exit)
    process.start()
    try:
        process.close_input()
        while not exited.wait(min(_STOP_POLL_S, deadline - time.monotonic())):
            stopped = stop is not None and stop.is_set()
            if stopped or time.monotonic() >= deadline:
                process.stop()
                process.wait()
                return Finished(None, output, timed_out=not stopped)
    finally:
        process.stop()
    return Finished(codes[0], output, timed_out=False)
