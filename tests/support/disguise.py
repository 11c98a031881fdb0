"""Shows acp-magic's own modules the standard library of another platform.

Other libraries still see the real one, as they could not run here on their Windows or BSD code.
"""

import builtins
import re
import sys
import types

_LINUX = (
    r"copy_file_range|epoll|eventfd.*|fdatasync|memfd_create|pidfd_.*|pipe2|posix_f.*|sched_.*"
    r"|splice|waitid|.*xattr|O_(DIRECT|NOATIME|PATH|TMPFILE)|POLLRDHUP|SIG(PWR|RTM..)"
)
_POSIX = (
    r"fork.*|register_at_fork|posix_spawn.*|killpg|wait[34]?|W[A-Z]+|[gs]et(e?[ug]id|sid|pg.+)"
    r"|[gs]et_blocking|fchmod|f?chown|mkfifo|openpty|p(read|write)v?|statvfs|sysconf|uname"
    r"|O_(CLOEXEC|DIRECTORY|NO(CTTY|FOLLOW|NBLOCK))|poll|POLL.+|PIPE_BUF|AF_UNIX"
    r"|SIG(ALRM|CHLD|CONT|HUP|KILL|PIPE|QUIT|STOP|USR.|WINCH|XFSZ)|alarm|setitimer|pthread_.*"
)
_POSIX_MODULES = {"fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"}


class _Disguised(types.ModuleType):
    def __init__(self, module, missing):
        super().__init__(module.__name__)
        self._module, self._missing = module, missing

    def __getattr__(self, name):
        if re.fullmatch(self._missing, name):
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        return getattr(self._module, name)


def disguise(platform):
    """As `win32`, or as a POSIX system that is not Linux. Call it before importing acp-magic."""
    windows = platform == "win32"
    missing = f"{_LINUX}|{_POSIX}" if windows else _LINUX
    names = ("os", "select", "signal", "socket", "sys")
    shown = {name: _Disguised(__import__(name), missing) for name in names}
    shown["sys"].platform = platform
    shown["os"].name = "nt" if windows else "posix"
    real_import = builtins.__import__

    def disguised_import(name, *arguments, **keywords):
        module = real_import(name, *arguments, **keywords)
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("acp_magic"):
            return module
        if windows and name in _POSIX_MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}")
        return shown.get(module.__name__, module)

    builtins.__import__ = disguised_import
