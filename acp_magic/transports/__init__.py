"""One module per wire protocol. Each turns its wire into events, and knows no widget."""

from importlib import import_module

from acp_magic.agents.agent import Agent
from acp_magic.agents.dialects import Hooked
from acp_magic.transports.base import Transport

_CLASSES = {
    "acp": ("acp", "AcpTransport"),
    "claude": ("claude", "ClaudeTransport"),
    "hooked": ("hooked", "HookedTransport"),
    "codex": ("codex", "CodexTransport"),
    "exec": ("oneshot", "OneShotTransport"),
    "pty": ("terminal", "TerminalTransport"),
    "stdio": ("stdio", "StdioTransport"),
}


def transport_class(agent: Agent) -> type[Transport]:
    module, attribute = _CLASSES["hooked" if isinstance(agent.dialect, Hooked) else agent.transport]
    found: type[Transport] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
