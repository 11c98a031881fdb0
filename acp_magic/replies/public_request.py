"""A reply's request as a recording holds it, and the seal that ties the next turn to its answer."""

import os

from acp_magic.recordings import paths
from acp_magic.recordings.keys import Request, digest, folder_name
from acp_magic.recordings.recording import Recording
from acp_magic.recordings.shapes import keys_in
from acp_magic.replies.reply import Reply


def seal_of(reply: Reply, request: Request) -> str:
    """Computed once, so that late text does not change the keys of the turns that follow."""
    if reply.seal is None:
        turn, privacy = reply.turn, reply.privacy
        calls = [(call.command or call.title, call.status) for call in turn.tools.values()]
        outcome = privacy.redactor.data([turn.text, calls, turn.changes and turn.changes.patch])
        reply.seal = digest([request, outcome, reply.reads.read])
    return reply.seal


def requests_of(reply: Reply, recording: Recording) -> tuple[Request, Request]:
    """With no secret in it: as it is on any machine, and with this one's paths spelled out."""
    unsealed, earlier = [], reply.earlier
    while earlier and earlier.seal is None:
        unsealed.append(earlier)
        earlier = earlier.earlier
    for older in reversed(unsealed):  # In a loop, as a long conversation would overflow the stack.
        seal_of(older, requests_of(older, recording)[0])
    privacy, prompt = reply.privacy, reply.turn.prompt
    literal = privacy.redactor.data(dict(reply.request))
    known = {secret.text for secret in privacy.redactor.secrets}
    tokens = [prompt[a:b] for a, b, _ in keys_in(prompt)] if literal["prompt"] != prompt else []
    more = {
        "folder": folder_name(privacy.folder, recording.base),
        "earlier": reply.earlier and reply.earlier.seal,
        "tokens": (typed := [token for token in tokens if token not in known]) and digest(typed),
    }
    portable = paths.with_placeholders(literal, privacy.own_folders)
    if "add_dir" in literal:  # The other key finds those that lie beside the working folder.
        added = [os.path.normpath(os.path.join(privacy.folder, one)) for one in literal["add_dir"]]
        portable["add_dir"] = paths.with_placeholders(added, privacy.own_folders)
    if reply.attachments:
        digests = {one.name: (one.portable or one.digest)[:16] for one in reply.attachments}
        portable["attached"] = privacy.redactor.data(digests)
    for request in (portable, literal):
        # Arguments may hold a secret that nothing gives away.
        request |= {"args": digest(request["args"])} if "args" in request else {}
        request |= {name: value for name, value in more.items() if value}
    return portable, literal
