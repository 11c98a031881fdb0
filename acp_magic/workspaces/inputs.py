"""A digest of all that a check command could read, to know whether it has to run again."""

import os
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from acp_magic.core.errors import AcpError
from acp_magic.recordings.keys import digest
from acp_magic.recordings.lineage import ABSENT, UNKNOWN
from acp_magic.workspaces.naming import named_in
from acp_magic.workspaces.own_files import is_our_table
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.states import SMALL, VOLATILE, Scan, state_of
from acp_magic.workspaces.survey import Survey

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


def of_folder(selection: Selection, normalise: Normalise = lambda _, state: state) -> str | None:
    """Ignored, hidden and shared files too. None if there are too many to look through."""
    origin, states = selection.origin, {}
    with suppress(AcpError, OSError):
        for location, size in () if selection.commit else Survey(selection, origin).files.values():
            states[location] = state_of(location) if size < SMALL else _stamp(location)
        for path in (*selection.shared, *selection.hidden):
            states |= _below(str(origin / path))
        counted = (
            (os.path.relpath(path, origin), first)
            for path, state in sorted(states.items())
            if (first := normalise(path, state)) not in (ABSENT, VOLATILE)
            and not is_our_table(path)
        )
        return digest([selection.commit, list(counted), _packages(origin)])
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
