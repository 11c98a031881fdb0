"""The functions of `import acp_magic as acp`. They work in a plain script too."""

from typing import TYPE_CHECKING, Any

from acp_magic.core.options import Options
from acp_magic.sessions import loop
from acp_magic.sessions.manager import manager
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.session import OnEvent, checked_prompt
from acp_magic.sessions.targets import parse_target
from acp_magic.sessions.watcher import OnPermission, OnQuestion, Watcher

if TYPE_CHECKING:
    from pandas import DataFrame


def ask(
    agent: str,
    prompt: str,
    *,
    on_event: OnEvent | None = None,
    on_permission: OnPermission | None = None,
    on_question: OnQuestion | None = None,
    **options: Any,
) -> Reply:
    """Ask once, in a fresh conversation unless `session=` names one.

    Options are the flags of `%%acp`. `on_event` is given each event as it arrives.
    `on_permission` is given each `ToolCall` that needs consent, and returns True to allow it.
    `on_question` is given each `Form` that the agent asks, and returns its answers or None.
    """
    given, target = Options.from_keywords(options), parse_target(agent)
    checked_prompt(prompt)
    session = (manager.conversation if given.session else manager.create)(target, given)
    return loop.complete(
        session.exchange(prompt, given, on_event), Watcher(on_permission, on_question)
    )


def metrics(tools: bool = False) -> "DataFrame":
    """A row per turn so far; or with `tools`, per tool call, with who decided it."""
    from acp_magic.render import tables

    if tools:
        return tables.tools_table(row for reply in manager.replies for row in reply.tool_rows)
    return tables.metrics_table(reply.metrics for reply in manager.replies)
