"""Finding a reply's turn among the lines of format version 1."""

from collections.abc import Callable

from acp_magic.recordings import version_1
from acp_magic.recordings.answers import Answer
from acp_magic.recordings.paths import shortened, with_placeholders
from acp_magic.recordings.recording import Recording
from acp_magic.replies.reply import Reply


def old_answer(
    reply: Reply, recording: Recording, check: object, label: str, files: Callable[[], str]
) -> Answer | None:
    """Its verdict is filed under `label` too. `files` gives the starting files' fingerprint."""
    privacy, found = reply.privacy, []
    private = {**reply.request, "earlier": reply.earlier and reply.earlier.seal}, reply.check_label
    request, old_label = version_1.without_secrets(private, privacy.variables, privacy.secret_env)
    old_label = shortened(with_placeholders(old_label, {privacy.folder: "."}))
    for line in recording.old.find(request, check, privacy.folder, recording.base):
        with recording.reading(line):
            answer = version_1.fitting(line, recording.file, bool(reply.origin), files)
        if answer:
            found.append(answer)
            if old_label in answer.verdicts:
                answer.verdicts.setdefault(label, answer.verdicts[old_label])
    function = version_1.check_as_it_was(check) if found[1:] else None

    def likeness(answer: Answer) -> tuple[bool, bool]:
        """Calls that differed in their check had answers of their own."""
        return label in answer.verdicts, answer.record["request"].get("check") == function

    return max(found, key=likeness, default=None)
