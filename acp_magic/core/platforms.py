"""What Windows cannot do."""

import os

from acp_magic.core.errors import AcpError

NEEDS_WSL = (
    "Agents need Linux or macOS. On Windows, run Jupyter inside WSL. Recordings replay without it."
)


def require_posix() -> None:
    if os.name != "posix":
        raise AcpError(NEEDS_WSL)
