"""A conversation with one agent, which outlasts any one of its processes."""

import itertools
import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Protocol, Unpack
lazy from concurrent.futures import Future
lazy from datetime import datetime

from acp_magic.core.checks import Judge
from acp_magic.core.errors import AgentExited, BadInput
from acp_magic.core.options import Options, PromptKeywords
from acp_magic.core.score import Score
from acp_magic.core.settings import Settings
from acp_magic.core.signatures import lists_keywords
from acp_magic.core.turn import Turn
from acp_magic.recordings.recorder import Recorder
from acp_magic.replies.journal import note_turn
from acp_magic.replies.reply import Reply, export_replies
from acp_magic.sessions.inputs import checked_prompt, only_inspecting
from acp_magic.turns import interrupts, loop
from acp_magic.turns.conversation import Conversation
from acp_magic.turns.history import Cell
from acp_magic.turns.mailbox import Stop
from acp_magic.turns.policy import Policy
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import OnEvent, OnPermission, OnQuestion, Watcher, check_callbacks
lazy from acp_magic.turns import background


class Owner(Protocol):
    """What a session needs from the store that made it."""

    recorder: Recorder
    settings: Settings

    def options(self, keywords: Mapping[str, Any], accepted: Any) -> Options: ...
    def ask_judge(self, judge: Judge, run: Run, stop: Event) -> Score: ...
    def check_checks(self, options: Options) -> None: ...
    def turn_ended(self, session: Session, run: Run) -> None: ...
    def end(self, sessions: Iterable[Session]) -> object: ...


