"""The client's calls that open a Codex thread, with each option in Codex's own terms."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.turn import KERNEL_SERVER
from acp_magic.core.version import VERSION
from acp_magic.processes.launch import LATEST, Launch
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls, RpcError

# Its terminal interface has slash commands; its server has a method for each.
COMMANDS: dict[str, tuple[str, Json, str]] = {
    "/compact": ("thread/compact/start", {}, "Summarise the conversation, to free up context"),
    "/review": ("review/start", {"target": {"type": "uncommittedChanges"}}, "Review the changes"),
}


def _mcp_server(name: str, server: Mapping[str, Any]) -> Json:
    if server["type"] == "sse":
        raise BadInput(f"Codex cannot reach MCP servers over sse, as {name} needs.")
    renamed = {"headers": "http_headers"}
    return {renamed.get(key, key): value for key, value in server.items() if key != "type"}


class CodexSession:
    """Its methods are sequences of calls, for the transport to run."""

    def __init__(self, launch: Launch, resume: str | None) -> None:
        self.launch, self._resume = launch, resume
        self.thread_id = self.model = ""
        self.models: list[str] = []
        #: What every `turn/start` has to state.
        self.turn_settings: Json = {}

    def renew(self) -> Calls:
        with contextlib.suppress(RpcError):
            yield "thread/unsubscribe", {"threadId": self.thread_id}
        yield from self._open_conversation()

    def handshake(self, notify: Callable[[str, Json], None]) -> Calls:
        yield (
            "initialize",
            {
                "clientInfo": {"name": "acp-magic", "version": VERSION},
                "capabilities": {"experimentalApi": True},
            },
        )
        notify("initialized", {})
        account = yield "account/read", {}
        if account.get("requiresOpenaiAuth") and not account.get("account"):
            raise self.launch.agent.failure("it has no account.", signed_out=True)
        if self.launch.restrictions.hook:
            yield from self._check_hook(self.launch.restrictions.hook)
        with contextlib.suppress(RpcError):
            self.models = [model["id"] for model in (yield "model/list", {})["data"]]
        yield from self._open_conversation()

    def _check_hook(self, command: str) -> Calls:
        """Old versions, and some settings, drop a hook without a word."""
        with contextlib.suppress(RpcError):
            listed = yield "hooks/list", {"cwds": [self.launch.cwd]}
            for hook in (hook for folder in listed["data"] for hook in folder["hooks"]):
                runs = hook.get("enabled") and hook.get("trustStatus") == "trusted"
                if runs and hook.get("command") == command:
                    return
        raise self.launch.hook_not_loaded()

    def _open_conversation(self) -> Calls:
        launch, thread_id = self.launch, self._resume
        if launch.mode not in (None, "plan"):
            raise launch.unknown("mode", launch.mode, ["plan"])
        servers = {name: _mcp_server(name, server) for name, server in launch.mcp_servers.items()}
        if launch.tools:  # It ignores progress, and would give up on a call after five minutes.
            servers[KERNEL_SERVER]["tool_timeout_sec"] = 86_400
        settings = {
            "cwd": launch.cwd,
            "model": launch.model,
            "approvalPolicy": "untrusted",
            "approvalsReviewer": "user",
            "config": {f"mcp_servers.{name}": server for name, server in servers.items()},
        }
        if thread_id == LATEST:
            wanted = {"cwd": launch.cwd, "limit": 1, "sortKey": "updated_at"}
            if not (stored := (yield "thread/list", wanted)["data"]):
                raise launch.nothing_to_continue()
            thread_id = stored[0]["id"]
        if thread_id is None:
            opened = yield "thread/start", settings
        else:
            opened = yield "thread/resume", {**settings, "threadId": thread_id}
        self.thread_id, self.model = opened["thread"]["id"], opened["model"]
        config = (yield "config/read", {"cwd": launch.cwd})["config"]
        self.turn_settings = {"sandboxPolicy": self._sandbox(opened["sandbox"], config)}
        # A reopened thread remembers these, so they are always stated.
        effort = launch.effort or opened.get("reasoningEffort")
        self.turn_settings["collaborationMode"] = {
            "mode": launch.mode or "default",
            "settings": {"model": self.model, "reasoning_effort": effort},
        }

    def _sandbox(self, current: Json, config: Json) -> Json:
        """Every command asks, so one that is allowed runs as it would under any other agent.

        A sandbox that the user has set up is kept, and a private copy keeps writes inside it.
        """
        if self.launch.sandbox:
            # Its own cannot start inside ours, and it runs a command again only if that fails fast.
            return {"type": "externalSandbox", "networkAccess": "enabled"}
        chosen = config.get("sandbox_mode") or config.get("default_permissions")
        tuned = config.get("sandbox_workspace_write")
        if self.launch.mode == "plan":
            return {"type": "readOnly", "networkAccess": not (chosen or tuned)}
        if not (chosen or tuned or self.launch.workspace):
            return {"type": "dangerFullAccess"}
        if not chosen:
            own = current if current["type"] == "workspaceWrite" else {"type": "workspaceWrite"}
            network = tuned.get("network_access", False) if tuned else True
            current = {**own, "networkAccess": network}
        if current["type"] == "workspaceWrite":
            roots = dict.fromkeys([*current.get("writableRoots", ()), *self.launch.add_dirs])
            return {**current, "writableRoots": list(roots)}
        return current
