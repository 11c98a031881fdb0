"""Warp, which runs once for each turn and cannot ask."""

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.core.text import printable
from acp_magic.transports.jsonlines import Json, parse_frame
from acp_magic.transports.text.oneshot import Events, OneShotTransport, Reader

_KINDS = {
    "run_command": "execute",
    "edit_files": "edit",
    "read_files": "read",
    **dict.fromkeys(("search_codebase", "grep", "file_glob"), "search"),
}


class _Reader(Reader):
    """Whole messages as JSON lines. Tool results have no ids, and come in the calls' order."""

    continues = True

    def __init__(self, resumed: bool) -> None:
        super().__init__(resumed)
        self._calls = self._results = 0
        self._spoke = False

    def read(self, lines: str) -> Events:
        for frame in filter(None, map(parse_frame, lines.split("\n"))):
            self.complete = True
            match frame:
                case {"type": "agent", "text": str(text)}:
                    yield ev.Text("\n\n" * self._spoke + text.rstrip("\n"))
                    self._spoke = True
                case {"type": "agent_reasoning", "text": str(text)}:
                    yield ev.Thought(text)
                case {"event_type": "conversation_started", "conversation_id": str(found)}:
                    self.conversation_id = found
                case {"type": "tool_call", "tool": str(tool)}:
                    self._calls += 1
                    yield ev.ToolUpdate(str(self._calls), self._call(tool, frame))
                case {"type": "tool_result" | "tool_error" | "tool_canceled"}:
                    if self._results < self._calls:
                        self._results += 1
                        yield ev.ToolUpdate(str(self._results), self._result(frame))

    @staticmethod
    def _call(tool: str, frame: Json) -> Json:
        call: Json = {"name": tool, "kind": _KINDS.get(tool, "other"), "title": tool}
        match frame:
            case {"command": str(command)}:
                call.update(title=command, command=command)
            case {"file_paths": list(paths)}:
                call.update(title=str(frame.get("title") or tool), paths=list(map(str, paths)))
        return {**call, "status": "in_progress", "input": frame}

    @staticmethod
    def _result(frame: Json) -> Json:
        failed = frame["type"] == "tool_error" or frame.get("exit_code")
        status = "failed" if failed else "completed"
        output = frame.get("output") or frame.get("error") or frame.get("diff") or ""
        return {
            "status": "cancelled" if frame["type"] == "tool_canceled" else status,
            "output": printable(str(output)),
        }


class _Transport(OneShotTransport):
    reader = _Reader


AGENT = Agent(
    "warp",
    ["oz", "agent", "run", "--output-format", "ndjson", "--prompt={prompt}"],
    "exec",
    name="Warp",
    reports_tokens=False,
    install="brew tap warpdotdev/warp && brew install --cask oz",
    login="oz login",
    version_command="oz --version",
    state=[
        "~/.warp",
        "$XDG_CONFIG_HOME/warp-terminal",
        "$XDG_DATA_HOME/warp-terminal",
        "$XDG_STATE_HOME/warp-terminal",
    ],
    version_pattern=r"\bv(\d+\.20\d\d(?:\.\d\d){4}\.\w+)",
    has_lookalikes=True,
    model_args=["--model", "{model}"],
    resume_args=["--conversation", "{id}"],
    consent="unasked",
    signed_out_pattern=r"(?i)please log in",
    dialect=_Transport,
)
