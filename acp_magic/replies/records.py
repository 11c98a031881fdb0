"""Putting a reply into a recording, and taking one out."""

from msgspec import convert

from acp_magic.core import codec
from acp_magic.core.errors import AcpError
from acp_magic.core.events import ANSWERED, Ended, Recorded
from acp_magic.core.turn import Turn
from acp_magic.recordings.file import Record
from acp_magic.recordings.keys import Request, digest, is_known
from acp_magic.recordings.recording import Recording
from acp_magic.replies.reply import Reply


def _seal(reply: Reply, request: Request) -> str:
    """Computed once, so that late text does not change the keys of the turns that follow."""
    if reply.seal is None:
        turn = reply.turn
        calls = [(call.command or call.title, call.status) for call in turn.tools.values()]
        outcome = [turn.text, calls, turn.changes and turn.changes.patch]
        reply.seal = digest([request, reply.privacy.redactor().data(outcome)])
    return reply.seal


def _public_request(reply: Reply, recording: Recording, *, paths: bool = True) -> Request:
    """With no secret or path in it, and with the turns before it as one digest."""
    unsealed, earlier = [], reply.earlier
    while earlier and earlier.seal is None:
        unsealed.append(earlier)
        earlier = earlier.earlier
    for older in reversed(unsealed):  # In a loop, as a long conversation would overflow the stack.
        _seal(older, _public_request(older, recording))
    request: Request = reply.privacy.redactor(paths=paths).data(reply.request)
    more = {
        # Arguments may hold a secret that no variable gives away.
        "args": "args" in request and digest(request["args"]),
        "folder": recording.name_of(reply.privacy.folder),
        "earlier": reply.earlier and reply.earlier.seal,
    }
    return {**request, **{name: value for name, value in more.items() if value}}


def _literal_key(reply: Reply, recording: Recording) -> str:
    """A second key, for a prompt that spells out a path which only the author has."""
    return digest(_public_request(reply, recording, paths=False))


def _turn_of(record: Record, like: Turn) -> Turn:
    turn = codec.decode(record["turn"], like.agent, like.prompt, ".")
    if sum(isinstance(event, Ended) for event in turn.events) != 1:
        raise ValueError("it must have one ending")
    turn.add(Recorded(convert(record["recorded"], str)))
    return turn


def replay(reply: Reply, recording: Recording, *, fresh: bool) -> Turn | None:
    request = _public_request(reply, recording)
    record = recording.find(request, lambda: _literal_key(reply, recording), fresh=fresh)
    if record is None:
        return None
    try:
        turn, seal = _turn_of(record, reply.turn), convert(record["seal"], str)
    except (LookupError, TypeError, ValueError) as error:
        problem = f"its turn is damaged ({error!r}). Delete the line."
        raise recording.file.fault(record["line"], problem) from None
    reply.seal, reply.replayed = seal, True
    return turn


def is_whole(reply: Reply) -> bool:
    """It is an answer, with the patch and the verdict that were asked for."""
    turn = reply.turn
    lacks_patch = reply.origin and turn.changes is None
    lacks_verdict = ("check" in reply.request or turn.check) and reply.passed is None
    return turn.status in ANSWERED and not (lacks_patch or lacks_verdict)


def save(reply: Reply, recording: Recording) -> None:
    if not is_known(reply.request):
        raise AcpError("an attachment, or a value that its check uses, cannot be read in full.")
    request = _public_request(reply, recording)
    literal = _literal_key(reply, recording)
    record = recording.add(
        request,
        **({} if literal == digest(request) else {"also": literal}),
        seal=_seal(reply, request),
        turn=reply.privacy.redactor().turn(codec.encode(reply.turn)),
    )
    reply.shown = _turn_of(record, reply.turn)


def save_earlier(replies: list[Reply], recording: Recording) -> int:
    """Returns how many could not be saved, as their files or data were not read at the time."""
    answers = [r for r in replies if is_whole(r) and r.shown is None and not r.replayed]
    known = [r for r in answers if is_known(r.request)]
    for reply in known:
        save(reply, recording)
    return len(answers) - len(known)
