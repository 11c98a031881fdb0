"""Putting a reply into a recording, and taking one out."""

import os
import posixpath
import sys
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import convert

from acp_magic.core import codec
from acp_magic.core import events as ev
from acp_magic.core.checks import Check, commands_in, judges_in
from acp_magic.core.errors import AcpError
from acp_magic.core.text import some_of
from acp_magic.core.turn import Turn
from acp_magic.recordings import paths, version_1
from acp_magic.recordings.answers import Answer, Verdict
from acp_magic.recordings.keys import UNREAD, digest
from acp_magic.recordings.lineage import ABSENT
from acp_magic.recordings.misses import miss, nearest
from acp_magic.recordings.recording import Recording
from acp_magic.replies.public_request import requests_of, seal_of
from acp_magic.replies.reads import Reads, changed_files
from acp_magic.replies.reply import Reply
lazy from acp_magic.replies.old_records import old_answer
lazy from acp_magic.workspaces.states import state_of

_DENIED = (
    "A request was denied when this turn was recorded, and a replay gives that same answer. "
    "To be asked again, add --fresh."
)


def stored_turn(reply: Reply, *, with_check: bool) -> dict[str, Any]:
    """Without secrets, and with placeholders for this machine's folders."""
    public, folders = reply.privacy.redactor.turn(codec.encode(reply.turn)), reply.privacy.folders
    events = [event for event in public["events"] if with_check or event["event"] != "check"]
    stored = paths.with_placeholders(public | {"events": events}, folders, if_real=True)
    for event, entry in zip(events, stored["events"], strict=True):
        if event["event"] == "changes":
            entry["patch"] = paths.patch_with_placeholders(event["patch"], folders)
    return stored


