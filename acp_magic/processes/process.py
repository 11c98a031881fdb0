"""One child process, read and written through pexpect by a thread of its own.

Both output streams are always drained and writes never block, so neither side can deadlock the
other. The child runs under guard.py, which ends it when we close its socket or die.
"""

import contextlib
import importlib.util
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO
lazy import termios

lazy import pexpect
lazy from pexpect.fdpexpect import fdspawn
lazy from pexpect.utils import poll_ignore_interrupts

from acp_magic.core.platforms import require_posix
lazy from acp_magic.processes import landlock, seatbelt
lazy from acp_magic.processes.sandbox import Sandbox

# Imported rather than run as a script, which would be compiled anew each time.
_RUN_GUARD = (
    f"import sys; sys.path.append({os.path.dirname(__file__)!a}); import guard; guard.main()"
)
_READ_SIZE = 1 << 16
_STDERR_TAIL = 1 << 16
# More than a pipe can hold; a descendant that keeps writing must not delay reporting the exit.
_LAST_READS = 64
# A terminal does not signal when its input has been read, so we poll.
_LOOK_AGAIN_MS = 1
# Wide, so that programs do not wrap the lines of an answer.
_TERMINAL_SIZE = (50, 1000)
# Nobody is there to answer a query for the cursor's position.
_TERMINAL_ENV = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}

_running: set[Process] = set()


def _close_lifelines_after_fork() -> None:
    """A forked worker that kept a lifeline open would keep the agent alive after the kernel."""
    for process in _running:
        process._descriptors.close()
        process.exit_code = -1
    _running.clear()


if os.name == "posix":
    os.register_at_fork(after_in_child=_close_lifelines_after_fork)


def _psutil_folder() -> str:
    spec = importlib.util.find_spec("psutil")
    assert spec is not None
    return str(Path(spec.origin or "").parents[1])


def _reader(fd: int) -> fdspawn[str]:
    return fdspawn(fd, encoding="utf-8", codec_errors="replace", use_poll=True)


def _open_terminal() -> tuple[int, int]:
    """Our end and the child's end of a pty that neither echoes nor cuts a line short."""
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    # Without ICANON, Ctrl-D is no end of file either.
    modes[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN)
    modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, _TERMINAL_SIZE)
    return ours, theirs


