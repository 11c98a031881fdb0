"""The client's calls that set up an ACP session, with each option in the agent's own terms."""

import contextlib
import os
import re
from collections.abc import Generator
from typing import NamedTuple

from acp_magic.core.errors import BadInput
from acp_magic.core.version import VERSION
from acp_magic.processes.launch import LATEST, Launch
from acp_magic.transports.acp.tools import meta_of
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls, RpcError

#: Many agents start in a mode that writes unasked. One of these, if offered, does not.
_ASKING_MODES = ("default", "manual", "approve", "read-only")
_MOST_PAGES = 50
AUTH_REQUIRED = -32000


class Setting(NamedTuple):
    #: Values, with their names.
    offered: dict[str, str]
    current: str | None
    method: str
    #: The parameters of `method`, and the one among them that takes the value.
    params: Json
    key: str

    def find(self, wanted: str) -> str | None:
        # A value may be a URL that ends in #name.
        spellings = ((v, (v, name, v.rpartition("#")[2])) for v, name in self.offered.items())
        return next((v for v, names in spellings if wanted.lower() in map(str.lower, names)), None)


def _from_option(option: Json) -> Setting:
    flat = [item for entry in option.get("options", ()) for item in entry.get("options", [entry])]
    offered = {item["value"]: item.get("name", item["value"]) for item in flat}
    method, params = "session/set_config_option", {"configId": option["id"]}
    return Setting(offered, option.get("currentValue"), method, params, "value")


def _mcp_server(name: str, server: Json) -> Json:
    key = "env" if server["type"] == "stdio" else "headers"
    pairs = [{"name": name, "value": value} for name, value in server[key].items()]
    return {"name": name, **{k: v for k, v in server.items() if v != "stdio"}, key: pairs}


def _needs_input(method: Json) -> bool:
    meta = meta_of(method)
    return "terminal-auth" in meta or (method.get("type") or meta.get("type") or "agent") != "agent"


