"""The rows of `%acp_sessions` and `%acp_metrics`."""

import contextlib
from collections.abc import Iterable
from typing import Any

import psutil
from pandas import DataFrame

from acp_magic.render import tables
from acp_magic.replies.reply import Reply
from acp_magic.sessions.session import Session


def _total(session: Session, *figures: str) -> float | None:
    """Unknown if any part is: a partial sum would pass for the whole."""
    amounts = [getattr(reply.turn.usage, name) for reply in session.replies for name in figures]
    return None if not amounts or None in amounts else sum(amounts)


def _resident(process: psutil.Process) -> int:
    with contextlib.suppress(psutil.Error):  # It has ended since it was listed.
        return process.memory_info().rss
    return 0


def _memory_mb(session: Session) -> float | None:
    if session.alive and session.pid is not None:
        with contextlib.suppress(psutil.Error):
            agent = psutil.Process(session.pid)
            tree = [agent, *agent.children(recursive=True)]
            return round(sum(map(_resident, tree)) / 1e6, 1)
    return None


def summary(session: Session) -> dict[str, Any]:
    return {
        "id": session.id,
        "agent": session.agent,
        "model": session.model,
        "alive": session.alive,
        "pid": session.pid if session.alive else None,
        "created": session.created_at.replace(tzinfo=None),
        "turns": len(session.replies),
        "tokens": _total(session, "input_tokens", "output_tokens"),
        "cost_usd": _total(session, "cost_usd"),
        "memory_mb": _memory_mb(session),
        "name": session.name,
        "resume_id": session.resume_id,
        "cwd": session.conversation.launch.cwd,
    }


def metrics_of(replies: Iterable[Reply], *, tools: bool) -> DataFrame:
    if tools:
        return tables.tools_table(row for reply in replies for row in reply.tool_rows)
    return tables.metrics_table(reply.metrics for reply in replies)
