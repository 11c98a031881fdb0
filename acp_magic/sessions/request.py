"""What was asked, in the form that a recording finds it by: the same on any machine."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from acp_magic.agents.launch import Launch
from acp_magic.core.options import Options
from acp_magic.recordings.recording import digest

Request = dict[str, Any]


def _function(function: Callable[..., Any]) -> str:
    """Its name, its source, and the plain values that it reads from outside."""
    name = getattr(function, "__name__", type(function).__name__)
    try:
        source = inspect.getsource(function).strip()
        found = inspect.getclosurevars(function)
    except (OSError, TypeError):
        return name
    outside = {**found.globals, **found.nonlocals}.items()
    plain = {k: repr(v) for k, v in outside if isinstance(v, str | int | float)}
    return f"{name} {digest([source, plain])[:8]}"


def describe(prompt: str, launch: Launch, folder: str, options: Options, **more: object) -> Request:
    """Parts that are not set are left out, so that an option added later changes no old key."""
    check = options.check
    parts = {
        "agent": launch.agent.id,
        "model": launch.model,
        "effort": launch.effort,
        "mode": options.mode,
        "args": list(launch.args),
        "env": dict(launch.env),
        "add_dir": [os.path.relpath(path, folder) for path in launch.add_dirs],
        "mcp": sorted(launch.mcp_servers),
        "allow": sorted(set(options.allow or ())),
        "deny": sorted(set(options.deny or ())),
        "allow_all": options.allow_all,
        "check": _function(check) if callable(check) else check,
        "attached": {attachment.name: attachment.digest[:16] for attachment in options.attachments},
        "tools": sorted(tool.name for tool in options.offered),
        **more,
        "prompt": prompt,
    }
    return {name: value for name, value in parts.items() if value}
