"""Reading MCP servers from the files that Claude Code, Copilot, Cursor and VS Code keep."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

lazy import json5

MAX_BYTES = 200_000
_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]*(?::(?!-)[^}]*)?)(?::-([^}]*))?\}")
_KINDS = {
    "stdio": "stdio",
    "local": "stdio",
    "http": "http",
    "streamable-http": "http",
    "sse": "sse",
}
# Dropping these would start another server than the file describes, or offer more of its tools.
_UNSUPPORTED = ("cwd", "envFile", "includeTools", "excludeTools")


class Server(dict[str, Any]):
    """As agents are given it."""

    #: Its command or address as the file spells it, which is the same on any machine.
    written: object = None


class _NotHere(ValueError):
    """The file is valid, but this machine lacks something that only a live turn needs."""


def _expanded(value: object, folder: Path) -> str:
    if isinstance(value, dict | list) or value is None:
        raise ValueError("has a list, object or null where text belongs")
    known = {"workspaceFolder": str(folder), "userHome": str(Path.home()), **os.environ}

    def replacement(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is None and name not in known:
            raise _NotHere(f"uses ${{{name}}}, which is not set")
        return known.get(name) or default or ""

    return _VARIABLE.sub(replacement, value if isinstance(value, str) else json.dumps(value))


def _server(given: object, folder: Path) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise ValueError("is not an object")
    for key in (*_UNSUPPORTED, "tools"):
        if given.get(key) not in (None, ["*"]):
            raise ValueError(f"sets `{key}`, which cannot be passed on to agents")

    def part(key: str, shape: type) -> Any:
        if not isinstance(given.get(key) or shape(), shape):
            raise ValueError(f"needs {'a list' if shape is list else 'an object'} as `{key}`")
        return given.get(key) or shape()

    def pairs(key: str) -> dict[str, str]:
        return {name: _expanded(value, folder) for name, value in part(key, dict).items()}

    kind = _KINDS.get(str(given.get("type", "http" if "url" in given else "stdio")))
    needed = "command" if kind == "stdio" else "url"
    if kind is None or not given.get(needed):
        raise ValueError(
            f"has no `{needed}`" if kind else f"has the unknown type {given['type']!r}"
        )
    target = _expanded(given[needed], folder)
    if kind != "stdio":
        return {"type": kind, "url": target, "headers": pairs("headers")}
    # Checked here, as some agents silently skip a server that fails to start.
    program = shutil.which(folder / os.path.expanduser(target) if os.sep in target else target)
    if program is None:
        raise _NotHere(f"runs {given[needed]}, which was not found")
    arguments = [_expanded(word, folder) for word in part("args", list)]
    return {
        "type": kind,
        "command": os.path.abspath(program),
        "args": arguments,
        "env": pairs("env"),
    }


def read_servers(path: Any) -> dict[str, Server]:
    """Raises ValueError with the cause, and never with a value that could be a secret."""
    file = Path(os.path.expanduser(path)).absolute()
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES:,} bytes")
        # Editors allow comments and trailing commas in these files.
        config = json5.loads(data.decode(json.detect_encoding(data)), allow_duplicate_keys=False)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot be read: {str(error).replace('<string>:', 'line ')}") from None
    sections = (
        [config.get(k) for k in ("mcpServers", "servers")] if isinstance(config, dict) else []
    )
    listed = {k: v for section in sections if isinstance(section, dict) for k, v in section.items()}
    if not listed:
        raise ValueError("lists no servers under `mcpServers` or `servers`")
    folder = file.parent.parent if file.parent.name in (".vscode", ".cursor") else file.parent
    servers = {}
    for name, given in listed.items():
        if isinstance(given, dict) and given.get("disabled") is True:
            continue
        try:
            servers[name] = Server(_server(given, folder))
        except _NotHere as problem:
            servers[name] = Server(problem=f"The MCP server {name!r} {problem}.")
        except ValueError as problem:
            raise ValueError(f"has a server {name!r} that {problem}") from None
        servers[name].written = [given.get(key) for key in ("command", "args", "url")]
    return servers
