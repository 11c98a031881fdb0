"""Choosing the transport for an agent. Only the one in use is imported."""

from collections.abc import Callable

from acp_magic.agents import builtin
from acp_magic.core.agent import Agent
from acp_magic.transports.base import Transport
lazy from acp_magic.transports.acp.transport import AcpTransport
lazy from acp_magic.transports.claude.transport import ClaudeTransport
lazy from acp_magic.transports.codex.transport import CodexTransport
lazy from acp_magic.transports.text.oneshot import OneShotTransport
lazy from acp_magic.transports.text.stdio import StdioTransport
lazy from acp_magic.transports.text.terminal import TerminalTransport

_CLASSES: dict[str, Callable[[], type[Transport]]] = {
    "acp": lambda: AcpTransport,
    "claude": lambda: ClaudeTransport,
    "codex": lambda: CodexTransport,
    "exec": lambda: OneShotTransport,
    "pty": lambda: TerminalTransport,
    "stdio": lambda: StdioTransport,
}


def transport_class(agent: Agent) -> type[Transport]:
    dialect = agent.dialect or (agent.transport == "acp" and builtin.acp_dialect(agent))
    return dialect or _CLASSES[agent.transport]()
