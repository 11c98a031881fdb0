"""Private copies of the user's folder, the patches made in them, and checks run on them."""

from acp_magic.workspaces.checks import CheckResult, run_check
from acp_magic.workspaces.fingerprint import fingerprint
from acp_magic.workspaces.patch import Patch
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.workspace import Workspace

__all__ = ["CheckResult", "Patch", "Selection", "Source", "Workspace", "fingerprint", "run_check"]
