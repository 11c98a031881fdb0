"""The built-in agents that have only a terminal interface. A hook makes each of them ask."""

from acp_magic.agents.agent import Agent
from acp_magic.agents.dialects import Hooked

AGENTS = (
    Agent(
        "aider",
        [
            *("aider", "--no-pretty", "--no-fancy-input", "--no-gui", "--subtree-only"),
            *("--no-auto-commits", "--no-dirty-commits", "--no-gitignore"),
            *("--no-auto-lint", "--no-auto-test", "--no-detect-urls"),
            *("--no-watch-files", "--no-copy-paste", "--no-restore-chat-history"),
            *("--no-check-update", "--no-analytics"),
            *("--no-show-release-notes", "--no-show-model-warnings"),
            *("--chat-history-file", "{scratch}/chat.md"),
            *("--input-history-file", "{scratch}/input.txt"),
        ],
        "pty",
        name="Aider",
        install="uv tool install --python 3.12 aider-chat",
        login="aider",
        packages=["aider-chat"],
        version_command="aider --version",
        model_args=["--model", "{model}"],
        # It would drop the setting for a model that is not on its list.
        effort_args=["--reasoning-effort", "{effort}", "--no-check-model-accepts-settings"],
        mode_args=["--chat-mode", "{mode}"],
        consent="asks",
        plan_mode="ask",
        dialect=Hooked("aider"),
    ),
)

PYTHON_INTERPRETER = Agent(
    "interpreter",
    ["interpreter", "--plain", "--disable_telemetry"],
    "pty",
    name="Open Interpreter (Python)",
    install="uv tool install --python 3.11 open-interpreter --with 'setuptools<81'",
    login="interpreter",
    packages=["open-interpreter"],
    version_command="interpreter --version",
    version_pattern=r"Open Interpreter (\d+(?:\.\d+)+) \w",
    has_lookalikes=True,
    model_args=["--model", "{model}"],
    consent="asks",
    dialect=Hooked("interpreter"),
)
