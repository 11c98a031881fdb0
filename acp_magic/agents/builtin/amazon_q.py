"""Kiro, which was Amazon Q."""

from acp_magic.core.agent import Agent

AGENT = Agent(
    "amazon-q",
    ["kiro-cli", "acp"],
    name="Kiro (Amazon Q)",
    install="curl -fsSL https://cli.kiro.dev/install | bash",
    login="kiro-cli login",
    aliases=["q"],
    version_command="kiro-cli --version",
    state=["~/.kiro", "~/.aws/amazon[q]", "~/.aws/sso/cach[e]", "$XDG_DATA_HOME/kiro-cli"],
    version_pattern=r"^kiro-cli (\d\S+)",
    has_lookalikes=True,
    asking_config={"autopilot": "off"},
    signed_out_pattern="(?i)not logged in",
)
