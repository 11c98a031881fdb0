"""An exchange with all that surrounds it: a recording or a workspace before, a score after."""

import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from acp_magic.agents.launch import Launch
from acp_magic.core import codec
from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentFailed
from acp_magic.core.turn import Turn
from acp_magic.recordings.recording import Recording, digest
from acp_magic.sessions import modules, records, scoring
from acp_magic.sessions.exchange import Exchange, Phase
from acp_magic.sessions.loop import in_background
from acp_magic.sessions.reply import ANSWERED
from acp_magic.sessions.request import describe
from acp_magic.sessions.supplies import only_inspecting

if TYPE_CHECKING:
    from acp_magic.sessions.session import Session


def _signature(tool: Any) -> str:
    return f"{tool.name} {digest([tool.description, tool.schema])[:8]}"


class Run(Exchange):
    #: Which of several identical runs this is, from 0.
    repeat = 0
    #: Has the whole turn run somewhere else, and gives it back encoded.
    delegate: Callable[[], Future[codec.Json]] | None = None
    _job_stop: Callable[[], object] | None = None

    def __init__(self, session: "Session", *arguments: Any, **keywords: Any) -> None:
        super().__init__(session, *arguments, **keywords)
        self.reply.attachments = self.options.attachments
        if session.isolation:
            self.options = only_inspecting(self.options)
        self._recording = Recording.current if session.manager.records and self.prompt else None

    def _launch(self) -> Launch:
        launch, session = super()._launch(), self.session
        offered = self.options.offered
        # A process that has our tools keeps them; they just do not answer in this turn.
        kept = session.connection.transport.launch.tools if session.connection.transport else ()
        if not (offered or (kept and session.toolbox)):
            return launch
        from acp_magic.sessions.tool_calls import ToolCalls, with_toolbox
        from acp_magic.tools import Toolbox

        toolbox = session.toolbox = session.toolbox or Toolbox()
        if offered:
            toolbox.offer(offered)
            toolbox.open(ToolCalls(self, self._post, self._add).dispatch)
        return with_toolbox(launch, toolbox, tuple(map(_signature, offered)) or kept)

    def _begin(self) -> None:
        session, isolation = self.session, self.session.isolation
        if error := session.death():
            raise error
        if self.cell and not self.options.keep and (note := session.conversation.rewind(self.cell)):
            self._add(ev.Notice(note, passing=True))
        self._describe()
        if self._recording and self._replay(self._recording):
            return
        if self.delegate:
            future = self.delegate()
            self._job_stop = partial(self._recall, future)
            self._await(Phase.DELEGATED, future, self._take_delegated)
        elif isolation and not isolation.ready:
            session.connection.locate()  # No use copying the folder for an agent that is not there.
            work = partial(isolation.prepare, self.options.check_timeout)
            self._in_thread(Phase.COPYING, work, self._move_in)
        else:
            self._start()

    def _describe(self) -> None:
        session, reply, options = self.session, self.reply, self.options
        launch, isolation = session.connection.with_options(options), session.isolation
        reply.earlier, reply.launch = session.conversation.last_answer, launch
        # Under --isolate only the first turn starts from the user's files; the rest follow it.
        origin = None if reply.earlier else isolation and isolation.origin
        scored_in_place = isinstance(options.check, str) and not isolation
        files = None
        if origin and self._recording:
            files = origin.fingerprint()
        elif scored_in_place and self._recording:
            from acp_magic.sessions.isolation import fingerprint_of

            files = fingerprint_of(session.folder, options)
        reply.unknown_files = bool(origin or scored_in_place) and not files
        reply.request = describe(
            self.turn.prompt,
            launch,
            session.folder,
            options,
            reopened=not reply.earlier and session.conversation.inherited,
            setup=isolation and isolation.setup,
            files=files,
            repeat=self.repeat,
        )

    def _replay(self, recording: Recording) -> bool:
        record = recording.find(records.public_request(self.reply), fresh=self.options.fresh)
        if record is None:
            return False
        try:
            turn, self.reply.seal = records.turn_of(record, self.turn), record["seal"]
        except (LookupError, TypeError, ValueError) as error:
            raise recording.file.fault(
                record["line"], f"its turn is damaged ({error!r})."
            ) from None
        self.reply.replayed = True
        # What the function reads may have changed. With --isolate, it may need the copy.
        if callable(self.options.check) and not self.session.isolation:
            self.reply.turn = turn
            turn.add(scoring.by_function(self.options.check, self.reply))
        self._adopt(turn)
        return True

    def _recall(self, future: Future[codec.Json]) -> None:
        self._finish(ev.Ended("cancelled"))
        future.cancel()

    def _take_delegated(self, encoded: codec.Json) -> None:
        self.session.private_folders |= encoded["private"]
        self._adopt(codec.decode(encoded, self.turn.agent, self.turn.prompt, encoded["cwd"]))

    def _adopt(self, turn: Turn) -> None:
        """End with a turn that did not take place here."""
        self.turn = self.reply.turn = turn
        self.adopted = True
        if turn.error:
            turn.error.reply = self.reply
        if self._on_event:
            for event in turn.events:
                self._on_event(event)
        self._complete()

    def _move_in(self, _: object) -> None:
        self.session.move_in()
        self.turn.cwd = self.session.cwd
        if self.cut_short:
            self._finish(ev.Ended("cancelled"))
        else:
            self._began += self.elapsed_s  # Copying is no part of the agent's time.
            self._start()

    def _conclude(self) -> None:
        session = self.session
        if session.toolbox:
            session.toolbox.shut()
        if not session.isolation and any(call.acts for call in self.turn.tools.values()):
            self._note_edited_modules()
        workspace = session.isolation and session.isolation.workspace
        if self.sent and workspace and not self.cut_short:
            self._in_thread(Phase.CHECKING, lambda _: scoring.changes_in(workspace), self._score)
        else:
            self._score(None)

    def _note_edited_modules(self) -> None:
        if names := modules.edited_since(self.session.folder, self.reply.began_at):
            self._add(ev.Notice(modules.reload_note(names)))

    def _score(self, changes: ev.Changed | None) -> None:
        if changes:
            self._add(changes)
        check = self.options.check
        if not (check and self.sent and self.turn.status in ANSWERED) or self.cut_short:
            self._complete()
        elif callable(check):
            self._scored(scoring.by_function(check, self.reply))
        else:
            launch = self.session.connection.launch
            work = partial(scoring.by_command, self.options, launch.cwd, launch.added_env)
            self._in_thread(Phase.CHECKING, work, self._scored)

    def _scored(self, checked: ev.Checked) -> None:
        self._add(checked)
        self._complete()

    def _complete(self) -> None:
        if not self.reply.replayed:
            self._record()
        super()._complete()

    def _amended(self) -> None:
        if self.reply.shown:
            self._record()
        super()._amended()

    def _record(self) -> None:
        turn = self.turn
        unscored = self.options.check and (turn.check is None or turn.check.passed is None)
        if self._recording and turn.status in ANSWERED and not (unscored or self.cut_short):
            try:
                records.save(self.reply, self._recording)
            except (OSError, AcpError) as error:
                note = f"This turn could not be recorded: {error}"
                turn.add(ev.Notice(note, passing=True))
                warnings.warn(note, stacklevel=1)

    # Slow work is done off the loop, so that other cards go on and Stop still works.

    def _in_thread(
        self, phase: Phase, work: Callable[[threading.Event], Any], then: Callable[[Any], None]
    ) -> None:
        stop = threading.Event()
        self._job_stop = stop.set
        self._await(phase, in_background(partial(work, stop)), then)

    def _await(self, phase: Phase, future: Future[Any], then: Callable[[Any], None]) -> None:
        self._enter(phase)
        future.add_done_callback(lambda _: self._post(partial(self._job_done, future, then)))

    def _job_done(self, future: Future[Any], then: Callable[[Any], None]) -> None:
        self._job_stop = None
        if self.done:
            return
        try:
            result = future.result()
        except BaseException as cause:
            if isinstance(cause, KeyboardInterrupt):
                raise
            error = (
                cause
                if isinstance(cause, AcpError)
                else AgentFailed(f"The run was lost: {cause!r}")
            )
            if self.turn.status is None:
                self._finish(ev.Ended("cancelled") if self.cut_short else ev.Ended("failed", error))
            else:  # The answer stands; but without its patch it is not whole enough to record.
                self._add(ev.Notice(f"Its changes could not be taken: {error}"))
                super()._complete()
        else:
            self._attempt(partial(then, result))

    def _cancel(self, outcome: ev.Ended) -> None:
        if self._job_stop and not self.done:
            self.cut_short = True
            self._job_stop()
        else:
            super()._cancel(outcome)

    def abandon(self) -> None:
        if self._job_stop and not self.done:
            self.cut_short = True
            self._job_stop()
        super().abandon()
