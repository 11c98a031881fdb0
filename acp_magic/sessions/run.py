"""An exchange with all that surrounds it: a recording or a workspace before, a score after."""

import warnings
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from acp_magic.core import codec
from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.turn import KERNEL_SERVER, Turn
from acp_magic.processes.launch import Launch
from acp_magic.recordings.recording import UNREAD, Recording, digest
from acp_magic.sessions import modules, records, scoring
from acp_magic.sessions.exchange import Phase
from acp_magic.sessions.jobs import WaitingExchange
from acp_magic.sessions.reply import ANSWERED
from acp_magic.sessions.request import describe
from acp_magic.sessions.supplies import only_inspecting
lazy from acp_magic.sessions.check_identity import identity
lazy from acp_magic.sessions.isolation import fingerprint_of
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.sessions.tool_calls import ToolCalls, with_toolbox
lazy from acp_magic.tools import Toolbox


def _signature(tool: Any) -> str:
    return f"{tool.name} {digest([tool.description, tool.schema])[:8]}"


class Run(WaitingExchange):
    #: Which of several identical runs this is, from 0.
    repeat = 0
    #: Which of several tasks with the same prompt this is, from 0.
    copy = 0
    #: What its check function is known by, if that was settled beforehand.
    check_identity: str | None = None
    #: Has the whole turn run somewhere else, and gives it back encoded.
    delegate: Callable[[], Future[codec.Json]] | None = None

    def __init__(self, session: Session, *arguments: Any, **keywords: Any) -> None:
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
        toolbox = session.toolbox = session.toolbox or Toolbox()
        if offered:
            toolbox.offer(offered)
            toolbox.open(ToolCalls(self, self._post, self._add).dispatch)
        return with_toolbox(launch, toolbox, tuple(map(_signature, offered)) or kept)

    def _begin(self) -> None:
        session, isolation = self.session, self.session.isolation
        if error := session.death():
            raise error
        if self.cell and not self.options.keep and (note := session.rewind(self.cell)):
            self._add(ev.Notice(note, passing=True))
        self._describe()
        if self._recording and self._replay(self._recording):
            return
        if self.delegate:
            future = self.delegate()
            self._await(
                Phase.DELEGATED, future, partial(self._recall, future), self._take_delegated
            )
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
        files = isolation.origin.fingerprint if isolation and not reply.earlier else None
        check = options.check
        if isinstance(check, str) and not isolation:
            files = fingerprint_of(session.folder, options) if self._recording else UNREAD
        elif callable(check):
            check = self.check_identity or identity(check, with_values=bool(isolation))
        reply.request = describe(
            self.turn.prompt,
            launch,
            session.folder,
            options,
            check,
            reopened=not reply.earlier and session.conversation.inherited,
            setup=isolation and isolation.setup,
            files=files,
            shared_folder=self.policy.shares_folder,
            repeat=self.repeat,
            copy=self.copy,
        )

    def _replay(self, recording: Recording) -> bool:
        turn = records.replay(self.reply, recording, fresh=self.options.fresh)
        if turn is None:
            return False
        self._adopt(turn)
        # What a function reads may have changed. With --isolate it is in the key instead, as the
        # function may need the copy.
        if callable(self.options.check) and not self.session.isolation:
            self._check()
        else:
            self._complete()
        return True

    def _recall(self, future: Future[codec.Json]) -> None:
        self._finish(ev.Ended("cancelled"))
        future.cancel()

    def _take_delegated(self, encoded: codec.Json) -> None:
        self.session.private_folders |= encoded["private"]
        self._adopt(codec.decode(encoded, self.turn.agent, self.turn.prompt, encoded["cwd"]))
        self._complete()

    def _adopt(self, turn: Turn) -> None:
        """Take on a turn that did not take place here."""
        self.turn = self.reply.turn = turn
        self.adopted = True
        if turn.error:
            turn.error.reply = self.reply
        if self._on_event:
            for event in turn.events:
                self._on_event(event)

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
            if self.options.offered and self.turn.status == "ok" and not session.toolbox.reached:
                name = self.turn.agent_name
                self._add(ev.Notice(f"{name} never connected to the MCP server {KERNEL_SERVER}."))
        if not session.isolation and any(call.acts for call in self.turn.tools.values()):
            self._note_edited_modules()
        workspace = session.isolation and session.isolation.workspace
        if self.sent and workspace and not self.abandoned:
            self._in_thread(Phase.CHECKING, lambda _: scoring.changes_in(workspace), self._score)
        else:
            self._score(None)

    def _note_edited_modules(self) -> None:
        if names := modules.edited_since(self.session.folder, self.reply.began_at):
            self._add(ev.Notice(modules.reload_note(names)))

    def _score(self, changes: ev.Changed | None) -> None:
        if changes:
            self._add(changes)
        if self.options.check and self.sent and self.turn.status in ANSWERED and not self.cut_short:
            self._check()
        else:
            self._complete()

    def _check(self) -> None:
        check, launch = self.options.check, self.session.connection.launch
        if callable(check):
            work = partial(scoring.by_function, check, self.reply, self.options.check_timeout)
        else:
            work = partial(scoring.by_command, self.options, launch.cwd, launch.added_env)
        self._in_thread(Phase.CHECKING, work, self._scored)

    def _scored(self, checked: ev.Checked) -> None:
        stopped = ev.Checked(checked.check, None, checked.output, "The check was stopped.")
        self._add(stopped if self.cut_short else checked)
        self._complete()

    def _finish(self, ended: ev.Ended) -> None:
        if ended.error:  # It may quote what the agent printed, and it stays in the notebook.
            secrets = records.redactor_for(self.reply, paths=False)
            ended.error.args = (secrets.text(str(ended.error)),)
        super()._finish(ended)

    def _complete(self) -> None:
        if not self.reply.replayed:
            self._record()
        super()._complete()

    def _amended(self) -> None:
        if self.reply.shown:
            self._record()
        super()._amended()

    def _record(self) -> None:
        if self._recording and records.is_whole(self.reply) and not self.cut_short:
            try:
                records.save(self.reply, self._recording)
            except (OSError, AcpError) as error:
                note = f"This turn could not be recorded: {error}"
                self.turn.add(ev.Notice(note, passing=True))
                warnings.warn(note, stacklevel=1)