def _has_unread_input(terminal: int) -> bool:
    """Whether the child has yet to read something that was written to our end of its pty."""
    try:
        theirs = os.open(os.ptsname(terminal), os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
    except OSError:  # The child has locked or hung up its terminal.
        return False
    try:
        return bool(poll_ignore_interrupts([theirs], 0))
    finally:
        os.close(theirs)


def run_briefly(
    command: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    given: IO[bytes] | int = subprocess.DEVNULL,
) -> subprocess.CompletedProcess[bytes]:
    """For cp, rm and git, which end by themselves. A guard would take longer than they do."""
    require_posix()
    return subprocess.run(
        command, cwd=cwd, env=env, stdin=given, capture_output=True, start_new_session=True
    )


class Process:
    """Callbacks run on the process's thread. `on_exit` comes once, after all its output.

    With `terminal`, the child's three streams are one pty, and all it prints counts as stdout.
    The folder `scratch` goes when the child does, even if we have been killed.
    """

    def __init__(
        self,
        command: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        on_output: Callable[[str, str], None],
        on_exit: Callable[[int], None],
        terminal: bool = False,
        scratch: str = "",
        sandbox: Sandbox | None = None,
    ) -> None:
        require_posix()
        self.pid: int | None = None
        self.exit_code: int | None = None
        self.stderr = ""
        self._on_output, self._on_exit = on_output, on_exit
        self._unsent = bytearray()
        #: Input to send later, each piece once the child has read the one before.
        self._held: deque[str] = deque()
        self._closing_input = False
        self._lock = threading.Lock()
        if sandbox and sys.platform == "linux":
            with landlock.ruleset(sandbox) as rules:
                self._spawn([scratch, *command], cwd, env, terminal, rules.fileno())
        else:
            prefix = seatbelt.arguments(sandbox) if sandbox else []
            self._spawn([scratch, *prefix, *command], cwd, env, terminal)
        self._thread = threading.Thread(target=self._run, name="acp-magic process", daemon=True)

    def _spawn(
        self,
        arguments: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        terminal: bool,
        *ruleset: int,
    ) -> None:
        with contextlib.ExitStack() as theirs, contextlib.ExitStack() as ours:
            self._lifeline, far_end = socket.socketpair()
            ours.enter_context(self._lifeline)
            theirs.enter_context(far_end)
            if terminal:
                env = {**_TERMINAL_ENV, **env}
                from_stdout, stdout = _open_terminal()
                stdin, to_stdin = os.dup(stdout), os.dup(from_stdout)
            else:
                (stdin, to_stdin), (from_stdout, stdout) = os.pipe(), os.pipe()
            (from_stderr, stderr), (self._woken, self._wake) = os.pipe(), os.pipe()
            for fd in (stdin, stdout, stderr):
                theirs.callback(os.close, fd)
            for fd in (from_stdout, from_stderr, self._woken, self._wake):
                ours.callback(os.close, fd)
            os.set_blocking(to_stdin, False)
            unwrapped = ours.enter_context(contextlib.ExitStack())
            unwrapped.callback(os.close, to_stdin)
            guard = [sys.executable, "-I", "-S", "-c", _RUN_GUARD, str(far_end.fileno())]
            self._guard = subprocess.Popen(
                [*guard, _psutil_folder(), "".join(map(str, ruleset)), *arguments],
                stdin=stdin,
                stdout=stdout,
                stderr=stdout if terminal else stderr,
                cwd=cwd,
                env=env,
                pass_fds=[far_end.fileno(), *ruleset],
                # Out of the kernel's process group, to which an interrupt is sent.
                start_new_session=True,
            )
            # Only now, so that pexpect is imported while the child starts.
            self._stdin: fdspawn[bytes] = fdspawn(to_stdin)
            unwrapped.pop_all()
            ours.callback(self._stdin.close)
            self._descriptors = ours.pop_all()
        self._streams = {
            from_stdout: ("stdout", _reader(from_stdout)),
            from_stderr: ("stderr", _reader(from_stderr)),
        }
        _running.add(self)

    def start(self) -> None:
        """Begin calling back."""
        self._thread.start()

    def write(self, text: str, *later: str) -> None:
        """On a pty, each of `later` waits until all before it is read, or for the next write.

        Each must fit the terminal's buffer, as what waits behind a full one looks read.
        """
        with self._lock:
            if self.exit_code is None:
                backlog = bool(self._unsent)
                self._unsent += "".join([*self._held, text]).encode(errors="replace")
                self._held = deque(later)
                if not backlog and (self._send() or later):
                    os.write(self._wake, b".")

    def close_input(self) -> None:
        """Send end of file, once all that was written has gone."""
        with self._lock:
            self._closing_input = True
            if self.exit_code is None:
                os.write(self._wake, b".")

    def stop(self) -> None:
        """Have the guard send SIGTERM, then SIGKILL. Returns at once."""
        with self._lock, contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def wait(self, timeout: float | None = None) -> None:
        """Until the process and all its descendants are gone."""
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)

    @property
    def gone(self) -> bool:
        """Whether `wait` would return at once. From a callback it always does."""
        return threading.current_thread() is self._thread or not self._thread.is_alive()

    def _send(self) -> bool:
        """Write what fits, and say whether some is left."""
        try:
            del self._unsent[: self._stdin.send(bytes(self._unsent[:_READ_SIZE]))]
        except BlockingIOError:
            pass
        except OSError:
            self._unsent.clear()  # It has stopped reading; its exit or a deadline will say why.
        return bool(self._unsent)

    def _release_held(self) -> None:
        with self._lock:
            if self._held and not (self._unsent or _has_unread_input(self._stdin.child_fd)):
                self._unsent += self._held.popleft().encode(errors="replace")

    def _read(self, fd: int) -> bool:
        name, stream = self._streams[fd]
        try:
            text = stream.read_nonblocking(_READ_SIZE, timeout=0)
        except pexpect.TIMEOUT, BlockingIOError:
            return False
        except pexpect.EOF:
            del self._streams[fd]
            return False
        if name == "stderr":
            self.stderr = (self.stderr + text)[-_STDERR_TAIL:]
        self._on_output(name, text)
        return True

    def _pump(self) -> int:
        """Move bytes until the guard reports the exit code."""
        reports = b""
        while True:
            if self._held:
                self._release_held()
            poller = select.poll()
            # The pid is read first, so that it is known by the time of any output.
            for fd in (self._lifeline.fileno(), self._woken, *(self._streams if reports else ())):
                poller.register(fd, select.POLLIN)
            if self._unsent:
                poller.register(self._stdin.child_fd, select.POLLOUT)
            elif self._closing_input:
                with self._lock:
                    self._stdin.close()
            for fd, _ in poller.poll(_LOOK_AGAIN_MS if self._held else None):
                if fd in self._streams:
                    self._read(fd)
                elif fd == self._woken:
                    os.read(fd, 512)
                elif fd == self._stdin.child_fd:
                    with self._lock:
                        self._send()
                elif report := os.read(fd, 64):
                    reports += report
                    self.pid, *code = map(int, reports.split())
                    if code:
                        return code[0]
                else:
                    return self._guard_was_killed()

    def _guard_was_killed(self) -> int:
        if self.pid is not None:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        return self._guard.wait()

    def _run(self) -> None:
        code = -1
        try:
            code = self._pump()
            for fd in list(self._streams):
                for _ in range(_LAST_READS):
                    if not self._read(fd):
                        break
        finally:
            with self._lock:
                self.exit_code = code
                self._descriptors.close()
            _running.discard(self)
            self._on_exit(code)
            self._guard.wait()
