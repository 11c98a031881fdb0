"""The files that a command or a piece of code names."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

_MOST_WORDS, _MOST_MATCHES, _LARGEST_SCRIPT = 5000, 5000, 200_000
_SCRIPTS = (".py", ".sh", ".R", ".r", ".sql", ".js", ".mjs", ".jl")
_WRITTEN = re.compile(r"""(?<![-=])>>?[ \t]*(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|]+)""")
_QUOTED = re.compile(r"""(?=(['"`])([^'"`\n]{1,250}?)\\?\1)""")
_BARE = re.compile(r"""(?:\\ |[^\s'"`=:@,;()<>|&{}\\])+""")
#: Programs and libraries differ from machine to machine, and are nobody's data.
_INSTALLED = re.compile(
    r"^/(usr|bin|sbin|lib\w*|proc|sys|dev|nix)/|/bin/[^/.]*[\d.]*$"
    r"|/(site-packages|dist-packages|node_modules|\.git|__pycache__)/"
)

#: Gives the place of a path as the text spells it.
type Locate = Callable[[str], str]


def is_installed(path: str) -> bool:
    return bool(_INSTALLED.search(path)) and not path.startswith("/usr/src/")


def _words(text: str) -> list[str]:
    bare = (word.replace("\\ ", " ").rstrip(".?!") for word in _BARE.findall(text))
    words = dict.fromkeys([*(quoted for _, quoted in _QUOTED.findall(text)), *bare])
    return [word for word in words if 0 < len(word) < 1000 and "\0" not in word][:_MOST_WORDS]


def _paths(text: str, locate: Locate) -> Iterator[str]:
    moves = re.findall(r"""\bcd +(?:"([^"]+)"|'([^']+)'|([^\s;&|]+))""", text)
    for folder in dict.fromkeys(["", *map("".join, moves[:5])]):
        for word in _words(text):
            path = locate(os.path.join(folder, word))
            if re.search(r"\*[^/]*\.\w+$|\w/\*$", word) and word.count("*") < 3:
                yield from islice(glob.iglob(path), _MOST_MATCHES)
            else:
                yield path


def named_in(command: str, locate: Locate, exists: Callable[[str], bool]) -> set[str]:
    """Also those that its scripts name, but not where it sends its output."""

    def existing(text: str) -> set[str]:
        return {path for path in _paths(text, locate) if exists(path) and not is_installed(path)}

    found = existing(_WRITTEN.sub(" ", command))
    for script in [path for path in sorted(found) if path.endswith(_SCRIPTS)][:20]:
        if re.search(
            rf"(?:python[\d.]*|\bsh|bash|Rscript|node|julia|run|<|\./) ?\S*{_name(script)}", command
        ):
            with suppress(OSError), open(script, errors="replace") as file:
                found |= existing(file.read(_LARGEST_SCRIPT))
    return found


def _name(path: str) -> str:
    return re.escape(os.path.basename(path))
