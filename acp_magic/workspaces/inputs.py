"""A digest of all that a check command could read, to know whether it has to run again."""

import os
import re
import sysconfig
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.recordings.keys import digest
from acp_magic.recordings.lineage import ABSENT, UNKNOWN
from acp_magic.workspaces.naming import SCRIPTS, is_installed, named_in
from acp_magic.workspaces.own_files import is_our_table
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.states import SMALL, VOLATILE, Scan, state_of
from acp_magic.workspaces.survey import Survey

#: Variables that differ from one kernel or terminal to the next.
_PASSING = re.compile(
    r"_|(OLD)?PWD|SHLVL|TERM|COLUMNS|LINES|DISPLAY|WINDOW|TMUX|STY|PAGER|GIT_PAGER|MPLBACKEND"
    r"|(CLI|FORCE_)?COLOR|JPY_|JUPYTER|PYDEVD|VSCODE|SSH_|XDG_SESSION|DBUS_|PYTEST_(CURRENT|VERSION|XDIST)"
    r"|ACP_MAGIC_"
).match

#: Gives the state that counts for a file, from its path and its present state.
type Normalise = Callable[[str, str], str]


def _stamp(path: str) -> str:
    """Not the same on another machine, which costs no more than a check."""
    with suppress(OSError):
        return f"{os.path.getsize(path)} {os.path.getmtime(path)}"
    return ABSENT


def _below(path: str) -> dict[str, str]:
    states = Scan(path).states if os.path.isdir(path) else {path: UNKNOWN}
    return {p: _stamp(p) if state == UNKNOWN else state for p, state in states.items()}


def _packages(folder: Path) -> list[str]:
    places = [Path(sysconfig.get_path("purelib")), *folder.glob("*env/lib/*/site-packages")]
    return sorted(entry.name for place in places for entry in place.glob("*.dist-info"))


@lru_cache(maxsize=100_000)
def _far_paths(script: str, _state: str) -> list[str]:
    with suppress(OSError), open(script, errors="replace") as file:
        return re.findall(r"""['"]((?:~|\.\.)?/[^'"\n\0]{1,250})['"]""", file.read(200_000))
    return []


def _outside(selection: Selection, states: Mapping[str, str]) -> dict[str, str]:
    """The files that the folder's code names, and the modules on PYTHONPATH."""
    scripts = [path for path in states if path.endswith(SCRIPTS)]
    named = {
        os.path.normpath(selection.cwd / os.path.expanduser(path))
        for script in scripts
        for path in _far_paths(script, states[script])
    }
    found = {
        path: _stamp(path) for path in named if not is_installed(path) and os.path.isfile(path)
    }
    for folder in filter(os.path.isabs, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        found |= {path: state for path, state in _below(folder).items() if path.endswith(".py")}
    return {p: state for p, state in found.items() if not Path(p).is_relative_to(selection.origin)}


def of_folder(selection: Selection, normalise: Normalise = lambda _, state: state) -> str | None:
    """Ignored, hidden and shared files too. None if there are too many to look through."""
    origin, states, links = selection.origin, {}, {}
    with suppress(AcpError, OSError):
        if not selection.commit:
            survey = Survey(selection, origin)
            states = {
                at: state_of(at) if size < SMALL else _stamp(at)
                for at, size in survey.files.values()
            }
            links = survey.links
        for path in (*selection.shared, *selection.hidden):
            states |= _below(str(origin / path))
        counted = (
            (os.path.relpath(path, origin), first, os.access(path, os.X_OK))
            for path, state in sorted((states | _outside(selection, states)).items())
            if (first := normalise(path, state)) not in (ABSENT, VOLATILE)
            and not is_our_table(path)
        )
        variables = {name: value for name, value in os.environ.items() if not _PASSING(name)}
        return digest([selection.commit, list(counted), links, variables, _packages(origin)])
    return None


def of_command(check: str, selection: Selection, folder: str | None) -> str | None:
    """`folder` is what `of_folder` gave. This adds what that leaves out and the command names."""
    check = os.path.expandvars(check)
    if folder is None or "nbval" in check or "nbmake" in check:
        return None

    def locate(word: str) -> str:
        return os.path.normpath(selection.cwd / os.path.expanduser(word))

    states = {}
    for path in sorted(named_in(check, locate, os.path.exists)):
        is_inside = Path(path).is_relative_to(selection.origin)
        if path.endswith(".ipynb") or is_our_table(path):
            states[path] = _stamp(path)
        elif not (is_inside or selection.origin.is_relative_to(path)):
            states |= _below(path)
    return digest([folder, check, sorted(states.items())])
