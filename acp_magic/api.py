"""The functions of `import acp_magic as acp`. They work in a plain script too."""

from typing import TYPE_CHECKING, Any

from acp_magic.core.options import Options
from acp_magic.sessions import loop
from acp_magic.sessions.manager import manager
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.session import OnEvent, OnPermission, checked_prompt
from acp_magic.sessions.targets import parse_target
from acp_magic.sessions.watcher import Watcher

if TYPE_CHECKING:
    from pandas import DataFrame


def ask(
    agent: str,
    prompt: str,
    *,
    on_event: OnEvent | None = None,
    on_permission: OnPermission | None = None,
    **options: Any,
) -> Reply:
    """Ask once, in a fresh conversation unless `session=` names one.

    Options are the flags of `%%acp`. `on_event` is given each event as it arrives.
    `on_permission` is given each `ToolCall` that needs consent, and returns True to allow it.
    """
    given, target = Options.from_keywords(options), parse_target(agent)
    checked_prompt(prompt)
    session = (manager.conversation if given.session else manager.create)(target, given)
    return loop.complete(session.exchange(prompt, given, on_event), Watcher(on_permission))


def metrics() -> "DataFrame":
    """A row per turn so far."""
    from acp_magic.render.tables import metrics_table

    return metrics_table(reply.metrics for reply in manager.replies)
