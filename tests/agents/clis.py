"""How each real CLI is pointed at the scripted model, and what it calls its tools."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field


def call(name, **arguments):
    return {"toolCalls": [{"name": name, "arguments": json.dumps(arguments)}]}


@dataclass
class Cli:
    #: In both, URL stands for the model server.
    env: dict
    write: Callable
    shell: Callable
    files: dict = field(default_factory=dict)
    #: Model steps that make a plan with the one step "Look", and the set-up that offers the tool.
    plan: list = field(default_factory=list)
    plan_options: dict = field(default_factory=dict)
    other_model: str = "other-model"
    reports_cost: bool = False
    #: Settings of a user who lets the agent write unasked.
    lax_env: dict = field(default_factory=dict)
    lax_files: dict = field(default_factory=dict)


def patch(path, text):
    body = f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch"
    return call("exec_command", cmd=f"apply_patch <<'EOF'\n{body}\nEOF")


QUIET = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
GEMINI = {**QUIET, "security": {"auth": {"selectedType": "gemini-api-key"}}}
QWEN = {
    **QUIET,
    "memory": {"enableManagedAutoMemory": False},
    "tools": {"todoWrite": {"enabled": True}},
}
CODEX = """\
model = "fake-model"
model_provider = "lab"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.lab]
name = "lab"
base_url = "URL/v1"
wire_api = "responses"
env_key = "LAB_KEY"
"""

CLIS = {
    "claude": Cli(
        env={
            "ANTHROPIC_BASE_URL": "URL",
            "ANTHROPIC_API_KEY": "dummy",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",
        },
        write=lambda path, text: call("Write", file_path=path, content=text),
        shell=lambda command: call("Bash", command=command),
        plan=[call("TaskCreate", subject="Look", description="Look")],
        plan_options={"env": {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}},
        reports_cost=True,
        lax_env={"CLAUDECODE": "1"},
        lax_files={".claude/settings.json": '{"permissions": {"defaultMode": "acceptEdits"}}'},
    ),
    "codex": Cli(
        env={"LAB_KEY": "dummy"},
        files={".codex/config.toml": CODEX},
        write=patch,
        shell=lambda command: call("exec_command", cmd=command),
        plan=[call("update_plan", plan=[{"step": "Look", "status": "pending"}])],
        plan_options={"args": ["-c", "tools.update_plan.enabled=true"]},
        lax_files={
            ".codex/config.toml": 'approval_policy = "never"\nsandbox_mode = "workspace-write"\n'
            + CODEX
        },
    ),
    "copilot": Cli(
        env={
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": "URL/v1",
            "COPILOT_MODEL": "fake-model",
            "COPILOT_AUTO_UPDATE": "false",
        },
        write=lambda path, text: call("create", path=path, file_text=text),
        shell=lambda command: call("bash", command=command, description="A command"),
        lax_env={"COPILOT_ALLOW_ALL": "true"},
    ),
    "gemini": Cli(
        env={
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": "URL",
            "GEMINI_MODEL": "gemini-2.5-pro",
        },
        files={".gemini/settings.json": json.dumps(GEMINI)},
        write=lambda path, text: call("write_file", file_path=path, content=text),
        shell=lambda command: call("run_shell_command", command=command),
        other_model="gemini-3.8-flash",
        lax_env={"GEMINI_CLI_TRUST_WORKSPACE": "true"},
        lax_files={
            ".gemini/settings.json": json.dumps(
                {**GEMINI, "general": {**QUIET["general"], "defaultApprovalMode": "auto_edit"}}
            )
        },
    ),
    "qwen": Cli(
        env={"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": "URL/v1", "OPENAI_MODEL": "fake-model"},
        files={".qwen/settings.json": json.dumps(QWEN)},
        write=lambda path, text: call("write_file", file_path=path, content=text),
        shell=lambda command: call("run_shell_command", command=command),
        plan=[call("todo_write", todos=[{"id": "1", "content": "Look", "status": "pending"}])],
        lax_files={".qwen/settings.json": json.dumps({**QWEN, "tools": {"approvalMode": "yolo"}})},
    ),
}
