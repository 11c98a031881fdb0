"""Cursor, whose questions, plans and to-do lists come as ACP methods of its own."""

from collections.abc import Mapping
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.core.forms import Field, Form
from acp_magic.transports import forms
from acp_magic.transports.acp.transport import AcpTransport
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.jsonrpc import Calls
from acp_magic.transports.shapes import ID, rpc_frames

_TODOS = [{"id": ID, "content": str, "status": str}]
_SHAPES = rpc_frames(
    {
        "cursor/ask_question": {
            "questions": [{"id": str, "prompt": str, "options": [{"id": str, "label": str}]}]
        },
        "cursor/create_plan": {"toolCallId": str, "plan": str, "todos": _TODOS},
        "cursor/update_todos": {"todos": _TODOS},
    }
)


class Acp(AcpTransport):
    _todos: Mapping[str, ev.PlanStep] = frozendict()

    def _shapes(self) -> list[Any]:
        return [*super()._shapes(), _SHAPES]

    def _on_opened(self) -> Calls:
        self._todos = {}
        yield from ()

    def _on_notification(self, method: str, params: Json) -> None:
        if method == "cursor/update_todos":
            self._on_todos(params)
        super()._on_notification(method, params)

    def _on_request(self, request_id: Any, method: str, params: Json) -> bool:
        """It stalls if one of its own requests is refused as unknown."""
        match method:
            case "cursor/ask_question":
                self._on_question(request_id, params)
            case "cursor/create_plan":
                self._on_plan(request_id, params)
            case "cursor/update_todos":
                self._on_todos(params)
                self._outcome(request_id, "accepted", todos=params["todos"])
            case "cursor/task":
                self._outcome(request_id, "completed")
            case _ if method.startswith("cursor/"):
                self._outcome(request_id, "rejected", reason="Not supported")
            case _:
                return super()._on_request(request_id, method, params)
        return True

    def _outcome(self, request_id: Any, outcome: str, **details: object) -> None:
        self._respond(request_id, {"outcome": {"outcome": outcome, **details}})

    def _on_question(self, request_id: Any, params: Json) -> None:
        def respond(given: Json | None) -> None:
            if given is None:
                self._outcome(request_id, "skipped")
                return
            answers = [
                {"questionId": name, "selectedOptionIds": forms.as_list(answer)}
                for name, answer in given.items()
            ]
            self._outcome(request_id, "answered", answers=answers)

        fields = (
            Field(
                question["id"],
                question["prompt"],
                "array" if question.get("allowMultiple") else "string",
                {option["id"]: option["label"] for option in question["options"]},
            )
            for question in params["questions"]
        )
        self._out.inquire(Form(params.get("title") or "", tuple(fields)), respond)

    def _on_plan(self, request_id: Any, params: Json) -> None:
        tool_id = params["toolCallId"]

        def respond(allow: bool | None) -> None:
            self._out.tool(tool_id, status="completed" if allow else "failed")
            self._outcome(
                request_id, {True: "accepted", False: "rejected", None: "cancelled"}[allow]
            )

        self._on_todos(params)
        self._out.say_plan(params["plan"])
        self._out.tool(tool_id, kind="switch_mode", title="Carry out this plan")
        self._out.ask(tool_id, respond)

    def _on_todos(self, params: Json) -> None:
        todos = {t["id"]: ev.PlanStep(t["content"], t["status"]) for t in params.get("todos", ())}
        merged = {**self._todos, **todos} if params.get("merge") else todos
        kept = {name: step for name, step in merged.items() if step.status != "cancelled"}
        self._out.emit(ev.Plan(list(kept.values())))
        self._todos = kept


AGENT = Agent(
    "cursor-cli",
    ["cursor-agent", "acp"],
    name="Cursor",
    install="curl https://cursor.com/install -fsS | bash",
    login="cursor-agent login",
    aliases=["agent"],
    version_command="cursor-agent --version",
    state=["~/.cursor", "$XDG_CONFIG_HOME/cursor"],
    version_pattern=r"^(20\d\d\.\d\d\.\d\d-[0-9a-f-]{7,})\s*$",
    has_lookalikes=True,
    # It asks before commands, but not before edits.
    consent="read-only",
    dialect=Acp,
    usual_mode="agent",
    # It takes servers only from its own mcp.json.
    ignores=["mcp-config"],
)
