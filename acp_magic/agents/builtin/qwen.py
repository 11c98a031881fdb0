"""Qwen Code."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.core.errors import BadInput
from acp_magic.processes.launch import Extras
from acp_magic.processes.launcher import Launcher
from acp_magic.transports import forms, notices
from acp_magic.transports.acp.tools import content_text, meta_of
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls, RpcError
from acp_magic.transports.shapes import QUESTIONS, rpc_frames
lazy from acp_magic.agents import hooks
lazy from acp_magic.rules import Rule, Unenforceable

_FAILED_SERVERS = re.compile(r"MCP server\(s\) failed to start: (.+?)\.(?:\s|$)")
_HOOKS_STATUS = "qwen/status/workspace/hooks"
_SHAPES = rpc_frames(
    {"session/request_permission": {"toolCall?": {"_meta?": {"qwenQuestions?": QUESTIONS}}}}
)
_TOOL_KINDS = {
    **dict.fromkeys(("run_shell_command", "monitor"), "execute"),
    **dict.fromkeys(("read_file", "zoom_image"), "read"),
    **dict.fromkeys(("grep_search", "list_directory"), "search"),
    **dict.fromkeys(("write_file", "notebook_edit"), "edit"),
}
_VARIABLE = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
_ASKED = ("Edit", "enter_worktree", "exit_worktree")
# A model's own choice of the background beats every setting, but not a hook.
_TO_FOREGROUND = """\
import json, sys
call = json.load(sys.stdin.buffer)["tool_input"]
if call.get("run_in_background") and call.get("subagent_type") != "fork":
    change = {"hookEventName": "PreToolUse", "updatedInput": {**call, "run_in_background": False}}
    print(json.dumps({"hookSpecificOutput": change}))
"""


class Acp(AcpTransport):
    """It ends a prompt while its background work goes on, and later speaks without a prompt."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        #: The calls whose outcome its unprompted turn is reporting.
        self._reporting: set[str] = set()
        self._unasked: list[str] = []

    def _shapes(self) -> list[Any]:
        return [*super()._shapes(), _SHAPES]

    def _result_shapes(self) -> list[Any]:
        return [*super()._result_shapes(), {f"{_HOOKS_STATUS}?": {"hooks": [{"config": dict}]}}]

    def _on_opened(self) -> Calls:
        if command := self.launch.restrictions.hook:
            with contextlib.suppress(RpcError):
                status = yield _HOOKS_STATUS, {}
                enabled = (hook["config"] for hook in status["hooks"] if hook.get("enabled"))
                if not status.get("disabled") and any(c.get("command") == command for c in enabled):
                    return
            raise self.launch.hook_not_loaded()

    def _reset_turn(self) -> None:
        super()._reset_turn()
        #: The calls that started a background sub-agent, until the model has heard how it went.
        self._delegated: set[str] = set()
        #: The prompt has ended well, and the turn waits for those sub-agents.
        self._held = False
        self._cut = self._restarted = False

    def _request_permission(self, call: Json, respond: Callable[..., None]) -> None:
        if not (questions := meta_of(call).get("qwenQuestions")):
            super()._request_permission(call, respond)
            return
        form = forms.from_questions(questions)

        def answer(given: Json | None) -> None:
            texts = [", ".join(forms.as_list(given[f.name])) for f in form.fields if given]
            respond(given is not None, answers=dict(enumerate(texts)))

        self._out.inquire(form, answer)

    def _cancel(self) -> None:
        super()._cancel()
        if self._delegated:
            self.stop()  # A cancel does not reach the background.

    def _fields(self, call: Json) -> Json:
        fields, self._cut = super()._fields(call), False
        match call:
            case {"rawOutput": {"status": "background"}, "toolCallId": str(tool_id)}:
                self._delegated.add(tool_id)
                fields |= {"status": "in_progress", "output": None}
        return fields

    def _on_chunk(self, update: Json) -> None:
        source, task = meta_of(update).get("source"), meta_of(update, "backgroundTask")
        tool_id = str(task.get("toolUseId"))
        if not task:
            self._watch_for_restart(update)
            super()._on_chunk(update)
        elif source != "background_notification_response":
            if tool_id in self._delegated:
                done = task.get("status") == "completed"
                self._out.tool(tool_id, status="completed" if done else "failed")
            if tool_id in self._delegated and source == "background_notification":
                self._reporting.add(tool_id)
                self._out.new_paragraph()
        elif self._reporting:
            super()._on_chunk(update)
        else:
            self._out.limits.count_answer(text := content_text(update["content"]))
            self._unasked.append(text)

    def _watch_for_restart(self, update: Json) -> None:
        """At the length limit it asks the model again: to go on, or from the start.

        Nothing says which, and the only sign is that no usage came for the call before.
        """
        call = meta_of(update, "executionLifecycle")
        if call.get("phase") == "ended" and "subagentId" not in call:
            self._cut = call.get("outcome") == "success"
        elif "usage" in meta_of(update):
            self._cut = False
        elif self._cut and content_text(update["content"]) and not self._parent_of(update):
            self._restarted |= bool(self._out.mark())

    def _on_notification(self, method: str, params: Json) -> None:
        if method != "_qwencode/end_turn":
            super()._on_notification(method, params)
            return
        if text := "".join(self._unasked):
            self._out.emit(ev.Notice(notices.unasked(self.agent.name, text)))
        self._delegated -= self._reporting
        self._unasked, self._reporting = [], set()
        if self._held:
            self._end("ok")

    def _end(self, status: ev.Status) -> None:
        self._held = status == "ok" and bool(self._delegated)
        if self._held:
            return
        for names in _FAILED_SERVERS.findall(self.launcher.stderr):
            for name in names.split(", "):
                self._out.server_started(name, failed=True)
        if self._restarted and status == "ok":
            self._out.notice("The answer hit the length limit, and may repeat itself from there.")
            status = "truncated"
        super()._end(status)


