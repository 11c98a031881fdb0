"""The files that a command or a piece of code names."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, islice
from pathlib import PurePosixPath

_MOST_WORDS, _MOST_MATCHES, _LARGEST_SCRIPT = 5000, 5000, 200_000
_MOST_SOURCE = 30_000_000
SCRIPTS = (".py", ".sh", ".R", ".r", ".sql", ".js", ".mjs", ".ts", ".jl")
_WRITTEN = re.compile(r"""(?<![^\s12&])>>?[ \t]*(?:"[^"\n]*"|'[^'\n]*'|[\w./~-]+)""")
_HERE = re.compile(r"\$(?:PWD|\{PWD\}|\(pwd\))")
_BRACES = re.compile(r"(?<=[\w/])\{[\w.-]*(?:,|\.\.)[\w.,-]*\}")
_RUNS = r"(?:python[\d.]*|\bsh|bash|Rscript|node|julia|run|<|\./)(?: -\S+)* ?\S*"
_QUOTED = re.compile(r"""(?=(['"`])([^'"`\n]{1,250}?)\\?\1)""")
_BARE = re.compile(r"""(?:\\ |[^\s'"`=:@,;()<>|&{}\\])+""")
#: Programs and libraries differ from machine to machine, and are nobody's data.
_INSTALLED = re.compile(
    r"^/(usr|bin|sbin|lib\w*|proc|sys|dev|nix)/|(env|conda\w*|\.local|(envs|versions)/[^/]+)/bin/"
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


def is_pattern(path: str) -> bool:
    return bool(re.search(r"\*[^/]*\.\w+$|/\*$", path)) and path.count("*") < 3


def matches(pattern: str) -> list[str]:
    return list(islice(glob.iglob(pattern), _MOST_MATCHES))


def _paths(text: str, locate: Locate) -> Iterator[str]:
    found = re.findall(r"""\bcd +(?:"([^"]+)"|'([^']+)'|([^\s;&|]+))""", text)
    moves = list(map("".join, found[:5]))
    # In code, a bare * is far more often a product.
    is_listing = re.search(r"\b(cat|head|tail|wc|grep|rg) [^;|&\n]*\*", text)
    for folder in dict.fromkeys(["", *moves, *accumulate(moves, os.path.join)]):
        yield from (locate(os.path.join(folder, w)) for w in _words(text) if w != "*" or is_listing)


def named_in(command: str, locate: Locate, exists: Callable[[str], bool]) -> set[str]:
    """Also those that its scripts name, but not where it sends its output.

    A pattern is among them too, beside what it matches.
    """

    def existing(text: str) -> set[str]:
        paths = {path for path in _paths(text, locate) if not is_installed(path)}
        patterns = set(filter(is_pattern, paths))
        paths.update(*map(matches, patterns))
        return patterns | {path for path in paths if exists(path) and not is_installed(path)}

    found = existing(_BRACES.sub("*", _HERE.sub(".", _WRITTEN.sub(" ", command))))
    for script in [path for path in sorted(found) if path.endswith(SCRIPTS)][:20]:
        if re.search(_RUNS + re.escape(os.path.basename(script)), command):
            with suppress(OSError), open(script, errors="replace") as file:
                found |= existing(file.read(_LARGEST_SCRIPT))
    return found


def source_in(files: Iterable[str]) -> str | None:
    """Their text; None if there is too much of it."""
    texts, room = [], _MOST_SOURCE
    for path in files:
        with suppress(OSError), open(path, errors="replace") as file:
            texts.append(file.read(_LARGEST_SCRIPT))
            if (room := room - len(texts[-1])) < 0:
                return None
    return "\n".join(texts)


def could_mean(source: str, path: str) -> bool:
    """Whether code could reach it: by its name, its folder's, or a name that it puts together."""
    file = PurePosixPath(path)
    computed = rf"([^\w-]|\$\w+){re.escape(file.suffix)}\b"
    return any(part in source for part in file.parts) or bool(re.search(computed, source))
