"""An agent's calls to our own tools: each is put to the rules, then run on the caller's thread."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from acp_magic.core import events as ev
from acp_magic.core.errors import BadInput
from acp_magic.core.turn import KERNEL_PREFIX, KERNEL_SERVER
from acp_magic.processes.launch import Launch
from acp_magic.recordings.keys import digest
from acp_magic.tools import Result, Tool, Toolbox
from acp_magic.turns.interrupts import interruptible
from acp_magic.turns.run import Run


@contextmanager
def serving_tools(run: Run, launch: Launch) -> Iterator[Launch]:
    """Gives the launch with our MCP server added, and answers calls to it during the block."""
    conversation, offered = run.conversation, run.options["offered"]
    # Agents read the list of tools once, so other tools make it another launch. With none offered,
    # a process keeps those that it has, and they refuse every call.
    names = tuple(f"{tool.name} {digest([tool.description, tool.schema])[:8]}" for tool in offered)
    names = names or (conversation.transport.launch.tools if conversation.transport else ())
    if not names:
        yield launch
        return
    if KERNEL_SERVER in launch.mcp_servers:
        raise BadInput(
            f"--kernel and --tool use the MCP server name {KERNEL_SERVER}. Rename yours."
        )
    toolbox = conversation.toolbox = conversation.toolbox or Toolbox()
    conversation.privacy.add_variables({"Authorization": toolbox.authorization})
    servers = {**launch.mcp_servers, KERNEL_SERVER: toolbox.server}
    if offered:
        toolbox.offer(offered)
        toolbox.open(_ToolCalls(run).dispatch)
    try:
        yield launch._replace(mcp_servers=servers, tools=names)
    finally:
        toolbox.shut()


class _ToolCalls:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._claimed: set[str] = set()
        self._numbers = itertools.count(1)

    def dispatch(self, tool: Tool, arguments: dict[str, Any]) -> Future[Result]:
        """Called on the server's thread."""
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()
        self._run.mailbox.post(partial(self._request, tool, arguments, future))
        return future

    def _request(self, tool: Tool, arguments: dict[str, Any], future: Future[Result]) -> None:
        run, name = self._run, KERNEL_PREFIX + tool.name
        transport = run.conversation.transport
        if run.turn.status is not None or transport is None:
            future.set_result(Result("The turn is over.", [], True))
            return
        # The agent has usually announced the call; then it is one row in the card, not two.
        running = (c for c in run.turn.tools.values() if c.id in run.turn.running_tools)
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
                run.tool_calls.append(partial(self._call, tool, arguments, tool_id, shown, future))
            else:
                future.set_result(Result("The user did not allow this.", [], True))

        transport.request_consent(
            tool_id, {**shown, "kind": "other", "status": "in_progress"}, respond
        )

    def _call(
        self,
        tool: Tool,
        arguments: dict[str, Any],
        tool_id: str,
        shown: dict[str, Any],
        future: Future[Result],
    ) -> None:
        result = Result("The user stopped this.", [], True)
        try:
            if self._run.is_running:
                with interruptible():
                    result = tool.run(arguments)
        finally:
            status = "failed" if result.failed else "completed"
            self._run.receive(
                [ev.ToolUpdate(tool_id, {**shown, "status": status, "output": result.text})]
            )
            future.set_result(result)