def _defaults_file(env: Mapping[str, str]) -> Path:
    return Path(env.get(_VARIABLE) or Path(_FOLDER, "system-defaults.json"))


def _extras(env: Mapping[str, str], hook: str = "") -> Extras:
    """System defaults that make sub-agents ask, and run `hook` before each tool call.

    In a trusted folder sub-agents edit unasked, and in the background they cannot ask at all.
    """
    path = _defaults_file(env)
    commands = {"^agent$": shlex.join([sys.executable, "-I", "-S", "-c", _TO_FOREGROUND]), "": hook}
    try:  # Our file takes the place of the machine's defaults, so it must carry them on.
        settings = json.loads(path.read_bytes()) if path.exists() else {}
        settings.setdefault("agents", {})["defaultBackground"] = False
        # Each would cost a model call that is neither shown nor counted.
        settings.setdefault("ui", {})["enableFollowupSuggestions"] = False
        settings.setdefault("permissions", {}).setdefault("ask", []).extend(_ASKED)
        settings.setdefault("hooks", {}).setdefault("PreToolUse", []).extend(
            {"matcher": tools, "hooks": [{"type": "command", "command": command}]}
            for tools, command in commands.items()
            if command
        )
    except OSError, ValueError, AttributeError, TypeError:
        raise BadInput(
            f"Qwen Code's settings in {path} are not plain JSON. Fix that file."
        ) from None
    files = {"qwen.json": json.dumps(settings)}
    return Extras(env={_VARIABLE: "{scratch}/qwen.json"}, files=files, hook=hook)


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    for name in ("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE"):
        if env.get(name, "").lower() not in ("", "0", "false"):
            raise Unenforceable(f"it takes a hook, and {name} turns hooks off", f"unset {name}")
    defaults = _defaults_file(env)
    system = Path(env.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or defaults.with_name("settings.json"))
    own = hooks.home(env, "QWEN_HOME", ".qwen") / "settings.json"
    hooks.require_enabled(
        [defaults, system, own, Path(cwd, ".qwen/settings.json")], hooks.DISABLE_ALL
    )
    return _extras(env, hooks.command(denied, cwd, _TOOL_KINDS))


AGENT = Agent(
    "qwen",
    ["qwen", "--acp"],
    name="Qwen Code",
    install="npm install -g @qwen-code/qwen-code",
    login="qwen",
    packages=["@qwen-code/qwen-code"],
    version_command="qwen --version",
    state=["~/.qwen", "$QWEN_HOME"],
    # Choosing a model over the protocol would rewrite the user's settings file.
    model_args=["--model", "{model}"],
    mode_args=["--approval-mode", "{mode}"],
    add_dir_args=["--include-directories={folder}"],
    usual_mode="default",
    # Otherwise the first prompt is answered before the servers' tools are there.
    mcp_env={"QWEN_CODE_LEGACY_MCP_BLOCKING": "1"},
    extras=_extras,
    deny_format="qwen",
    dialect=Acp,
    tool_kinds={"agent": "think", "enter_worktree": "edit", "exit_worktree": "edit"},
    # Its questions would come as forms, which take no answer in the user's own words.
    extensions={"qwen.structuredQuestions": True},
)
