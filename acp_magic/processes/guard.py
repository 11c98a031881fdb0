"""Runs one command and sees that neither it nor its descendants outlive their owner.

A killed kernel runs no clean-up, so this script does it from outside. It holds one end of a
socket, the lifeline; when the other end closes, for whatever reason, it ends the whole tree.
It writes two lines on the lifeline: the command's pid, then its exit code.

    Arguments: LIFELINE_FD PSUTIL_FOLDER RULESET_FD SCRATCH COMMAND...

RULESET_FD, unless empty, is a Landlock ruleset that confines the command, and not the guard.
SCRATCH, unless empty, is a folder to remove at the end, as it may hold secrets.
Every agent and check waits for it, so it gets by on modules that are written in C where it can.
"""

import _signal as signal  # type: ignore[import-not-found]
import sys
lazy import _ctypes
lazy import contextlib
lazy import fcntl
lazy import posix
lazy import select
lazy import termios
lazy import time

lazy import psutil

GRACE_S = 4.0
_PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 36, 38
_SYS_LANDLOCK_RESTRICT_SELF = 446


def call_c(name: str, *arguments: int) -> int:
    function = _ctypes.dlsym(_ctypes.dlopen(None), name)  # type: ignore[arg-type]
    return int(_ctypes.call_function(function, arguments))


def adopt_orphans() -> None:
    """Make daemons that detach from the command our children, so that they can be found."""
    if sys.platform == "linux":
        call_c("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def confine(ruleset: int) -> None:
    call_c("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    if call_c("syscall", _SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0):
        raise OSError(0, "the system refused its sandbox. --no-sandbox goes without one")
    posix.close(ruleset)


def start(command: list[str], ruleset: str) -> int:
    if pid := posix.fork():
        return pid
    try:
        posix.setsid()
        if posix.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)  # So that Ctrl-C and /dev/tty work.
        # Python and ipykernel ignore these, and an ignored signal stays so across exec.
        for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if ruleset:
            confine(int(ruleset))
        posix.execv(command[0], command)
    except OSError as error:
        posix.write(2, f"Cannot run {command[0]}: {error.strerror}\n".encode())
    finally:
        posix._exit(127)


class Guard:
    def __init__(self, lifeline: int, pid: int) -> None:
        self.lifeline, self.pid = lifeline, pid
        self.running = True
        self.told_to_stop = False
        self.signals, writer = posix.pipe()
        posix.set_blocking(writer, False)

        signal.set_wakeup_fd(writer)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "told_to_stop", True))

    def report(self, number: int) -> None:
        try:
            posix.write(self.lifeline, b"%d\n" % number)
        except OSError:
            self.told_to_stop = True

    def reap(self) -> bool:
        """Collect the children that have ended, and say whether any is left."""
        try:
            while (ended := posix.waitpid(-1, posix.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.running = False
                    self.report(posix.waitstatus_to_exitcode(ended[1]))
        except ChildProcessError:
            return False
        return True

    def sleep(self, seconds: float | None, *also: int) -> list[int]:
        ready = select.select([self.signals, *also], [], [], seconds)[0]
        if self.signals in ready:
            posix.read(self.signals, 512)
        return ready

    def watch(self) -> None:
        while self.reap() and self.running and not self.told_to_stop:
            if self.lifeline in self.sleep(None, self.lifeline):
                return

    def end_all(self) -> None:
        deadline = time.monotonic() + GRACE_S
        # A subreaper with no child has no descendant, and need not wait for psutil's import.
        is_subreaper = sys.platform == "linux"
        if is_subreaper and self.running:
            posix.kill(self.pid, signal.SIGTERM)
            self.sleep(0.05)
        if is_subreaper and not self.reap():
            return
        warned = {psutil.Process(self.pid)} if is_subreaper and self.running else set()
        while True:
            self.reap()
            # Without a subreaper an orphan leaves our tree, so those seen before are kept.
            left = {p for p in warned if p.is_running()}
            left.update(psutil.Process().children(recursive=True))
            overdue = time.monotonic() - deadline
            if not left or overdue > GRACE_S:
                break
            for process in left if overdue > 0 else left - warned:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(signal.SIGKILL if overdue > 0 else signal.SIGTERM)
            warned = left
            self.sleep(0.05)
        if not is_subreaper:
            with contextlib.suppress(OSError):
                posix.killpg(self.pid, signal.SIGKILL)


def main() -> None:
    given, psutil_folder, ruleset, scratch, *command = sys.argv[1:]
    sys.path.append(psutil_folder)
    # A copy is not inherited by the command, and has a number low enough for select().
    lifeline = posix.dup(int(given))
    posix.close(int(given))
    adopt_orphans()
    guard = Guard(lifeline, start(command, ruleset))
    nowhere = posix.open("/dev/null", posix.O_RDWR)
    for stream in (0, 1, 2):
        posix.dup2(nowhere, stream)
    guard.report(guard.pid)
    guard.watch()
    guard.end_all()
    if scratch:
        posix.execv("/bin/rm", ["rm", "-rf", scratch])
    posix._exit(0)
