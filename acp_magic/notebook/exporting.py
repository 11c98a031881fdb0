"""`%acp_export`."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.text import suggestion
from acp_magic.replies.reply import export_replies
from acp_magic.sessions.store import SessionStore


def _result_in(value: object, name: str) -> Any:
    """What the variable holds to export; None if it holds something else."""
    if not type(value).__module__.startswith("acp_magic."):
        return None
    if not isinstance(value, Future):
        return value if hasattr(value, "export") else None
    if not value.done():
        raise BadInput(f"{name} is still running. To wait for it, call {name}.result() first.")
    if value.cancelled():
        raise BadInput(f"{name} was cancelled. Export its session, which %acp_sessions lists.")
    error = value.exception()
    return error.reply if isinstance(error, AcpError) and error.reply else value.result()


def export(
    store: SessionStore, words: list[str], namespace: Mapping[str, Any], *, attachments: bool
) -> None:
    if len(words) not in (1, 2):
        raise BadInput("Name the file, and perhaps a session: %acp_export chat.html claude-1")
    path, which = words[0], words[-1] if words[1:] else None
    replies = [
        reply
        for reply in store.replies
        if which in (None, reply.session.id, reply.session.name, reply.session.agent)
    ]
    held = _result_in(namespace.get(which), which) if which else None
    if held is not None and replies and replies != getattr(held, "replies", None):
        ids = ", ".join(dict.fromkeys(reply.session.id for reply in replies))
        result = f"{which}.result()" if isinstance(namespace[str(which)], Future) else which
        raise BadInput(
            f"{which} names both a variable and a session. For the variable, call "
            f"{result}.export({path!r}). For the session, give its id: {ids}."
        )
    if held is not None:
        held.export(path, attachments=attachments)
    elif which and not replies:
        known = {reply.session.id for reply in store.replies}
        raise BadInput(f"There is no session or result {which!r}.{suggestion(which, known)}")
    else:
        export_replies(replies, path, attachments=attachments)
    print(f"Wrote {path}.")
