"""An agent's calls to our own tools: each is put to the rules, then run on the loop's thread."""

import itertools
import signal
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput
from acp_magic.core.turn import KERNEL_PREFIX, KERNEL_SERVER
from acp_magic.processes.launch import Launch
from acp_magic.sessions.interrupts import interruptible
from acp_magic.tools import Result, Tool, Toolbox
lazy from acp_magic.sessions.exchange import Exchange


def with_toolbox(launch: Launch, toolbox: Toolbox, names: tuple[str, ...]) -> Launch:
    """Agents read the list of tools once, so other names make it another launch."""
    if KERNEL_SERVER in launch.mcp_servers:
        raise BadInput(
            f"--kernel and --tool use the MCP server name {KERNEL_SERVER}. Rename yours."
        )
    return replace(
        launch, mcp_servers={**launch.mcp_servers, KERNEL_SERVER: toolbox.server}, tools=names
    )


class ToolCalls:
    def __init__(
        self,
        exchange: Exchange,
        post: Callable[[Callable[[], None]], None],
        add: Callable[[ev.Event], None],
    ) -> None:
        self._exchange, self._post, self._add = exchange, post, add
        self._claimed: set[str] = set()
        self._numbers = itertools.count(1)

    def dispatch(self, tool: Tool, arguments: dict[str, Any]) -> Future[Result]:
        """Called on the server's thread."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        self._post(partial(self._request, tool, arguments, future))
        return future

    def _request(self, tool: Tool, arguments: dict[str, Any], future: Future[Result]) -> None:
        exchange, name = self._exchange, KERNEL_PREFIX + tool.name
        transport = exchange.session.connection.transport
        if exchange.turn.status is not None or transport is None:
            future.set_result(Result("The turn is over.", [], True))
            return
        # The agent has usually announced the call; then it is one row in the card, not two.
        running = (c for c in exchange.turn.tools.values() if c.id in exchange.turn.running_tools)
        announced = (c.id for c in running if c.name == name and c.id not in self._claimed)
        tool_id = next(announced, f"kernel-call-{next(self._numbers)}")
        self._claimed.add(tool_id)
        subject = (
            arguments.get("code") if tool.runs_code else ", ".join(map(repr, arguments.values()))
        )
        shown = {
            "name": name,
            "title": f"{tool.name}({subject})",
            "input": arguments,
        }

        def respond(allowed: bool | None) -> None:
            if allowed:
                self._post(partial(self._run, tool, arguments, tool_id, shown, future))
            else:
                future.set_result(Result("The user did not allow this.", [], True))

        transport.request_consent(
            tool_id, {**shown, "kind": "other", "status": "in_progress"}, respond
        )

    def _run(
        self,
        tool: Tool,
        arguments: dict[str, Any],
        tool_id: str,
        shown: dict[str, Any],
        future: Future[Result],
    ) -> None:
        result, interrupted = Result("The user stopped this.", [], True), False
        try:
            if self._exchange.is_running:
                with interruptible():
                    result = tool.run(arguments)
        except KeyboardInterrupt:
            interrupted = True
        status = "failed" if result.failed else "completed"
        self._add(ev.ToolUpdate(tool_id, {**shown, "status": status, "output": result.text}))
        future.set_result(result)
        if interrupted:
            signal.raise_signal(signal.SIGINT)  # For the loop, which now cancels the turn.
