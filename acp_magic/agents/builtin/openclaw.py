"""OpenClaw."""

from acp_magic.core.agent import Agent

AGENT = Agent(
    "openclaw",
    ["openclaw", "acp"],
    name="OpenClaw",
    install="npm install -g openclaw --allow-scripts=openclaw",
    login="openclaw onboard",
    packages=["openclaw"],
    version_command="openclaw --version",
    state=["~/.openclaw"],
    # Its tools run in the user's gateway, which writes without asking whatever we do.
    consent="unasked",
    acts_elsewhere=True,
    ignores=["mcp-config"],
    signed_out_pattern="ACP bridge failed",
)
