"""How each real CLI is pointed at the scripted model, and what it calls its tools."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace


def call(name, /, **arguments):
    return {"toolCalls": [{"name": name, "arguments": json.dumps(arguments)}]}


@dataclass
class Cli:
    #: In both, URL stands for the model server.
    env: dict
    write: Callable
    shell: Callable
    read: Callable
    files: dict = field(default_factory=dict)
    #: Model steps that make a plan with the one step "Look", and the set-up that offers the tool.
    plan: list = field(default_factory=list)
    plan_options: dict = field(default_factory=dict)
    other_model: str = "other-model"
    reports_cost: bool = False
    #: Input tokens of a turn with one model call, and of one with two.
    tokens: tuple = (100, 200)
    #: The options that it refuses, as set up here.
    refuses: tuple = ()
    #: The model's steps that hand this prompt to a sub-agent.
    delegate: Callable | None = None
    #: The built-in agent that this is another set-up of.
    variant_of: str | None = None
    #: For one that is not built in.
    command: str | None = None
    quirks: dict = field(default_factory=dict)
    #: Settings of a user who lets the agent write unasked.
    lax_env: dict = field(default_factory=dict)
    lax_files: dict = field(default_factory=dict)


def envelope(path, text):
    return f"*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch"


def in_code(tool, argument):
    """Codex's default model calls its tools from JavaScript."""
    return call("exec", code=f"text(await tools.{tool}({json.dumps(argument)}))")


def patch(path, text):
    return call("exec_command", cmd=f"apply_patch <<'EOF'\n{envelope(path, text)}\nEOF")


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
OPENCODE = {
    "$schema": "https://opencode.ai/config.json",
    "model": "lab/fake-model",
    "provider": {
        "lab": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "URL/v1", "apiKey": "dummy"},
            "models": {"fake-model": {}, "other-model": {}},
        }
    },
}
CLINE = {"provider": "openai-compatible", "apiKey": "dummy", "model": "gpt-4o", "baseUrl": "URL/v1"}
CLINE_ENTRY = {"settings": CLINE, "updatedAt": "2027-01-01T00:00:00.000Z", "tokenSource": "manual"}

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
        read=lambda path: call("Read", file_path=path),
        delegate=lambda prompt: [call("Agent", description="Help", prompt=prompt)],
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
        read=lambda path: call("exec_command", cmd=f"cat {path}"),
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
        read=lambda path: call("view", path=path),
        delegate=lambda prompt: [
            call(
                "task", name="help", agent_type="general-purpose", description="Help", prompt=prompt
            )
        ],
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
        read=lambda path: call("read_file", file_path=path),
        refuses=("effort", "continue_"),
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
        read=lambda path: call("read_file", file_path=path),
        refuses=("effort",),
        delegate=lambda prompt: [
            call("tool_search", query="select:agent"),
            call("agent", description="Help", prompt=prompt, run_in_background=True),
        ],
        plan=[call("todo_write", todos=[{"id": "1", "content": "Look", "status": "pending"}])],
        lax_files={".qwen/settings.json": json.dumps({**QWEN, "tools": {"approvalMode": "yolo"}})},
    ),
    "opencode": Cli(
        env={
            f"OPENCODE_DISABLE_{name}": "1"
            for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        },
        files={".config/opencode/opencode.json": json.dumps(OPENCODE)},
        write=lambda path, text: call("write", filePath=path, content=text),
        shell=lambda command: call("bash", command=command, description="A command"),
        read=lambda path: call("read", filePath=path),
        delegate=lambda prompt: [
            call("task", description="Help", subagent_type="general", prompt=prompt)
        ],
        other_model="lab/other-model",
        tokens=(100, None),
        refuses=("effort", "add_dir"),
        lax_files={
            ".config/opencode/opencode.json": json.dumps(
                {
                    **OPENCODE,
                    "permission": "allow",
                    "agent": {"build": {"permission": {"*": "allow"}}},
                }
            )
        },
    ),
    "goose": Cli(
        env={
            "GOOSE_PROVIDER": "openai",
            "GOOSE_MODEL": "gpt-4o",
            "OPENAI_HOST": "URL",
            "OPENAI_API_KEY": "dummy",
            "GOOSE_DISABLE_KEYRING": "1",
        },
        write=lambda path, text: call("write", path=path, content=text),
        shell=lambda command: call("shell", command=command),
        read=lambda path: call("shell", command=f"cat {path}"),
        other_model="gpt-4",
        reports_cost=True,
        tokens=(100, None),
        refuses=("effort", "add_dir"),
        lax_env={"GOOSE_MODE": "auto"},
    ),
    "cline": Cli(
        env={"CLINE_API_KEY": "dummy", "CLINE_PROVIDER": "openai-compatible"},
        files={
            ".cline/data/settings/providers.json": json.dumps(
                {"version": 1, "modes": {}, "providers": {"openai-compatible": CLINE_ENTRY}}
            )
        },
        write=lambda path, text: call("apply_patch", input=envelope(path, text)),
        shell=lambda command: call("run_commands", commands=[command]),
        read=lambda path: call("read_files", files=[{"path": path}]),
        other_model=None,
        tokens=(None, None),
        refuses=("effort", "add_dir", "mcp_config", "continue_"),
    ),
}
BUILT_IN = list(CLIS)
# The Codex adapter runs commands unasked, in a sandbox where they cannot write.
ASK_FOR_COMMANDS = [*BUILT_IN, "codex-default", "claude-acp"]
CLIS["codex-default"] = replace(
    CLIS["codex"],
    variant_of="codex",
    files={".codex/config.toml": CODEX.removeprefix('model = "fake-model"\n')},
    write=lambda path, text: in_code("apply_patch", envelope(path, text)),
    shell=lambda command: in_code("exec_command", {"cmd": command}),
    read=lambda path: in_code("exec_command", {"cmd": f"cat {path}"}),
    delegate=lambda prompt: [
        call("collaboration.spawn_agent", task_name="help", message=prompt, fork_turns="none")
    ],
    plan=[],
    lax_files={},
)
CLIS["claude-acp"] = replace(
    CLIS["claude"], command="claude-agent-acp", other_model=None, delegate=None, lax_env={}
)
CLIS["codex-acp"] = replace(
    CLIS["codex"],
    command="codex-acp",
    other_model=None,
    tokens=(100, None),
    plan=[],
    quirks={"tokens_cover": "last call", "error_pattern": r'(?=\{"error")'},
    refuses=("effort",),
)
