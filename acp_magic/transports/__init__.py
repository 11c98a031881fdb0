"""One module per wire protocol. Each turns its wire into events, and knows no widget."""

from importlib import import_module

from acp_magic.transports.base import Transport

_CLASSES = {
    "acp": ("acp", "AcpTransport"),
    "claude": ("claude", "ClaudeTransport"),
    "codex": ("codex", "CodexTransport"),
    "exec": ("oneshot", "OneShotTransport"),
    "pty": ("terminal", "TerminalTransport"),
    "stdio": ("stdio", "StdioTransport"),
}


def transport_class(name: str) -> type[Transport]:
    module, attribute = _CLASSES[name]
    found: type[Transport] = getattr(import_module(f"{__name__}.{module}"), attribute)
    return found
