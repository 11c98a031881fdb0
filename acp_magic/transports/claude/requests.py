"""Answering what Claude Code asks of its client: screening, consent and questions."""

from collections.abc import Callable

from acp_magic.processes.launch import Launch
from acp_magic.transports import forms
from acp_magic.transports.claude.tools import PLAN_TOOLS, plans_folder, tool_fields, writes_unasked
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.outbox import Outbox
from acp_magic.transports.sizes import size_of_json

_DENIED = "The user did not allow this."
# Told only "no", a model rewrites its plan and asks again.
_KEEP_PLANNING = "The user has your plan and will read it. Stay in plan mode, and end your turn."


def _verdict(decision: str, reason: str = _DENIED) -> Json:
    why = {"permissionDecisionReason": reason} if decision == "deny" else {}
    verdict = {"hookEventName": "PreToolUse", "permissionDecision": decision, **why}
    return {"hookSpecificOutput": verdict}


class ClaudeRequests:
    def __init__(
        self,
        launch: Launch,
        out: Outbox,
        send: Callable[[Json], None],
        on_plan: Callable[[str], None],
    ) -> None:
        self.launch, self._out, self._send, self._on_plan = launch, out, send, on_plan
        #: The permission mode that Claude Code last reported.
        self.mode = launch.mode or launch.agent.usual_mode
        #: By the id of a sub-agent: the call that started it.
        self.started_by: dict[str, str] = {}

    def _reply(self, request_id: str, **body: object) -> None:
        self._send({"type": "control_response", "response": {"request_id": request_id, **body}})

    def reject(self, frame: Json) -> None:
        if frame.get("type") != "control_request" or "request_id" not in frame:
            return
        self._out.limits.count_update(len(str(frame["request_id"])))
        match frame.get("request"):
            # After a hook's error the call would go ahead, with no deny rule having seen it.
            case {"subtype": "hook_callback"}:
                self._reply(frame["request_id"], subtype="success", response=_verdict("deny"))
            case _:
                self._reply(frame["request_id"], subtype="error", error="Invalid request")

    def receive(self, request_id: str, request: Json) -> None:
        self._out.limits.count_update(size_of_json([request_id, request]))
        if request["subtype"] == "hook_callback":
            self._screen(request_id, request["input"])
        elif request["subtype"] == "can_use_tool":
            self._on_can_use(request_id, request)
        elif request["subtype"] == "elicitation" and request.get("requested_schema"):
            self._out.inquire(
                forms.from_schema({**request, "requestedSchema": request["requested_schema"]}),
                lambda given: self._reply(
                    request_id, subtype="success", response=forms.elicited(given)
                ),
                request_id,
            )
        else:
            self._reply(request_id, subtype="error", error="Not supported")

    def _screen(self, request_id: str, call: Json) -> None:
        def respond(passed: bool | None) -> None:
            reason = _KEEP_PLANNING if name == "ExitPlanMode" and self._planning else _DENIED
            output = _verdict("deny", reason) if not passed else _verdict("ask") if must_ask else {}
            self._reply(request_id, subtype="success", response=output)

        name, must_ask = call["tool_name"], False
        if name in PLAN_TOOLS:
            respond(True)
            return
        arguments, parent = call["tool_input"], self.started_by.get(call.get("agent_id", ""))
        kind = self.announce(call["tool_use_id"], name, arguments, parent)
        # In plan mode a classifier, not the user, would decide on commands.
        must_ask = self.mode == "plan" and kind == "execute"
        must_ask |= bool(writes_unasked(name, arguments))
        if name == "ExitPlanMode" and parent is None:
            self._on_plan(arguments.get("plan") or "")
        self._out.ask(call["tool_use_id"], respond, request_id, only_if_denied=True)

    @property
    def _planning(self) -> bool:
        return self.launch.mode == "plan"

    def _on_can_use(self, request_id: str, request: Json) -> None:
        def respond(allow: bool | None, **more: object) -> None:
            allowed = {"behavior": "allow", "updatedInput": {**arguments, **more}}
            denied = {"behavior": "deny", "message": _DENIED}
            self._reply(request_id, subtype="success", response=allowed if allow else denied)

        def answer(given: Json | None) -> None:
            texts = {asked: ", ".join(forms.as_list(said)) for asked, said in (given or {}).items()}
            respond(given is not None, answers=texts)

        tool_id, arguments = request.get("tool_use_id", request_id), {**request["input"]}
        self.announce(tool_id, request["tool_name"], arguments)
        if request["tool_name"] == "AskUserQuestion":
            form = forms.from_questions(arguments["questions"])
            self._out.inquire(form, answer, request_id)
        else:
            self._out.ask(tool_id, respond, request_id)

    def announce(self, tool_id: str, name: str, arguments: Json, parent: str | None = None) -> str:
        """Returns the call's kind."""
        plans = plans_folder(self.launch) if self.mode == "plan" else None
        fields = tool_fields(name, arguments, self.launch.cwd, plans)
        self._out.tool(tool_id, status="in_progress", parent=parent, **fields)
        return str(fields["kind"])
