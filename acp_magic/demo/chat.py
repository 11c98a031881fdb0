"""One session of the demo agent, through which its skills speak and ask."""

import itertools
import json
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

lazy from acp_magic.demo.mcp_client import McpClient

Json = dict[str, Any]

MODELS = {"thorough": "Thorough", "brief": "Brief"}
_SECONDS_PER_WORD = 0.006
_MOST_CHUNKS = 150
_OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]
_ids = itertools.count(1)
responses: dict[object, SimpleQueue[Json]] = {}


def send(**message: object) -> None:
    sys.stdout.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
    sys.stdout.flush()


class Cancelled(Exception):
    pass


class Chat:
    """Skills use it to send text, plans and tool calls."""

    def __init__(self, folder: str, servers: list[Json]) -> None:
        self.id = f"demo-{next(_ids)}"
        self.folder = Path(folder)
        self.model = "thorough"
        self.earlier: list[str] = []
        self.attached: dict[str, str] = {}
        self._servers = servers
        self.cancelled = threading.Event()

    @property
    def thorough(self) -> bool:
        return self.model == "thorough"

    @property
    def config(self) -> list[Json]:
        choices = [{"value": value, "name": name} for value, name in MODELS.items()]
        model = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        return [{**model, "currentValue": self.model, "options": choices}]

    def servers(self) -> Iterator[McpClient]:
        return (McpClient(server) for server in self._servers if server.get("type") == "http")

    def _update(self, kind: str, /, **fields: object) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.id, "update": update})

    def say(self, text: str) -> None:
        words = re.findall(r"\s*\S+\s*", text)
        step = len(words) // _MOST_CHUNKS + 1
        for start in range(0, len(words), step):
            chunk = "".join(words[start : start + step])
            self._update("agent_message_chunk", content={"type": "text", "text": chunk})
            self.cancelled.wait(_SECONDS_PER_WORD)

    def think(self, text: str) -> None:
        if self.thorough:
            self._update("agent_thought_chunk", content={"type": "text", "text": text})

    def plan(self, steps: list[str], done: int) -> None:
        if self.thorough:
            states = ["completed"] * done + ["in_progress"] + ["pending"] * len(steps)
            entries = [
                {"content": step, "priority": "medium", "status": state}
                for step, state in zip(steps, states, strict=False)
            ]
            self._update("plan", entries=entries)

    def begin_tool(self, kind: str, title: str, path: Path, content: list[Json]) -> str:
        tool_id = f"tool-{next(_ids)}"
        self._update(
            "tool_call",
            toolCallId=tool_id,
            kind=kind,
            title=title,
            locations=[{"path": str(path)}],
            content=content,
        )
        return tool_id

    def end_tool(self, tool_id: str, *, worked: bool) -> None:
        status = "completed" if worked else "failed"
        self._update("tool_call_update", toolCallId=tool_id, status=status)

    def may(self, tool_id: str) -> bool:
        request_id = next(_ids)
        answers = responses.setdefault(request_id, SimpleQueue())
        params = {"sessionId": self.id, "toolCall": {"toolCallId": tool_id}, "options": _OPTIONS}
        send(id=request_id, method="session/request_permission", params=params)
        return bool(answers.get().get("outcome", {}).get("optionId") == "allow")
