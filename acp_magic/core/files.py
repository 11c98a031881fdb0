"""Writing a file so that a failure leaves what was there."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def replace_file(path: Path, content: Iterable[bytes]) -> None:
    """By way of a spare file. A link stays a link, and the file keeps its permissions."""
    target = Path(os.path.realpath(path))
    spare = target.with_name(f".acp-magic-{os.urandom(8).hex()}")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with spare.open("xb") as file:
            if target.is_file():
                shutil.copymode(target, spare)
            file.writelines(content)
            file.flush()
            os.fsync(file.fileno())
        spare.replace(target)
    finally:
        spare.unlink(missing_ok=True)
