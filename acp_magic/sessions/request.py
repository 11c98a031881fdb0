"""What was asked, in the form that a recording finds it by: the same on any machine."""

import os
from pathlib import Path
from typing import Any

from acp_magic.core.options import Options
from acp_magic.processes.launch import Launch
from acp_magic.recordings.recording import UNREAD

Request = dict[str, Any]


def describe(
    prompt: str, launch: Launch, folder: str, options: Options, check: str | None, **more: object
) -> Request:
    """Parts that are not set are left out, so that an option added later changes no old key."""
    parts = {
        "agent": launch.agent.id,
        "model": launch.model,
        "effort": launch.effort,
        "mode": options.mode,
        "args": list(launch.args),
        "env": dict(launch.env),
        "add_dir": [Path(os.path.relpath(path, folder)).as_posix() for path in launch.add_dirs],
        "mcp": sorted(launch.mcp_servers),
        "allow": sorted(set(options.allow or ())),
        "deny": sorted(set(options.deny or ())),
        "allow_all": options.allow_all,
        "check": check,
        "check_timeout": check
        and options.check_timeout != Options.check_timeout
        and options.check_timeout,
        "attached": {attachment.name: attachment.digest[:16] for attachment in options.attachments},
        "tools": sorted(tool.name for tool in options.offered),
        **more,
        "prompt": prompt,
    }
    return {name: value for name, value in parts.items() if value}


def is_known(request: Request) -> bool:
    """Whether it tells this turn from every other."""
    digests = request.get("files"), request.get("check"), *request.get("attached", {}).values()
    return UNREAD not in digests
