"""The HTTP server that OpenCode runs beside ACP, on loopback and behind our password."""

import contextlib
import json
import threading
from base64 import b64encode
from collections.abc import Callable, Mapping
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlencode

import psutil

from acp_magic.transports.jsonlines import Json, parse_frame
from acp_magic.transports.limits import MAX_LINE

UNREACHABLE = (OSError, HTTPException, psutil.Error, ValueError)
_TIMEOUT_S = 60


def _port_of(pid: int) -> int:
    """Looked up and not guessed, so that the password goes to no other program."""
    first = psutil.Process(pid)
    for process in (first, *first.children()):
        for socket in process.net_connections("tcp4"):
            if socket.status == psutil.CONN_LISTEN:
                return socket.laddr.port
    raise ConnectionError("it listens on no port")


class OpenCodeServer:
    def __init__(self, pid: int, env: Mapping[str, str], cwd: str) -> None:
        self._port, self._query = _port_of(pid), urlencode({"directory": cwd})
        user = env.get("OPENCODE_SERVER_USERNAME", "opencode")
        secret = b64encode(f"{user}:{env.get('OPENCODE_SERVER_PASSWORD', '')}".encode()).decode()
        self._headers = {
            "Authorization": f"Basic {secret}",
            "Content-Type": "application/json",
            "Connection": "close",
        }

    def _request(self, path: str, body: Json | None) -> tuple[HTTPConnection, HTTPResponse]:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=_TIMEOUT_S)
        try:
            method, sent = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, f"{path}?{self._query}", sent, self._headers)
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"{path} gave status {response.status}")
        except BaseException:
            connection.close()
            raise
        return connection, response

    def call(self, path: str, body: Json | None = None) -> Any:
        connection, response = self._request(path, body)
        with contextlib.closing(connection), response:
            return json.load(response)

    def listen(self, on_event: Callable[[Json], None], on_end: Callable[[], None]) -> None:
        """The callbacks run on a thread of its own. A quiet stream is kept up by heartbeats."""
        connection, response = self._request("/event", None)

        def read() -> None:
            with (
                contextlib.suppress(OSError, HTTPException),
                contextlib.closing(connection),
                response,
            ):
                while line := response.readline(MAX_LINE):
                    if event := parse_frame(line.decode(errors="replace").removeprefix("data: ")):
                        on_event(event)
            on_end()

        threading.Thread(target=read, name="acp-magic opencode", daemon=True).start()
