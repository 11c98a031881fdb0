"""`--dry-run`: what would be sent."""

import copy
from typing import Any

from acp_magic.core.options import Options, folder_of, starts_afresh
from acp_magic.core.text import printable
from acp_magic.sessions.session import Session
from acp_magic.turns.history import Cell, message


class Preview(str):
    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(printable(self))


def preview(prompt: str, options: Options, session: Session | None, cell: Cell | None) -> Preview:
    folder = session.conversation.folder if session and not options["cwd"] else folder_of(options)
    text, attachments = (
        message(prompt, options["attachments"], folder),
        list(options["attachments"]),
    )
    if session and not (session.killed or starts_afresh(options)):
        conversation, history = session.conversation, copy.copy(session.conversation.history)
        if cell and not options["keep"]:
            history.rewind(cell)
        unchanged = conversation.launch_with(options) == conversation.launch
        same_process = session.alive and unchanged and not history.stale
        unsent = history.unsent if same_process else not history.stored_as
        if history and unsent:
            text = history.before(text)
            attachments[:0] = history.attachments
    notes = [
        *(f"[image {a.name}: {a.mime}, {len(a.image):,} bytes]" for a in attachments if a.image),
        *(f"[tool {tool.name}: {tool.description}]" for tool in options["offered"]),
    ]
    return Preview("\n".join([text, *notes]))