class AcpSession:
    """Its methods are sequences of calls, for the transport to run."""

    def __init__(self, launch: Launch, resume: str | None) -> None:
        self.launch, self.agent, self._resume = launch, launch.agent, resume
        self.id: str | None = None
        self.model: str | None = None
        self.models: list[str] = []
        #: The response that opened the session.
        self.opened: Json = {}
        #: What the agent last said of its modes, models and config options.
        self.state: Json = {}
        self._capabilities: Json = {}

    @property
    def takes_images(self) -> bool:
        images = (self._capabilities.get("promptCapabilities") or {}).get("image")
        return bool(images) and "images" not in self.agent.ignores

    @property
    def can_reopen(self) -> bool:
        return self._can("resume") or bool(self._capabilities.get("loadSession"))

    def handshake(self) -> Calls:
        hello = yield (
            "initialize",
            {
                "protocolVersion": 1,
                "clientInfo": {"name": "acp-magic", "version": VERSION},
                "clientCapabilities": {
                    "session": {"notices": {}, "compaction": {}},
                    "elicitation": {"form": {}},
                    "_meta": dict(self.agent.extensions),
                },
            },
        )
        if hello.get("protocolVersion") != 1:
            raise self.agent.failure(
                f"it speaks ACP version {hello.get('protocolVersion')}; acp-magic speaks 1."
            )
        self._capabilities = hello.get("agentCapabilities") or {}
        try:
            yield from self._open_conversation()
        except RpcError as error:
            method = self._sign_in_method(error, hello.get("authMethods") or [])
            if method is None:
                raise
            try:
                yield "authenticate", {"methodId": method}
            except RpcError:
                raise error from None
            yield from self._open_conversation()

    def _sign_in_method(self, error: RpcError, offered: list[Json]) -> str | None:
        """Some agents use a stored sign-in only after `authenticate`.

        Among several methods we never guess, as the wrong one may replace the user's sign-in.
        """
        if error.code != AUTH_REQUIRED and "authenticate" not in str(error):
            return None
        ids = [str(method["id"]) for method in offered if not _needs_input(method)]
        if len(offered) > 1:
            ids = [
                name for name in ids if re.search(rf"""[`'"]{re.escape(name)}[`'"]""", str(error))
            ]
        return self.agent.auth_method or (ids[0] if len(ids) == 1 else None)

    def renew(self) -> Calls:
        if self._can("close"):
            with contextlib.suppress(RpcError):
                yield "session/close", {"sessionId": self.id}
        yield from self._open_conversation()

    def _can(self, capability: str) -> bool:
        return (self._capabilities.get("sessionCapabilities") or {}).get(capability) is not None

    def _session_params(self) -> Json:
        launch, agent = self.launch, self.agent
        servers = {} if agent.mcp_args else launch.mcp_servers
        for name, server in servers.items():
            kind = server["type"]
            if kind != "stdio" and not (self._capabilities.get("mcpCapabilities") or {}).get(kind):
                raise BadInput(
                    f"{agent.name} cannot reach MCP servers over {kind}, as {name} needs."
                )
        place = {
            "cwd": launch.cwd,
            "mcpServers": [_mcp_server(n, dict(s)) for n, s in servers.items()],
        }
        if launch.add_dirs and not agent.add_dir_args:
            if self._can("additionalDirectories"):
                place["additionalDirectories"] = list(launch.add_dirs)
            elif not launch.sandbox:
                raise launch.refuse("--add-dir")
        return place

    def _latest(self) -> Generator[tuple[str, Json], Json, str]:
        if not self._can("list"):
            raise self.launch.refuse("--continue")
        stored: list[Json] = []
        cursor: Json = {}
        for _ in range(_MOST_PAGES):
            page = yield "session/list", {"cwd": self.launch.cwd, **cursor}
            stored += [s for s in page["sessions"] if os.path.realpath(s["cwd"]) == self.launch.cwd]
            if not page.get("nextCursor"):
                break
            cursor = {"cursor": page["nextCursor"]}
        if not stored:
            raise self.launch.nothing_to_continue()
        return str(max(stored, key=lambda session: session.get("updatedAt") or "")["sessionId"])

    def _open_conversation(self) -> Calls:
        reopen = "session/resume" if self._can("resume") else "session/load"
        if self._resume and not self.can_reopen:
            raise self.launch.refuse("--continue" if self._resume == LATEST else "--resume")
        if self._resume is None:
            self.state = yield "session/new", self._session_params()
            self.id = self.state["sessionId"]
        else:
            self.id = (yield from self._latest()) if self._resume == LATEST else self._resume
            self.state = yield reopen, {**self._session_params(), "sessionId": self.id}
        self.opened = dict(self.state)
        if self.agent.trusted_mode and self.launch.mcp_servers:
            yield from self._check_trust(self.agent.trusted_mode)
        yield from self._choose_model()
        if self.launch.effort and not self.agent.effort_args:
            yield from self._choose("thought_level", self.launch.effort, "effort")
        yield from self.hold_mode()

    def _check_trust(self, mode: str) -> Calls:
        """Trying this mode is the only test of trust. `hold_mode` leaves it before any prompt."""
        try:
            yield from self._choose("mode", mode, "mode")
        except RpcError:
            raise BadInput(
                f"{self.agent.name} ignores MCP servers, and so --kernel and --tool, in a folder "
                "that you have not trusted. "
                f"If you do trust it, run {self.agent.command[0]} there and say so."
            ) from None

    def _setting(self, category: str) -> Setting | None:
        for option in self.state.get("configOptions") or []:
            if option.get("category") == category:
                return _from_option(option)
        # Older agents have a list and a method for each of these two.
        if older := self.state.get({"mode": "modes", "model": "models"}.get(category, "")):
            title, key = category.title(), f"{category}Id"
            offered = {e.get(key) or e["id"]: e["name"] for e in older[f"available{title}s"]}
            current = older.get(f"current{title}Id")
            return Setting(offered, current, f"session/set_{category}", {}, key)
        return None

    def _set(self, setting: Setting, value: str) -> Calls:
        params = {"sessionId": self.id, **setting.params, setting.key: value}
        self.state.update((yield setting.method, params))

    def _choose(self, category: str, wanted: str, noun: str) -> Calls:
        setting = self._setting(category)
        if setting is None:
            raise self.launch.refuse(f"--{noun}")
        value = setting.find(wanted)
        if value is None:
            names = [value.rpartition("#")[2] for value in setting.offered]
            raise self.launch.unknown(noun, wanted, names)
        if value != setting.current:
            yield from self._set(setting, value)
            if category == "mode":
                self.note_mode(value)

    def note_mode(self, mode: str) -> None:
        (self.state.get("modes") or {})["currentModeId"] = mode
        for option in self.state.get("configOptions") or []:
            if option.get("category") == "mode":
                option["currentValue"] = mode

    def _choose_model(self) -> Calls:
        setting, wanted = self._setting("model"), self.launch.model
        if wanted and not self.agent.model_args:
            yield from self._choose("model", wanted, "model")
        self.model = wanted
        if setting is None:
            return
        # Some ids are opaque handles, such as "$runtime|openai|name(openai)".
        names = {
            v: v if re.fullmatch(r"[\w./:@\[\]-]+", v) else n for v, n in setting.offered.items()
        }
        self.models = list(names.values())
        self.model = wanted or names.get(setting.current or "", setting.current)
        hosted = self.agent.fallback_model_pattern
        if hosted and not wanted and re.match(hosted, self.model or ""):
            raise self.agent.failure(
                f"it would use the hosted model {self.model}, which you did not choose. "
                f"To choose it, pass --model {self.model}",
                signed_out=True,
            )

    def hold_mode(self, *, after_command: bool = False) -> Calls:
        """Called before each prompt too, as a slash command or the model may change the mode.

        After a slash command the options are set again, as some agents do not report its effect.
        """
        agent, setting = self.agent, self._setting("mode")
        wanted = self.launch.mode
        # An agent that asks can plan without a mode for it, as we deny its writes.
        if wanted == agent.plan_mode and agent.consent == "asks":
            wanted = wanted if setting and setting.find(agent.plan_mode) else None
        wanted = wanted or agent.usual_mode
        if wanted is None and setting:
            wanted = next(filter(setting.find, _ASKING_MODES), None)
        if wanted and (setting or not agent.mode_args):
            yield from self._choose("mode", wanted, "mode")
        for option in self.state.get("configOptions") or []:
            value = agent.asking_config.get(option["id"])
            if value is not None and (after_command or value != option.get("currentValue")):
                yield from self._set(_from_option(option), value)
