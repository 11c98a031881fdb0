"""`%acp_export`."""

from collections.abc import Mapping
from typing import Any

from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
from acp_magic.replies.reply import export_replies
from acp_magic.sessions.store import SessionStore


def export(store: SessionStore, words: list[str], namespace: Mapping[str, Any]) -> None:
    if len(words) not in (1, 2):
        raise BadInput("Name the file, and perhaps a session: %acp_export chat.html claude-1")
    path, which = words[0], words[-1] if words[1:] else None
    replies = [
        reply
        for reply in store.replies
        if which in (None, reply.session.id, reply.session.name, reply.session.agent)
    ]
    held: Any = namespace.get(which or "")
    if not replies and type(held).__module__.startswith("acp_magic.") and hasattr(held, "export"):
        held.export(path)
    elif which and not replies:
        ids = {reply.session.id for reply in store.replies}
        raise BadInput(f"There is no session or result {which!r}.{suggestion(which, ids)}")
    else:
        export_replies(replies, path)
    print(f"Wrote {path}.")
