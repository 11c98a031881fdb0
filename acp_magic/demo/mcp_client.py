"""Just enough of an MCP client, over HTTP, for the demo agent to use the kernel's tools."""

import json
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]

_VERSION = "2025-06-18"


class McpClient:
    def __init__(self, server: Json) -> None:
        self._address = urlsplit(server["url"])
        self._headers = {
            **{header["name"]: header["value"] for header in server["headers"]},
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _VERSION,
        }
        client = {"name": "demo", "version": "1"}
        self._send(
            "initialize",
            id=1,
            params={"protocolVersion": _VERSION, "capabilities": {}, "clientInfo": client},
        )
        self._send("notifications/initialized")

    def _send(self, method: str, **more: object) -> Json:
        connection = HTTPConnection(self._address.netloc)
        try:
            body = json.dumps({"jsonrpc": "2.0", "method": method, **more})
            connection.request("POST", self._address.path, body, self._headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if session := response.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        if response.status >= 400:
            raise ConnectionError(f"The MCP server answered {response.status}.")
        events = [line[5:] for line in text.split("\n") if line.startswith("data:")]
        message: Json = json.loads(events[-1] if events else text or "{}")
        if "error" in message:
            raise ConnectionError(message["error"]["message"])
        return dict(message.get("result", {}))

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self._send("tools/list", id=2)["tools"]]

    def call(self, tool: str, arguments: Json) -> Json:
        return self._send("tools/call", id=3, params={"name": tool, "arguments": arguments})
