"""Putting a reply into a recording, and taking one out."""

import contextlib

from acp_magic.core import codec
from acp_magic.core.errors import AcpError
from acp_magic.core.events import Recorded
from acp_magic.core.turn import Turn
from acp_magic.recordings.file import Record
from acp_magic.recordings.recording import Recording, digest
from acp_magic.recordings.redaction import Redactor
from acp_magic.sessions.reply import ANSWERED, Reply
from acp_magic.sessions.request import Request


def redactor_for(reply: Reply) -> Redactor:
    launch = reply.launch
    passed_on = [s.get("env") or s.get("headers") or {} for s in launch.mcp_servers.values()]
    return Redactor(reply.session.private_folders, launch.agent.env, launch.env, *passed_on)


def _seal(reply: Reply, request: Request) -> str:
    """Fixed once made, so that text that comes late does not orphan the turns that follow."""
    reply.seal = reply.seal or digest([request, redactor_for(reply).text(reply.text)])
    return reply.seal


def public_request(reply: Reply) -> Request:
    """With no secret or path in it, and with the turns before it as one digest."""
    unsealed, earlier = [], reply.earlier
    while earlier and earlier.seal is None:
        unsealed.append(earlier)
        earlier = earlier.earlier
    for older in reversed(unsealed):  # In a loop, as a long conversation would overflow the stack.
        _seal(older, public_request(older))
    request: Request = redactor_for(reply).data(reply.request)
    return {**request, "earlier": reply.earlier.seal} if reply.earlier else request


def turn_of(record: Record, like: Turn) -> Turn:
    turn = codec.decode(record["turn"], like.agent, like.prompt, ".")
    turn.add(Recorded(record["recorded"]))
    return turn


def save(reply: Reply, recording: Recording) -> None:
    request = public_request(reply)
    turn = redactor_for(reply).turn(codec.encode(reply.turn))
    record = recording.add(request, seal=_seal(reply, request), turn=turn)
    reply.shown = turn_of(record, reply.turn)


def save_earlier(replies: list[Reply], recording: Recording) -> int:
    """Returns how many could not be saved."""
    if recording.mode == "replay":
        return 0
    answers = [r for r in replies if r.status in ANSWERED and r.shown is None and not r.replayed]
    for reply in answers:
        isolation = reply.session.isolation
        if reply.unknown_files and isolation:
            with contextlib.suppress(AcpError):  # Its starting files go when it is killed.
                reply.request["files"], reply.unknown_files = isolation.origin.fingerprint(), False
        if not reply.unknown_files:
            save(reply, recording)
    return sum(reply.unknown_files for reply in answers)
