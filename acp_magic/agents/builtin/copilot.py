"""GitHub Copilot. Its ACP chunks do not say who speaks, so we subscribe to its own events."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.processes.launch import Extras
from acp_magic.transports import notices
from acp_magic.transports.acp.tools import content_text, meta_of
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls
from acp_magic.transports.shapes import Kinds, rpc_frames
lazy from acp_magic.agents import hooks
lazy from acp_magic.rules import Rule, Unenforceable

_EXTENSION = "github.com/copilot"
_OUR_HOOK = re.compile(r"preToolUse: .*`acp-magic`")
_STATUS_OF_FINISH: dict[object, ev.Status] = {"content_filter": "refused", "length": "truncated"}
_EVENTS = (
    *("assistant.message_start", "assistant.message", "assistant.turn_retry", "assistant.usage"),
    *("subagent.started", "subagent.completed", "subagent.failed"),
    *("session.mcp_server_status_changed", "session.compaction_complete"),
)
_EVENT_SHAPES = {
    "session.mcp_server_status_changed": {
        "data": {"serverName": str, "status": str, "error?": str}
    },
    "subagent.started": {"data": {"toolCallId": str}},
    "assistant.usage": {"data": {"finishReason?": str}},
}
_SHAPES = rpc_frames(
    {f"{_EXTENSION}/sessionEvent": {"type": Kinds(_EVENT_SHAPES), "data?": dict, "agentId?": str}}
)
_TOOL_KINDS = {
    **dict.fromkeys(("create", "str_replace", "str_replace_editor", "insert"), "edit"),
    "view": "read",
    "rg": "search",
}


class Acp(AcpTransport):
    #: Collects the output of `/env`, while that runs.
    _printout: list[str] | None = None

    def _shapes(self) -> list[Any]:
        return [*super()._shapes(), _SHAPES]

    def _reset_turn(self) -> None:
        #: By the id of a sub-agent: the call that started it.
        self._started_by: dict[str, str] = {}
        self._working: set[str] = set()
        self._speaking: set[str] = set()
        #: Where its own message began, while that is being streamed.
        self._draft_at: int | None = None
        self._missed_chunks = self._lost_text = False
        self._finish: ev.Status = "ok"
        super()._reset_turn()

    def _on_opened(self) -> Calls:
        if self.launch.restrictions.hook:
            printout = self._printout = []
            prompt = [{"type": "text", "text": "/env"}]
            yield "session/prompt", {"sessionId": self._session.id, "prompt": prompt}
            self._printout = None
            if not _OUR_HOOK.search("".join(printout)):
                raise self.launch.hook_not_loaded()

    def _on_notification(self, method: str, params: Json) -> None:
        if method != f"{_EXTENSION}/sessionEvent":
            if self._printout is not None and "content" in params.get("update", ()):
                self._printout.append(content_text(params["update"]["content"]))
            super()._on_notification(method, params)
            return
        kind, data = params["type"], params.get("data") or {}
        if kind == "session.mcp_server_status_changed":
            failed = data["status"] == "failed"
            self._out.server_started(data["serverName"], failed=failed, cause=data.get("error"))
        elif self._out.prompted and params.get("agentId"):
            self._on_sub_agent_event(kind, params["agentId"], data)
        elif self._out.prompted:
            self._on_own_event(kind, data)

    def _on_sub_agent_event(self, kind: str, agent_id: str, data: Json) -> None:
        self._out.limits.count_update(len(agent_id))
        if kind == "assistant.message_start":
            self._speaking.add(agent_id)
        elif kind != "assistant.usage":
            self._speaking.discard(agent_id)
        if kind == "subagent.started":
            self._started_by[agent_id] = data["toolCallId"]
            self._working.add(data["toolCallId"])
            self._out.tool(data["toolCallId"], status="in_progress")
        elif tool_id := self._started_by.get(agent_id):
            if kind == "assistant.message":
                self._out.tool(tool_id, output=data.get("content") or None)
            elif kind.startswith("subagent."):
                self._working.discard(tool_id)
                self._out.tool(tool_id, status=kind.removeprefix("subagent."))

    def _on_own_event(self, kind: str, data: Json) -> None:
        match kind:
            case "assistant.message_start":
                if self._finish != "truncated":  # After a length limit it goes on in mid-word.
                    self._begin_message(None)
                self._draft_at, self._missed_chunks = self._out.mark(), False
            case "assistant.turn_retry":
                if self._draft_at is not None:
                    self._out.take_back(self._draft_at)
                self._draft_at, self._mid_passage = None, False
                self._out.emit(ev.Notice(notices.retrying(data.get("reason"))))
            case "assistant.message":
                if self._draft_at is not None and self._missed_chunks:
                    self._out.take_back(self._draft_at)
                    self._out.say(data.get("content") or "")
                    self._lost_text |= "content" not in data
                self._draft_at, self._mid_passage = None, False
            case "assistant.usage":
                self._finish = _STATUS_OF_FINISH.get(data.get("finishReason"), "ok")
            case "session.compaction_complete" if data.get("success"):
                self._out.notice(notices.COMPACTED)

    def _on_chunk(self, update: Json) -> None:
        if self._speaking:
            self._missed_chunks = True  # If they were the answer, the whole message follows.
        else:
            super()._on_chunk(update)

    def _on_thought(self, update: Json) -> None:
        if not self._working:
            super()._on_thought(update)

    def _fields(self, call: Json) -> Json:
        fields = super()._fields(call)
        fields["parent"] = self._started_by.get(str(meta_of(call, _EXTENSION).get("agentId")))
        if call["toolCallId"] in self._working and fields["status"] == "completed":
            fields["status"] = fields["output"] = None  # It has only been started.
        return fields

    def _end(self, status: ev.Status) -> None:
        if self._lost_text:
            self._out.notice("Part of the answer could not be told from a sub-agent's talk.")
            self._finish = "truncated"
        super()._end(self._finish if status == "ok" else status)


def deny(denied: Sequence[Rule], cwd: str, env: Mapping[str, str]) -> Extras:
    home = hooks.home(env, "COPILOT_HOME", ".copilot")
    shared = hooks.in_project(
        cwd, ".github/copilot/settings.json", ".github/copilot/settings.local.json"
    )
    hooks.require_enabled(
        [home / "settings.json", home / "config.json", *shared], hooks.DISABLE_ALL
    )
    # It drops the reason for a denial that is given by exit status.
    command = hooks.command(denied, cwd, _TOOL_KINDS, ("toolName", "toolArgs"), json_verdict=True)
    hook = {"type": "command", "bash": command, "timeoutSec": hooks.TIMEOUT_S}
    # Its hooks are not told where an MCP server's name ends and the tool's begins.
    servers = [
        f"--deny-tool={rule.server}" + (f"({rule.pattern})" if rule.pattern else "")
        for rule in denied
        if rule.kind == "mcp" and rule.server != "*"
    ]
    # To the hook such a tool is an unknown one, which every other kind of rule denies.
    if len(servers) < len(denied) and all(rule.kind == "mcp" for rule in denied):
        raise Unenforceable("it has no rule for all MCP servers", "name each server")
    return Extras(
        [*servers, "--plugin-dir", "{scratch}"],
        files={
            "plugin.json": json.dumps({"name": "acp-magic", "hooks": "hooks.json"}),
            "hooks.json": json.dumps({"version": 1, "hooks": {"preToolUse": [hook]}}),
        },
        hook=command,
    )


AGENT = Agent(
    "copilot",
    ["copilot", "--acp"],
    name="GitHub Copilot",
    install="npm install -g @github/copilot",
    login="copilot login",
    packages=["@github/copilot"],
    version_command="copilot --version",
    state=["~/.copilot", "$COPILOT_HOME"],
    version_pattern=r"GitHub Copilot CLI (\d[\w.-]*\w)",
    has_lookalikes=True,
    drop_env=["COPILOT_ALLOW_ALL"],
    model_args=["--model", "{model}"],
    effort_args=["--reasoning-effort", "{effort}"],
    add_dir_args=["--add-dir", "{folder}"],
    # Over ACP it drops stdio servers in silence.
    mcp_args=["--additional-mcp-config", "@{file}"],
    usual_mode="agent",
    asking_config={"allow_all": "off"},
    extensions={_EXTENSION: {"events": _EVENTS}},
    deny_format="copilot",
    dialect=Acp,
    tokens_cover="session",
    status_pattern=r"(Info|Warning): \S",
    error_pattern=r"Error: (?=\S)",
)
