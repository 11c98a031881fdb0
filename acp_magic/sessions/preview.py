"""`--dry-run`: what would be sent."""

import copy
from typing import Any

from acp_magic.core.options import Options
from acp_magic.core.text import printable
from acp_magic.sessions.conversation import Cell, message
from acp_magic.sessions.directory import current_folder
from acp_magic.sessions.session import Session


class Preview(str):
    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(printable(self))


def preview(prompt: str, options: Options, session: Session | None, cell: Cell | None) -> Preview:
    folder = options.cwd or (session.folder if session else current_folder())
    text, attachments = message(prompt, options.attachments, folder), list(options.attachments)
    if session and not (session.killed or options.new or options.resume or options.continue_):
        conversation, connection = copy.copy(session.conversation), session.connection
        if cell and not options.keep:
            conversation.rewind(cell)
        unchanged = connection.with_options(options) == connection.launch
        same_process = session.alive and unchanged and not conversation.stale
        untold = conversation.untold if same_process else not conversation.stored_as
        if conversation and untold:
            text = conversation.before(text)
            attachments[:0] = conversation.attachments
    notes = [
        *(f"[image {a.name}: {a.mime}, {len(a.image):,} bytes]" for a in attachments if a.image),
        *(f"[tool {tool.name}: {tool.description}]" for tool in options.offered),
    ]
    return Preview("\n".join([text, *notes]))
