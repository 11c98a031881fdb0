"""Cline."""

from acp_magic.core.agent import Agent

AGENT = Agent(
    "cline",
    ["cline", "--acp"],
    name="Cline",
    reports_tokens=False,
    install="npm install -g cline",
    login="cline auth",
    packages=["cline", "@cline/cli-linux-x64", "@cline/cli-linux-arm64"],
    version_command="cline --version",
    state=["~/.cline", "$CLINE_DIR", "$CLINE_DATA_DIR"],
    # Otherwise it leaves a daemon behind.
    env={"CLINE_SESSION_BACKEND_MODE": "local"},
    ignores=["mcp-config", "images"],
    usual_mode="act",
    tool_kinds={"apply_patch": "edit"},
)
