"""Claude Code. Its protocol is in transports/claude."""

from collections.abc import Mapping, Sequence

from acp_magic.core.agent import Agent
from acp_magic.processes.launch import Extras
from acp_magic.transports.acp.tools import meta_of, text_or_none
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
lazy from acp_magic.rules import Rule


class Acp(AcpTransport):
    """For its makers' adapter, claude-agent-acp."""

    def _tool_name(self, call: Json) -> str | None:
        return text_or_none(meta_of(call, "claudeCode").get("toolName"))

    def _parent_of(self, update: Json) -> str | None:
        named = text_or_none(meta_of(update, "claudeCode").get("parentToolUseId"))
        return named or super()._parent_of(update)


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    """Nothing to add: its transport is shown every tool call before it runs."""
    return Extras()


AGENT = Agent(
    "claude",
    [
        *("claude", "--print", "--verbose", "--include-partial-messages"),
        *("--input-format", "stream-json", "--output-format", "stream-json"),
        *("--permission-prompt-tool", "stdio"),
    ],
    "claude",
    name="Claude Code",
    install="npm install -g @anthropic-ai/claude-code",
    login="claude auth login",
    packages=["@anthropic-ai/claude-code"],
    version_command="claude --version",
    state=["~/.claude", "~/.claude.json", "$CLAUDE_CONFIG_DIR"],
    # Without this, nothing says when the last of its sub-agents has been heard.
    env={"CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1"},
    drop_env=["CLAUDECODE"],
    model_args=["--model", "{model}"],
    effort_args=["--effort", "{effort}"],
    mode_args=["--permission-mode", "{mode}"],
    add_dir_args=["--add-dir={folder}"],
    mcp_args=["--mcp-config={file}"],
    resume_args=["--resume", "{id}"],
    continue_args=["--continue"],
    usual_mode="default",
    deny_format="claude",
    reports_cost=True,
)