class Place:
    """One reply's place in a recording."""

    def __init__(self, reply: Reply, recording: Recording) -> None:
        self._reply, self.recording = reply, recording
        self._request, literal = requests_of(reply, recording)
        key, self._also = digest(self._request), digest(literal)
        # A batch that runs again resumes itself, and its repeats are in the key.
        self._counted = not reply.in_batch
        label = reply.privacy.redactor.text(reply.check_label)
        check = paths.shortened(paths.with_placeholders(label, reply.privacy.own_folders))
        self._slot = recording.claim(key, self._also, check, reply.caller, counted=self._counted)
        self.answer: Answer | None = None
        self._replaces: str | None = None

    @property
    def is_version_1(self) -> bool:
        return self.answer is not None and not self.answer.line.head.by

    def path_of(self, name: str) -> str:
        """A file as the whole recording knows it."""
        return posixpath.normpath(posixpath.join(self._request.get("folder", ""), name))

    def _edited_files(self, until: int) -> Iterator[tuple[str, str, str]]:
        """Each file that turns have edited here, with its state now and after line `until`."""
        here = self.path_of(".")
        for path, expected in self.recording.lineage.states_at(until).items():
            name = path if here == "." else path.removeprefix(here + "/")
            if self.path_of(name) == path and not name.startswith(("../", "~", "/")):
                yield path, state_of(os.path.join(self._reply.privacy.folder, name)), expected

    def _unexpected(self) -> dict[str, str]:
        return {
            path: now for path, now, expected in self._edited_files(sys.maxsize) if now != expected
        }

    def overtaken(self) -> list[str]:
        """The files that are not as this turn left them, because of what turns have edited."""
        if self.answer is None or self.is_version_1:
            return []
        lineage, number = self.recording.lineage, self.answer.line.number
        left = convert(self.answer.record.get("left", {}), dict[str, str])
        return [
            path
            for path, now, expected in self._edited_files(number)
            if now != left.get(path, expected) and lineage.explains(path, now, number)
        ]

    def _changed(self, record: dict[str, Any]) -> list[str]:
        def relates(name: str, then: str, now: str) -> bool:
            return self.recording.lineage.relates(self.path_of(name), then, now)

        reply = self._reply
        read = convert(record.get("read", {}), dict[str, str])
        servers = convert(record.get("servers", {}), dict[str, str])
        # A patch fits only the very files that it was made from.
        changed = changed_files(read, reply.privacy.folder, None if reply.origin else relates)
        moved = (name for name, now in reply.servers.items() if servers.get(name, now) != now)
        return [*changed, *(f"the MCP server {name}" for name in moved)]

    def find(
        self, check: Check | None, files: Callable[[], str], *, fresh: bool, inherits: bool
    ) -> Turn | None:
        """The turn to replay; None if it is to be run.

        `files` is for version 1, and so is `inherits`: there a follow-up took over no check.
        """
        recording, slot = self.recording, self._slot
        answers = recording.answers(slot.key, slot.nth)
        old = None
        if recording.old and not answers:
            old = old_answer(self._reply, recording, check, slot.check, files)
        if recording.mode == "record" or (fresh and recording.mode == "auto"):
            self._replaces = old.line.head.key if old else None
            return None
        changed: list[str] = []
        runs_process = bool(commands_in(check) or judges_in(check))
        for answer in [old] if old else answers:
            with recording.reading(answer.line):
                if outdated := self._changed(answer.record):
                    changed = changed or outdated
                    continue
                return self._adopt(answer, runs_process and not (old and inherits))
        if recording.mode == "replay":
            raise miss(recording.file, self._request, self._reason(changed))
        return None

    def _reason(self, changed: list[str]) -> str:
        record, differs = ({}, "") if changed else nearest(self.recording.file, self._request)
        if record.get("request") == self._request and record.get("by"):
            return "Equal calls each have an answer of their own, and it has none for this one."
        if record.get("request", {}).get("prompt") == self._request["prompt"]:
            changed = self._changed(record)
        named = f"Since it was recorded, this has changed: {some_of(changed)}." * bool(changed)
        return " ".join(filter(None, (differs, named)))

    def _adopt(self, answer: Answer, needs_verdict: bool) -> Turn:
        reply, recording, record = self._reply, self.recording, answer.record
        turn = self._decoded(answer, paths.expanded(record["turn"], reply.privacy.folder))
        lacks_verdict = turn.status in ev.SCORABLE and self._slot.check not in answer.verdicts
        if needs_verdict and lacks_verdict and recording.mode == "replay":
            reason = f"It has the turn, but no verdict of the check {self._slot.check!r}."
            raise miss(recording.file, self._request, reason)
        reply.seal, reply.replayed = convert(record["seal"], str), True
        reply.cli_version = convert(record.get("cli"), str | None)
        reply.reads = Reads(record.get("read", {}), {})
        recording.note_replay(self._slot, answer)
        self.answer = answer
        return turn

    def _decoded(self, answer: Answer, data: object) -> Turn:
        like = self._reply.turn
        turn = codec.decode(data, like.agent, like.prompt, self._reply.privacy.folder)
        if sum(isinstance(event, ev.Ended) for event in turn.events) != 1:
            raise ValueError("it must have one ending")
        turn.add(ev.Recorded(convert(answer.record["recorded"], str)))
        return turn

    @property
    def verdict(self) -> Verdict | None:
        """What this check said last time."""
        found = self.recording.verdict_on(self.answer, self._slot.check) if self.answer else None
        return found and Verdict.read(paths.expanded(found.fields(), self._reply.privacy.folder))

    def save(self) -> None:
        """The turn, or what has been added to it since it was saved."""
        reply, recording = self._reply, self.recording
        if self.answer:
            recording.amend(self._slot, self.answer, stored_turn(reply, with_check=False)["events"])
            return
        if UNREAD in self._request.get("attached", {}).values():
            raise AcpError("an attachment cannot be read in full.")
        read, edits = reply.reads
        if edits:
            recording.add_edits({self.path_of(name): edits[name] for name in sorted(edits)})
        self.answer = recording.add(
            self._slot,
            seal_of(reply, self._request),
            also=None if self._also == self._slot.key else self._also,
            replaces=self._replaces,
            cli=reply.cli_version,
            request=reply.privacy.redactor.data(self._request),  # The turn may have shown more.
            read=read or None,
            edited=sorted(name for name, (before, _) in edits.items() if before != ABSENT) or None,
            left=None if reply.origin else self._unexpected() or None,
            servers=reply.servers or None,
            turn=stored_turn(reply, with_check=False),
        )

    def save_verdict(self) -> None:
        reply, answer = self._reply, self.answer
        stands = reply.check_inputs == version_1.AS_KEYED
        if answer and (check := reply.turn.check) and check.passed is not None and not stands:
            verdict = Verdict(codec.as_score(reply.privacy.stored(check.score)), reply.check_inputs)
            if verdict != self.recording.verdict_on(answer, self._slot.check):
                key, nth = answer.line.head.key, answer.line.head.nth
                self.recording.add_verdict(self._slot._replace(key=key, nth=nth), answer, verdict)

    def shown(self) -> Turn | None:
        """As it is in the file, so that a card is the same on every run and on every machine."""
        if self.answer is None:
            return None
        record, privacy, check = self.answer.record, self._reply.privacy, self._reply.turn.check
        turn = self._decoded(self.answer, privacy.redactor.turn(paths.shortened(record["turn"])))
        turn.cwd = "."
        by = {call.decided_by for call in turn.tools.values() if call.status == "denied"}
        if by & {"user", "nobody", "on_permission"}:
            turn.add(ev.Notice(_DENIED))
        if check:
            name, score = privacy.public(check.check), codec.as_score(privacy.public(check.score))
            line, _ = self.answer.verdicts.get(self._slot.check, (None, None))
            if line is self.answer.line and check.output == record["checked"]["output"]:
                name, score = record["checked"]["check"], score._replace(output=check.output)
            turn.add(ev.Checked(name, *score))
        return turn

    def give_back(self) -> None:
        if self.answer is None and self._counted:
            key, nth, check, caller = self._slot
            self.recording.claims.give_back(key, check, caller, nth)


def save_earlier(replies: list[Reply], recording: Recording) -> int:
    """Returns how many could not be saved, as their data was not read at the time."""
    answers = [r for r in replies if r.is_whole and r.shown is None and not r.replayed]
    known = [r for r in answers if all(one.digest != UNREAD for one in r.attachments)]
    for reply in known:
        place = Place(reply, recording)
        place.save()
        place.save_verdict()
        reply.shown = place.shown()
    return len(answers) - len(known)
