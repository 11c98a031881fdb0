"""All that makes a turn the same as a recorded one. It is part of the recording format."""

import os
from pathlib import Path
from typing import Any

from acp_magic.core.options import DEFAULTS
from acp_magic.processes.launch import Launch
from acp_magic.recordings.keys import UNREAD, Request
from acp_magic.turns.run import Run
lazy from acp_magic.turns.check_identity import identity
lazy from acp_magic.workspaces.fingerprint import fingerprint
lazy from acp_magic.workspaces.selection import Selection


def request_of(run: Run, launch: Launch) -> Request:
    """Parts that are not set are left out, so that an option added later changes no old key."""
    conversation, options, is_first = run.conversation, run.options, not run.reply.earlier
    folder, isolation = conversation.folder, conversation.isolation
    # Under --isolate only the first turn starts from the user's files; the rest follow it.
    files = isolation.origin.fingerprint if isolation and is_first else None
    check, check_timeout = options["check"], options["check_timeout"]
    if callable(check):
        how = {"with_values": bool(isolation), "whole": bool(run.recording)}
        check = run.check_identity or identity(check, **how)
    elif check and not isolation:
        chosen = folder, options["exclude"], options["share"]
        files = fingerprint(Selection(*chosen)) if run.recording else UNREAD
    parts: dict[str, Any] = {
        "agent": launch.agent.id,
        "model": launch.model,
        "effort": launch.effort,
        "mode": options["mode"],
        "args": list(launch.args),
        "env": dict(launch.env),
        "add_dir": [Path(os.path.relpath(path, folder)).as_posix() for path in launch.add_dirs],
        "mcp": sorted(launch.mcp_servers),
        "allow": sorted(set(options["allow"])),
        "deny": sorted(set(options["deny"])),
        "allow_all": options["allow_all"],
        "check": check,
        "check_timeout": check and check_timeout != DEFAULTS["check_timeout"] and check_timeout,
        "protect": sorted(options["protect"]),
        "no_sandbox": launch.wants_sandbox is False,
        "attached": {one.name: one.digest[:16] for one in options["attachments"]},
        "tools": sorted(tool.name for tool in options["offered"]),
        "reopened": is_first and conversation.history.inherited,
        "setup": isolation and isolation.setup,
        "files": files,
        "shared_folder": run.policy.shares_folder,
        "repeat": run.repeat,
        "copy": run.duplicate,
        "prompt": run.turn.prompt,
    }
    return {name: value for name, value in parts.items() if value}
