"""OpenCode."""

from acp_magic.agents.builtin.opencode.dialect import Acp
from acp_magic.agents.builtin.opencode.permissions import ask_first, deny
from acp_magic.core.agent import Agent

__all__ = ["AGENT", "Acp", "deny"]

AGENT = Agent(
    "opencode",
    ["opencode", "acp"],
    name="OpenCode",
    install="npm install -g opencode-ai",
    login="opencode auth login",
    packages=["opencode-ai"],
    version_command="opencode --version",
    state=["$XDG_CONFIG_HOME/opencode", "$XDG_DATA_HOME/opencode", "$XDG_STATE_HOME/opencode"],
    password_env=["OPENCODE_SERVER_PASSWORD"],
    settings_args=["debug", "config"],
    asking_env=ask_first,
    deny_format="opencode",
    dialect=Acp,
    reports_cost=True,
    tokens_cover="last call",
    fallback_model_pattern="opencode/",
)
