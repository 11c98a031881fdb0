"""goose."""

from acp_magic.core.agent import Agent
from acp_magic.transports.acp.tools import meta_of, text_or_none
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls


class Acp(AcpTransport):
    def _on_opened(self) -> Calls:
        servers = meta_of(self._session.opened).get("extensionResults")
        for server in servers if isinstance(servers, list) else ():
            match server:
                case {"name": str(name), "success": bool(started)}:
                    cause = text_or_none(server.get("error"))
                    self._out.server_started(name, failed=not started, cause=cause)
        yield from ()

    def _tool_name(self, call: Json) -> str | None:
        name = text_or_none(meta_of(call, "goose", "toolCall").get("toolName"))
        return f"mcp__{name}" if name and "__" in name else name


AGENT = Agent(
    "goose",
    ["goose", "acp"],
    name="goose",
    install="npm install -g @aaif/goose-acp",
    login="goose configure",
    packages=["@aaif/goose-acp"],
    version_command="goose --version",
    state=[
        "$XDG_CONFIG_HOME/goose",
        "$XDG_DATA_HOME/goose",
        "$XDG_STATE_HOME/goose",
        "$GOOSE_PATH_ROOT",
    ],
    version_pattern=r"\A\s*(?:goose )?(\d+\.\d+\.\S+)\s*\Z",
    has_lookalikes=True,
    env={"GOOSE_MODE": "approve"},
    # It ignores progress, and would give up on a call after five minutes.
    mcp_env={"GOOSE_DEFAULT_EXTENSION_TIMEOUT": "86400"},
    usual_mode="approve",
    dialect=Acp,
    reports_cost=True,
    tokens_cover="last call",
    tool_kinds={
        **dict.fromkeys(("write", "edit"), "edit"),
        **dict.fromkeys(("analyze", "read_image"), "read"),
        "shell": "execute",
        "tree": "search",
    },
    error_pattern="Ran into this error: |(?=Network error: )",
    signed_out_pattern="GOOSE_PROVIDER|[Nn]o provider|Provider not set",
)
