"""All that makes a turn the same as a recorded one. It is part of the recording format."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp_magic.core.checks import Judge, OneCheck, by_name, name_of
from acp_magic.core.options import DEFAULTS, Options
from acp_magic.processes.launch import Launch
from acp_magic.recordings.privacy import Privacy
from acp_magic.turns.run import Run
lazy from acp_magic.recordings.keys import Request, check_label, digest
lazy from acp_magic.recordings.paths import with_placeholders
lazy from acp_magic.workspaces.naming import SCRIPTS
lazy from acp_magic.workspaces.states import state_of


def _public_digest(value: object, privacy: Privacy) -> str:
    return digest(with_placeholders(privacy.redactor.data(value), privacy.own_folders))[:16]


def request_of(run: Run, launch: Launch) -> Request:
    """Parts that are not set are left out, so that an option added later changes no old key."""
    conversation, options, is_first = run.conversation, run.options, not run.reply.earlier
    folder, isolation, privacy = conversation.folder, conversation.isolation, conversation.privacy
    parts: dict[str, Any] = {
        "agent": launch.agent.id,
        "model": launch.model,
        "effort": launch.effort,
        "mode": options["mode"],
        "args": list(launch.args),
        "env": dict(launch.env),
        "add_dir": [Path(os.path.relpath(path, folder)).as_posix() for path in launch.add_dirs],
        "mcp": {
            name: _public_digest(getattr(server, "written", None), privacy)
            for name, server in launch.mcp_servers.items()
        },
        "allow": sorted(set(options["allow"])),
        "deny": sorted(set(options["deny"])),
        "allow_all": options["allow_all"],
        "no_sandbox": launch.wants_sandbox is False,
        "attached": {one.name: one.digest[:16] for one in options["attachments"]},
        "looks": {one.name: one.look[:16] for one in options["attachments"] if one.look},
        "tools": {tool.name: _public_digest(tool.source, privacy) for tool in options["offered"]},
        "reopened": is_first and conversation.history.inherited,
        "setup": isolation and isolation.setup,
        # Only the first turn starts from the user's files; the rest follow it.
        "files": isolation and is_first and isolation.origin.files_found.code,
        "shared_folder": run.policy.shares_folder,
        "repeat": run.repeat,
        "copy": run.duplicate,
        "prompt": privacy.said.without_copies(run.turn.prompt),
    }
    return {name: value for name, value in parts.items() if value}


def server_targets(servers: Mapping[str, Any], privacy: Privacy) -> dict[str, str]:
    """With their variables filled in. One that cannot start here may still be replayed."""

    def target(server: Any) -> str:
        arguments = server.get("args", [])
        words = (word for word in (server.get("command", ""), *arguments) if word.endswith(SCRIPTS))
        scripts = [os.path.join(privacy.folder, word) for word in words]
        settings = [server.get(key) for key in ("url", "headers", "env")]
        return _public_digest([arguments, settings, list(map(state_of, scripts))], privacy)

    return {name: target(one) for name, one in servers.items() if "problem" not in one}


def _label(check: OneCheck) -> str:
    if isinstance(check, Judge):
        # A target's arguments and variables may be secret, and are not in its name.
        settings = digest(repr(tuple(check.agent)))[:8] * (not isinstance(check.agent, str))
        return f"--judge {check.agent}{settings} --pass-at {check.pass_at:g} {check.rubric}"
    return name_of(check)


def label_of_check(options: Options) -> str:
    """It may hold secrets and paths."""
    checks = by_name(options["check"]).items()
    label = "; ".join(f"{name}: " * bool(name) + _label(one) for name, one in checks)
    label += f" --solution {options['solution']}" if label and options["solution"] else ""
    timeout = options["check_timeout"] * (options["check_timeout"] != DEFAULTS["check_timeout"])
    return label and check_label(label, timeout, options["protect"])
