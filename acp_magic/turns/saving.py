"""Finding a turn that was saved, and saving one: to the recording and to the private history."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.turn import Turn
from acp_magic.turns.run import Run
lazy from acp_magic.replies.reads import Watch
lazy from acp_magic.replies.records import Place
lazy from acp_magic.workspaces.fingerprint import StartingFiles
lazy from acp_magic.workspaces.selection import Selection
lazy from acp_magic.workspaces.states import Scan


def find(run: Run) -> Turn | None:
    reply, options, isolation = run.reply, run.options, run.conversation.isolation

    def files() -> str:
        if isolation:
            return isolation.origin.fingerprint
        selection = Selection(run.conversation.folder, options["exclude"], options["share"])
        return StartingFiles(selection).fingerprint

    if run.recording:
        run.place = Place(reply, run.recording)
        how = {"fresh": options["fresh"], "inherits": run.inherits_check}
        if recorded := run.place.find(options["check"], files, **how):
            if run.inherits_check and run.place.is_version_1 and not run.place.verdict:
                run.options = options | {"check": None}
            run.kept = None
            return recorded
    if kept := run.kept:
        reply.replayed, reply.cli_version, reply.reads = True, kept.cli_version, kept.reads
    return kept.turn if kept else None


async def watch_files(run: Run) -> None:
    """Before a live turn."""
    conversation, isolation = run.conversation, run.conversation.isolation
    reports = conversation.launch.agent.transport not in ("pty", "stdio", "exec")
    watch = run.reply.watch = Watch(run.reply.began_at, reports)
    if isolation:
        origin, selection = isolation.origin, isolation.origin.selection
        watch.since, watch.data = origin.made_at, origin.files_found.data
        watch.code = origin.files_found.code_files
        watch.only = sorted(selection.shared) if selection.commit else None
    elif run.recording:
        watch.scan = await run.in_thread(lambda _: Scan(conversation.folder))
        run.start_clock()


def _look_around(run: Run) -> None:
    """For the files that it read and its program's version, which may both take a while."""
    reply, agents = run.reply, run.conversation.agents
    _ = reply.reads
    if not reply.cli_version and reply.turn.agent in agents.ids:
        reply.cli_version = agents.get(reply.turn.agent).version


async def save_turn(run: Run) -> None:
    """Before its check, which may take long."""
    reply = run.reply
    if not (run.sent or run.adopted) or (reply.replayed and not run.kept):
        return
    is_silent = reply.watch and not reply.watch.reports
    reads_files = is_silent or reply.attachments or reply.origin or run.options["check"]
    reply.privacy.look_at(run.turn, reads_files=bool(reads_files))
    if run.cut_short or not reply.is_whole:
        return
    if run.place:
        with _or_warning(run):
            await run.in_thread(lambda _: _look_around(run))
            run.place.save()
    elif reply.in_batch and run.journal and run.turn.tools:
        await run.in_thread(lambda _: reply.reads)
    if run.journal and run.options["check"] and not run.kept:
        run.journal(reply)


def save_the_rest(run: Run) -> None:
    """Its verdict, and whatever has been added to the turn."""
    reply, place = run.reply, run.place
    if place and place.answer:
        with _or_warning(run):
            if not reply.replayed:
                place.save()
            if not place.recording.only_replays:
                place.save_verdict()
        reply.shown = place.shown()


def finish(run: Run) -> None:
    save_the_rest(run)
    if run.place:
        run.place.give_back()
        run.place.recording.use.asked += not run.reply.replayed and (run.sent or run.adopted)
    is_new = run.turn.prompt and (run.sent or run.adopted) and not run.reply.replayed
    if run.journal and (not run.cut_short if run.reply.in_batch else is_new):
        run.journal(run.reply)
    if is_new:
        run.reply.privacy.note_answer(
            run.reply.text, has_secrets=run.reply.redacted is not run.turn
        )


@contextmanager
def _or_warning(run: Run) -> Iterator[None]:
    try:
        yield
    except (OSError, AcpError) as error:
        note = f"This turn could not be recorded: {error}"
        run.turn.add(ev.Notice(note, passing=True))
        warnings.warn(note, stacklevel=1)
