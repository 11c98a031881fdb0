"""Writing replies to a file for other people to read."""

import os
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path

from acp_magic.agents import registry
from acp_magic.core import codec
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.events import Recorded
from acp_magic.core.files import replace_file
from acp_magic.core.turn import Turn
from acp_magic.recordings.redaction import Redactor
from acp_magic.render.export import Report, transcript
from acp_magic.sessions.records import redactor_for
from acp_magic.sessions.reply import Reply

Destination = str | os.PathLike[str]

_FORMS = {".html": Report.html, ".md": Report.markdown}


def redactors_for(replies: Iterable[Reply]) -> list[Redactor]:
    """One per set-up, as what is private to one agent may be in a prompt to another."""
    setups = {
        repr((r.turn.agent, r.session.folder, r.launch.env, r.launch.mcp_servers)): r
        for r in replies
    }
    return [*map(redactor_for, setups.values())]


def public_text(text: object, redactors: Sequence[Redactor]) -> str:
    return reduce(lambda so_far, r: r.text(so_far), redactors, str(text))


def public_turn(reply: Reply, others: Sequence[Redactor] = ()) -> Turn:
    """A copy with no secret and no path of this machine in it."""
    turn, redactors = reply.turn, [redactor_for(reply), *others]
    encoded = reduce(lambda so_far, r: r.turn(so_far), redactors, codec.encode(turn))
    public = codec.decode(encoded, turn.agent, public_text(turn.prompt, redactors), ".")
    if recorded := (reply.shown or turn).recorded:
        public.add(Recorded(recorded))
    return public


def version_of(reply: Reply) -> str:
    if reply.replayed:
        return "recorded"
    try:
        return registry.get_agent(reply.turn.agent).version or "version unknown"
    except AgentNotFound:  # It was unregistered after it answered.
        return "version unknown"


def destination(path: Destination) -> Path:
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in _FORMS:
        raise BadInput(f"Cannot export to {str(path)!r}: the name must end in .html or .md.")
    return Path(os.path.expanduser(path))


def write(report: Report, path: Path) -> Path:
    text = _FORMS[path.suffix.lower()](report)
    try:
        replace_file(path, [text.encode()])
    except OSError as error:
        raise BadInput(f"Cannot export to {path}: {error.strerror}.") from None
    return path


def export_replies(replies: Sequence[Reply], path: Destination) -> Path:
    """Write each prompt and its card, as a web page or as Markdown."""
    path = destination(path)
    if not replies:
        raise BadInput("There is nothing to export yet: no agent has answered.")
    redactors = redactors_for(replies)
    turns = [public_turn(reply, redactors) for reply in replies]
    return write(transcript(turns, [*map(version_of, replies)]), path)
