"""The one MCP server of a process, on loopback. A request's token chooses its toolbox."""

import asyncio
import itertools
import logging
import socket
import threading
from base64 import b64encode
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from hashlib import sha256
from typing import Any, Protocol
from weakref import WeakValueDictionary

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from acp_magic.tools.tool import Result, Tool

#: Agents give up on a call that shows no progress, some after a minute.
PROGRESS_S = 10.0
_THREAD = "acp-magic tools"
_LOGGERS = ("mcp", "uvicorn", "sse_starlette", "asyncio")
_starting = threading.Lock()


class Toolbox(Protocol):
    """What the server needs from the tools of a session."""

    tools: dict[str, Tool]
    reached: bool

    def call(self, name: str, arguments: dict[str, Any]) -> Future[Result]: ...


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD


def _keep_quiet() -> None:
    """Drops this thread's records alone, as the user may run these libraries too."""
    logging.getLogger("uvicorn.access")  # Otherwise made at the first request, unfiltered.
    for name, logger in list(logging.root.manager.loggerDict.items()):
        if name.partition(".")[0] in _LOGGERS and isinstance(logger, logging.Logger):
            logger.addFilter(_is_not_ours)


async def _list_tools(context: Any, _: Any) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema)
            for tool in context.request.scope["toolbox"].tools.values()
        ]
    )


async def _call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
    toolbox: Toolbox = context.request.scope["toolbox"]
    answer = asyncio.wrap_future(toolbox.call(call.name, call.arguments or {}))
    for beat in itertools.count(1):
        if (await asyncio.wait([answer], timeout=PROGRESS_S))[0]:
            break
        await context.session.report_progress(beat)
    result = answer.result()
    images = [
        types.ImageContent(data=b64encode(image).decode(), mime_type="image/png")
        for image in result.images
    ]
    # Some models refuse an empty block of text.
    text = types.TextContent(text=result.text or "(no output)")
    return types.CallToolResult(content=[text, *images], is_error=result.failed)


class ToolServer:
    def __init__(self) -> None:
        # Found by a hash of the token, so that the time of a look-up tells nothing about it.
        self._toolboxes: WeakValueDictionary[bytes, Toolbox] = WeakValueDictionary()
        # The low-level server, since the high-level one configures the root logger.
        server = Server("kernel", on_list_tools=_list_tools, on_call_tool=_call_tool)
        self._manager = StreamableHTTPSessionManager(server, stateless=True)
        config = uvicorn.Config(
            self._serve, interface="asgi3", lifespan="off", ws="none", log_config=None
        )
        config.load()
        _keep_quiet()
        # Connections queue from here on, so nobody needs to wait for the thread.
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        running = self._run(uvicorn.Server(config), listener)
        threading.Thread(target=asyncio.run, args=[running], name=_THREAD, daemon=True).start()

    def admit(self, authorization: str, toolbox: Toolbox) -> Callable[[], object]:
        """Returns a function that withdraws the token."""
        key = sha256(authorization.encode()).digest()
        self._toolboxes[key] = toolbox
        return lambda: self._toolboxes.pop(key, None)

    async def _run(self, server: uvicorn.Server, listener: socket.socket) -> None:
        async with self._manager.run():
            await server.serve([listener])

    async def _serve(self, scope: Any, receive: Any, send: Any) -> None:
        given = dict(scope["headers"]).get(b"authorization", b"")
        toolbox = self._toolboxes.get(sha256(given).digest())
        if toolbox and scope["path"] == "/mcp":
            toolbox.reached = True
            await self._manager.handle_request({**scope, "toolbox": toolbox}, receive, send)
        else:
            await send({"type": "http.response.start", "status": 404 if toolbox else 401})
            await send({"type": "http.response.body"})


_started = cache(ToolServer)


def shared_server() -> ToolServer:
    with _starting:
        return _started()
