"""Writing a report to a file for other people to read."""

import os
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.core.files import replace_file
from acp_magic.render.export import Report

Destination = str | os.PathLike[str]

_FORMS = {".html": Report.html, ".md": Report.markdown}


def destination(path: Destination) -> Path:
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in _FORMS:
        raise BadInput(f"Cannot export to {str(path)!r}: the name must end in .html or .md.")
    return Path(os.path.expanduser(path))


def write(report: Report, path: Path) -> Path:
    text = _FORMS[path.suffix.lower()](report)
    try:
        replace_file(path, [text.encode()])
    except OSError as error:
        raise BadInput(f"Cannot export to {path}: {error.strerror}.") from None
    return path
