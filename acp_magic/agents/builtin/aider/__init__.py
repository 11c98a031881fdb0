"""Aider, which has only a terminal interface."""

from pathlib import Path

from acp_magic.core.agent import Agent
from acp_magic.transports.hooked.transport import HookedTransport


class _Hooked(HookedTransport):
    hook = Path(__file__).with_name("hook.py")


AGENT = Agent(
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
    state=["~/.aider"],
    model_args=["--model", "{model}"],
    # It would drop the setting for a model that is not on its list.
    effort_args=["--reasoning-effort", "{effort}", "--no-check-model-accepts-settings"],
    mode_args=["--chat-mode", "{mode}"],
    consent="asks",
    plan_mode="ask",
    dialect=_Hooked,
)