class Session:
    def __init__(self, owner: Owner, conversation: Conversation) -> None:
        self.owner, self.conversation, self.id = owner, conversation, conversation.id
        self.name: str | None = None
        self.created_at = datetime.now().astimezone()
        #: Every reply, including those that a rerun has since replaced.
        self.replies: list[Reply[Session]] = []
        self._numbers = itertools.count(1)
        #: Time limits given to `spawn`, for the prompts that give none.
        self.limits: dict[str, Any] = {}

    @property
    def agent(self) -> str:
        return self.conversation.launch.agent.id

    @property
    def cwd(self) -> str:
        """Its folder. To a check function under --isolate, a copy with only the patch in it."""
        lent = self.conversation.isolation and self.conversation.isolation.lent
        return lent() if lent else self.conversation.launch.cwd

    @property
    def model(self) -> str | None:
        reported = self.replies[-1].turn.model if self.replies else None
        return reported or self.conversation.launch.model

    @property
    def alive(self) -> bool:
        """Its process is running. If not, the next prompt revives it, unless it was killed."""
        return self.conversation.alive

    @property
    def killed(self) -> bool:
        return self.conversation.killed

    @property
    def busy(self) -> bool:
        return bool(self.conversation.line)

    @property
    def pid(self) -> int | None:
        transport = self.conversation.transport
        return transport.launcher.pid if transport else None

    @property
    def stderr(self) -> str:
        """The end of what its latest process wrote to standard error."""
        transport = self.conversation.transport
        return transport.launcher.stderr if transport else ""

    @property
    def resume_id(self) -> str | None:
        """What `--resume` takes to reopen this conversation, even after a restart."""
        transport = self.conversation.transport
        return transport.conversation_id if transport else None

    @property
    def commands(self) -> dict[str, str]:
        """The agent's slash commands, where it lists them. Send one as a prompt."""
        transport = self.conversation.transport
        return dict(transport.commands) if transport else {}

    def __repr__(self) -> str:
        state = "killed" if self.killed else "alive" if self.alive else "closed"
        return f"<Session {self.id}, {state}, {len(self.replies)} turns>"

    @lists_keywords
    def ask(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[PromptKeywords],
    ) -> Reply[Session]:
        """Send a prompt and wait for the reply. Options are the flags of `%%acp`."""
        watcher = Watcher(on_permission, on_question)
        given = self._options(options)
        with interrupts.held():
            return loop.complete(self.begin(checked_prompt(prompt), given, on_event), watcher)

    @lists_keywords
    def submit(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[PromptKeywords],
    ) -> Future[Reply[Session]]:
        """Like `ask`, but returns at once. Cancelling the future cancels the turn.

        Prompts to one session run in the order given.
        """
        if options.get("kernel") or options.get("tools"):
            raise BadInput("kernel= and tools= need the main thread. Use ask().")
        watcher = Watcher(on_permission, on_question)
        given = self._options(options)
        with interrupts.held():
            run = self.begin(checked_prompt(prompt), given, on_event)
            return background.submit([run], partial(loop.complete, run, watcher))

    def write(self, text: str) -> None:
        """Send raw input to a pty or stdio agent."""
        write = getattr(self.conversation.transport, "write", None)
        if write is None:
            raise BadInput(f"{self.conversation.launch.agent.name} takes no raw input. Use ask().")
        if not self.alive:
            closed = AgentExited(f"Session {self.id} has no process. Use ask().")
            raise self.conversation.killed_error() or closed
        write(text)

    def export(self, path: str | os.PathLike[str], *, attachments: bool = True) -> Path:
        """Write the transcript as `.html` or `.md`."""
        return export_replies(self.replies, path, attachments=attachments)

    def cancel(self) -> None:
        """Cancel the running turn and any that wait for it. The conversation can go on."""
        self.conversation.stop_turns(Stop.CANCEL)

    def close(self) -> None:
        """Begin ending its process. The conversation is kept."""
        self.conversation.close()

    def kill(self) -> None:
        """End the session for good. Returns when its processes are gone."""
        self.owner.end([self])

    # The rest is for the client, the magics and comparisons.

    def check_fits(self, options: Options) -> None:
        folder, isolation = self.conversation.folder, self.conversation.isolation
        if options["cwd"] not in (None, folder):
            raise BadInput(
                f"Session {self.id} works in {folder}, and a conversation cannot change "
                f"folder. Add --new to start one in {options['cwd']}."
            )
        self.owner.check_checks(options)
        wanted = options["exclude"], options["share"], options["hide"]
        reshaped = isolation and any(wanted) and wanted != isolation.origin.selection.given
        if reshaped or (options["isolate"] and not isolation):
            raise BadInput(
                f"Session {self.id} is under way, and a conversation cannot change its isolation. "
                "Add --new to start another."
            )

    def begin(
        self,
        prompt: str,
        options: Options,
        on_event: OnEvent | None = None,
        cell: Cell | None = None,
        *,
        shares_folder: bool = False,
    ) -> Run:
        """Put a turn in this session's line. The caller must then give it to the loop."""
        conversation, isolation = self.conversation, self.conversation.isolation
        self.check_fits(options)
        check_callbacks(on_event=on_event)
        turn = Turn(self.agent, conversation.launch.agent.name, prompt, conversation.launch.cwd)
        turn.folder_link = self.owner.settings.link_to(conversation.folder)
        origin = isolation.origin.selection.origin if isolation else None
        base = isolation.base if isolation else None
        reply = Reply(turn, self, self.id, conversation.privacy, conversation.agents, origin, base)
        reply.number = next(self._numbers) if prompt else 0
        reply.attachments, reply.caller = options["attachments"], self.owner.recorder.caller
        run = Run(
            conversation,
            reply,
            only_inspecting(options) if isolation else options,
            Policy(options, shares_folder=shares_folder),
            self.owner.recorder.current if prompt else None,
            cell,
            on_event,
            self._turn_ended,
        )
        run.ask_judge = self.owner.ask_judge
        run.journal = note_turn if self.owner.settings.history else None
        return run

    def begin_aside(self, prompt: str, options: Options) -> Run:
        """A turn that is none of the user's: it is not listed, kept or shown again."""
        run = self.begin(prompt, options)
        run.journal, run.on_done = None, lambda _: self.conversation.leave_line(run.mailbox)
        return run

    def _options(self, keywords: Mapping[str, Any]) -> Options:
        if error := self.conversation.killed_error():
            raise error
        return self.owner.options({**self.limits, **keywords}, PromptKeywords)

    def _turn_ended(self, run: Run) -> None:
        if run.turn.prompt:
            self.replies.append(run.reply)
        self.conversation.leave_line(run.mailbox)
        self.owner.turn_ended(self, run)
