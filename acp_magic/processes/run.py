"""Running a command to its end, for its exit code and the last of what it printed."""

import math
import threading
import time
from collections.abc import Mapping, Sequence
from io import StringIO
from typing import NamedTuple

from acp_magic.core.threads import STOP_POLL_S
from acp_magic.processes.process import Process
lazy from acp_magic.processes.sandbox import Sandbox

_KEPT = 1 << 16


class Finished(NamedTuple):
    #: Negative if a signal ended it; None if it was stopped or timed out.
    code: int | None
    #: The end of both streams, as they arrived.
    output: str
    timed_out: bool
    #: Empty, unless `most` was given.
    stdout: str
    #: The end of standard error.
    stderr: str


def run(
    command: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    timeout: float | None = None,
    stop: threading.Event | None = None,
    *,
    most: int | None = None,
    sandbox: Sandbox | None = None,
) -> Finished:
    """`command` starts with a program's path, `env` is its whole environment, its input is closed.

    Whatever it leaves running is ended. With `most`, all of its standard output is kept, and it is
    stopped if that passes so many characters.
    """
    output, stdout, exited = "", StringIO(newline=""), threading.Event()

    def keep(stream: str, text: str) -> None:
        nonlocal output
        output = (output + text)[-_KEPT:]
        if most and stream == "stdout" and stdout.tell() <= most:
            stdout.write(text)
            if stdout.tell() > most:
                process.stop()

    deadline = math.inf if timeout is None else time.monotonic() + timeout
    process = Process(
        command, cwd, env, on_output=keep, on_exit=lambda _: exited.set(), sandbox=sandbox
    )
    process.start()
    try:
        process.close_input()
        while not exited.wait(min(STOP_POLL_S, deadline - time.monotonic())):
            stopped = stop is not None and stop.is_set()
            if stopped or time.monotonic() >= deadline:
                process.stop()
                process.wait()
                return Finished(None, output, not stopped, stdout.getvalue(), process.stderr)
    finally:
        process.stop()
    return Finished(process.exit_code, output, False, stdout.getvalue(), process.stderr)
