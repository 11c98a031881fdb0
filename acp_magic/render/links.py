"""Where an agent's link leads: to the web, to a file in its folder, or nowhere."""

import posixpath
import re
lazy from urllib.parse import quote, unquote

from acp_magic.core.turn import Turn

_WEB = r"(?i)(https?|mailto):"
_SCHEME = r"[^/?#]*:"
#: As in notes.md:12, notes.md:12:3, notes.md:12-20 and notes.md#L12. No viewer takes these.
_LINE = r"(:\d+([:-]\d+)?|#L\d[-:LC\d]*)$"


def target(destination: str, turn: Turn) -> str | None:
    """A file's link is relative to the notebook, which is how Jupyter opens it."""
    if re.match(_WEB, destination):
        return destination
    path = re.sub(_LINE, "", re.sub(r"(?i)^file:(//(localhost)?)?", "", destination))
    path, hash_sign, fragment = path.partition("#")
    # On Windows a path has backslashes, and in a URL a slash before its drive.
    path, folder = (each.replace("\\", "/") for each in (unquote(path), turn.cwd))
    path = re.sub(r"^/(?=[A-Za-z]:)", "", path).removeprefix(folder.rstrip("/") + "/")
    if not path or path.startswith(("/", "~")) or re.match(_SCHEME, path):
        return None
    return quote(posixpath.normpath(f"{turn.folder_link}/{path}")) + hash_sign + quote(fragment)
