"""The rows of `%acp_sessions` and `%acp_metrics`."""

import contextlib
from collections.abc import Iterable
from typing import Any

import psutil
from pandas import DataFrame

from acp_magic.render import tables
from acp_magic.replies.reply import Reply
from acp_magic.sessions.session import Session


def _totals(session: Session) -> dict[str, Any]:
    """The sums of what was reported, and whether either lacks some turn's figure."""
    usages = [reply.turn.usage for reply in session.replies]
    amounts: dict[str, list[float | None]] = {
        "tokens": [n for usage in usages for n in (usage.input_tokens, usage.output_tokens)],
        "cost_usd": [usage.cost_usd for usage in usages],
    }
    known = {name: [n for n in listed if n is not None] for name, listed in amounts.items()}
    return {
        **{name: sum(listed) if listed else None for name, listed in known.items()},
        "partial": any(0 < len(known[name]) < len(amounts[name]) for name in amounts),
    }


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
        **_totals(session),
        "memory_mb": _memory_mb(session),
        "name": session.name,
        "resume_id": session.resume_id,
        "cwd": session.conversation.launch.cwd,
    }


def metrics_of(replies: Iterable[Reply], *, tools: bool) -> DataFrame:
    if tools:
        return tables.tools_table(row for reply in replies for row in reply.tool_rows)
    return tables.metrics_table(reply.metrics for reply in replies)
