"""The built-in agents that speak a protocol. Each is launched so that it asks before it writes."""

from acp_magic.agents.agent import Agent

_MODEL_FLAG = ["--model", "{model}"]

AGENTS = (
    Agent(
        "claude",
        [
            *("claude", "--print", "--verbose", "--include-partial-messages"),
            *("--input-format", "stream-json", "--output-format", "stream-json"),
            *("--permission-prompt-tool", "stdio", "--permission-mode", "default"),
        ],
        "claude",
        name="Claude Code",
        install="npm install -g @anthropic-ai/claude-code",
        login="claude auth login",
        packages=["@anthropic-ai/claude-code"],
        version_command="claude --version",
        drop_env=["CLAUDECODE"],
        model_args=_MODEL_FLAG,
        resume_args=["--resume", "{id}"],
    ),
    Agent(
        "codex",
        ["codex", "app-server"],
        "codex",
        name="Codex",
        install="npm install -g @openai/codex",
        login="codex login",
        packages=["@openai/codex"],
        version_command="codex --version",
    ),
    Agent(
        "copilot",
        ["copilot", "--acp"],
        name="GitHub Copilot",
        install="npm install -g @github/copilot",
        login="copilot login",
        packages=["@github/copilot"],
        version_command="copilot --version",
        version_pattern=r"GitHub Copilot CLI (\d[\w.-]*\w)",
        has_lookalikes=True,
        drop_env=["COPILOT_ALLOW_ALL"],
        model_args=_MODEL_FLAG,
        cumulative_tokens=True,
        status_pattern=r"(Info|Warning): \S",
        error_pattern=r"Error: (?=\S)",
    ),
    Agent(
        "gemini",
        ["gemini", "--acp", "--approval-mode", "default"],
        name="Gemini CLI",
        install="npm install -g @google/gemini-cli",
        login="gemini",
        packages=["@google/gemini-cli"],
        version_command="gemini --version",
        model_args=_MODEL_FLAG,
        command_in_title=True,
        status_pattern=r"\[MODE_UPDATE\] ",
    ),
    Agent(
        "qwen",
        ["qwen", "--acp", "--approval-mode", "default"],
        name="Qwen Code",
        install="npm install -g @qwen-code/qwen-code",
        login="qwen",
        packages=["@qwen-code/qwen-code"],
        version_command="qwen --version",
        # Choosing a model over the protocol would rewrite the user's settings file.
        model_args=_MODEL_FLAG,
    ),
)
