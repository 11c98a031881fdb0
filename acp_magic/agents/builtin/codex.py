"""Codex. Its protocol is in transports/codex."""

import hashlib
import json
from collections.abc import Mapping, Sequence

from acp_magic.core.agent import Agent
from acp_magic.processes.launch import Extras
lazy from acp_magic.agents import hooks
lazy from acp_magic.rules import Rule

_TOOL_KINDS = {"view_image": "read", "spawn_agent": "think"}


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    own = hooks.home(env, "CODEX_HOME", ".codex") / "config.toml"
    hooks.require_enabled(
        [own, *hooks.in_project(cwd, ".codex/config.toml")], r"(?m)^[^#\n]*(\b|_)hooks\s*=\s*false"
    )
    command = hooks.command(denied, cwd, _TOOL_KINDS)
    hook = {"async": False, "command": command, "timeout": hooks.TIMEOUT_S, "type": "command"}
    # It runs only hooks whose hash is trusted. This trusts ours alone, and only in this process.
    identity = {"event_name": "pre_tool_use", "hooks": [hook]}
    digest = hashlib.sha256(
        json.dumps(identity, separators=(",", ":"), ensure_ascii=False).encode()
    )
    fields = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in hook.items())
    trust = f'{{trusted_hash="sha256:{digest.hexdigest()}"}}'
    settings = [
        f"hooks.PreToolUse=[{{hooks=[{{{fields}}}]}}]",
        f'hooks.state={{"/<session-flags>/config.toml:pre_tool_use:0:0"={trust}}}',
    ]
    if any(rule.kind == "url" for rule in denied):
        settings.append('web_search="disabled"')  # It runs at the provider, past any hook.
    return Extras([word for setting in settings for word in ("-c", setting)], hook=command)


AGENT = Agent(
    "codex",
    ["codex", "app-server"],
    "codex",
    name="Codex",
    install="npm install -g @openai/codex",
    login="codex login",
    packages=["@openai/codex"],
    version_command="codex --version",
    state=["~/.codex", "$CODEX_HOME"],
    deny_format="codex",
)
