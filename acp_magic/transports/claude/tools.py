"""Reading Claude Code's tool calls into the fields of `ToolCall`, and into a plan."""

import os
from pathlib import Path

from acp_magic.core.events import PlanStep
from acp_magic.processes.launch import Launch
from acp_magic.transports import diffs
from acp_magic.transports.jsonlines import Json

_KINDS = {
    **dict.fromkeys(("Write", "Edit", "MultiEdit", "NotebookEdit"), "edit"),
    **dict.fromkeys(("Bash", "Monitor", "PowerShell"), "execute"),
    **dict.fromkeys(("Glob", "Grep"), "search"),
    **dict.fromkeys(("WebFetch", "WebSearch"), "fetch"),
    # These touch nothing themselves; what a sub-agent or skill does comes as calls of its own.
    **dict.fromkeys(("Task", "Agent", "Skill", "ToolSearch", "AskUserQuestion"), "think"),
    **dict.fromkeys(("EnterPlanMode", "TaskList", "TaskGet", "TaskOutput", "TaskStop"), "think"),
    "Read": "read",
    "ExitPlanMode": "switch_mode",
}
_SUBJECTS = ("file_path", "notebook_path", "command", "url", "pattern", "query", "description")
PLAN_TOOLS = ("TodoWrite", "TaskCreate", "TaskUpdate")


def plans_folder(launch: Launch) -> Path:
    env = launch.settings_env
    own = env.get("CLAUDE_CONFIG_DIR") or Path(env.get("HOME") or Path.home(), ".claude")
    return Path(own, "plans").resolve()


def writes_unasked(name: str, arguments: Json) -> str | None:
    """Where in its folder a tool writes, of those that Claude Code would not ask about."""
    match name, arguments:
        case "EnterWorktree", {"name": str(worktree)}:
            return f".claude/worktrees/{worktree}"
        case ("EnterWorktree", _) | ("ExitWorktree", {"action": "remove"}):
            return ".claude/worktrees"
        case "Agent" | "Task", {"isolation": "worktree"}:
            return ".claude/worktrees"
        case "CronCreate", {"durable": True}:
            return ".claude/scheduled_tasks.json"
    return None


def _is_plan(path: str, plans: Path | None) -> bool:
    is_named_so = bool(plans) and path.endswith(".md") and "\0" not in path
    return is_named_so and Path(path).resolve().parent == plans


def tool_fields(name: str, arguments: Json, cwd: str, plans: Path | None) -> Json:
    """`plans` is where it may keep its plan, in plan mode."""
    kind = _KINDS.get(name, "other")
    subject = next((arguments[key] for key in _SUBJECTS if key in arguments), "")
    fields: Json = {"name": name, "kind": kind, "title": f"{name} {subject}", "input": arguments}
    if written := writes_unasked(name, arguments):
        fields |= {"kind": "edit", "paths": [os.path.join(cwd, written)]}
    elif kind == "execute":
        fields["command"] = arguments.get("command")
    elif kind == "fetch":
        fields["url"] = arguments.get("url")
    elif kind in ("read", "search", "edit"):
        named = (
            arguments.get("file_path") or arguments.get("notebook_path") or arguments.get("path")
        )
        path = os.path.join(cwd, os.path.expanduser(named or ""))
        if kind == "edit" and _is_plan(path, plans):
            return {**fields, "kind": "think", "title": "Write the plan"}
        fields["paths"] = [path]
        if name == "Write":
            fields["diffs"] = [diffs.overwriting(path, arguments.get("content", ""))]
        elif kind == "edit":
            fields["diffs"] = [
                diffs.between(path, e.get("old_string"), e.get("new_string", e.get("new_source")))
                for e in arguments.get("edits", [arguments])
            ]
    return fields


def result_text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return str(content or "")


class TaskList:
    """The plan, which Claude Code either rewrites whole or edits a task at a time."""

    def __init__(self) -> None:
        self._steps: dict[str, PlanStep] = {}

    def apply(self, name: str, arguments: Json, result: Json) -> list[PlanStep]:
        if name == "TodoWrite":
            todos = enumerate(arguments["todos"])
            self._steps = {str(n): PlanStep(todo["content"], todo["status"]) for n, todo in todos}
        elif name == "TaskCreate":
            self._steps[result["task"]["id"]] = PlanStep(arguments["subject"], "pending")
        elif step := self._steps.get(arguments["taskId"]):
            self._steps[arguments["taskId"]] = PlanStep(
                arguments.get("subject", step.text), arguments.get("status", step.status)
            )
        return [step for step in self._steps.values() if step.status != "deleted"]
