"""Answering what Codex asks of its client: consent, and questions for the user."""

from collections.abc import Callable
from typing import Any

from acp_magic.transports import forms
from acp_magic.transports.codex.tools import unwrapped
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.outbox import Outbox
from acp_magic.transports.sizes import Malformed

_APPROVALS = ("item/commandExecution/requestApproval", "item/fileChange/requestApproval")


class CodexRequests:
    def __init__(self, out: Outbox, respond: Callable[[Any, Json], None]) -> None:
        self._out, self._respond = out, respond
        #: This turn's MCP calls, by server.
        self.mcp_calls: dict[str, list[Json]] = {}

    def receive(self, request_id: Any, method: str, params: Json) -> bool:
        """False for an unknown method."""

        def decide(allow: bool | None) -> None:
            decision = {True: "accept", False: "decline", None: "cancel"}[allow]
            self._respond(request_id, {"decision": decision})

        def answer(given: Json | None) -> None:
            lists = {name: {"answers": forms.as_list(said)} for name, said in (given or {}).items()}
            self._respond(request_id, {"answers": lists})

        if method in _APPROVALS:
            command = params.get("command")
            self._out.tool(params["itemId"], command=command and unwrapped(command))
            self._out.ask(params["itemId"], decide, request_id)
        elif method == "item/permissions/requestApproval":
            self._on_permissions(request_id, params)
        elif method == "item/tool/requestUserInput":
            self._out.inquire(forms.from_questions(params["questions"]), answer, request_id)
        elif method == "mcpServer/elicitation/request":
            self._on_elicitation(request_id, params)
        else:
            return False
        return True

    def _on_permissions(self, request_id: Any, params: Json) -> None:
        """It wants its sandbox widened."""

        def respond(allow: bool | None) -> None:
            self._out.tool(tool_id, status="completed" if allow else "failed")
            self._respond(request_id, {"permissions": wanted if allow else {}, "scope": "turn"})

        tool_id, wanted = params["itemId"], params["permissions"]
        title = f"Widen its sandbox: {params.get('reason') or 'no reason given'}"
        self._out.tool(tool_id, kind="switch_mode", title=title, input=wanted)
        self._out.ask(tool_id, respond, request_id)

    def _on_elicitation(self, request_id: Any, params: Json) -> None:
        def answer(given: Json | None) -> None:
            self._respond(request_id, forms.elicited(given))

        meta = params.get("_meta") or {}
        if meta.get("codex_approval_kind") == "mcp_tool_call":
            # Consent to an MCP call comes as a form, which names the call only in its message.
            ids = [
                call["id"]
                for call in self.mcp_calls.get(params["serverName"], ())
                if f'"{call["tool"]}"' in params["message"]
                and call["arguments"] == meta.get("tool_params", call["arguments"])
            ]
            if not ids:
                raise Malformed("it asks about a call that was not announced")
            self._out.ask(ids[-1], lambda yes: answer({} if yes else None), request_id)
        elif params["mode"] == "form":
            self._out.inquire(forms.from_schema(params), answer, request_id)
        else:
            answer(None)
