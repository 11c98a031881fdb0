"""A conversation with one agent, which outlasts any one of its processes."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from acp_magic.core.errors import AgentExited, BadInput
from acp_magic.core.events import Event
from acp_magic.core.options import Options
from acp_magic.processes.launch import Launch
from acp_magic.sessions import interrupts, loop
from acp_magic.sessions.connection import Connection
from acp_magic.sessions.conversation import Cell, Conversation
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.run import Run
from acp_magic.sessions.supplies import supplied
from acp_magic.sessions.watcher import OnPermission, OnQuestion, Watcher, check_callbacks
lazy from acp_magic.rules import Rule
lazy from acp_magic.sessions.export import export_replies
lazy from acp_magic.sessions.isolation import Isolation
lazy from acp_magic.sessions.manager import Manager
lazy from acp_magic.tools import Toolbox

MAX_PROMPT = 10_000_000
OnEvent = Callable[[Event], object]
_Snapshot = tuple[dict[str, Any], Launch, object]


def checked_prompt(prompt: object) -> str:
    if not isinstance(prompt, str):
        raise BadInput(f"The prompt must be a string, not {type(prompt).__name__}.")
    if not prompt.strip():
        raise BadInput("The prompt is empty. Type what you want to ask after the agent's name.")
    if len(prompt) > MAX_PROMPT:
        raise BadInput(
            f"The prompt has {len(prompt):,} characters, and the limit is {MAX_PROMPT:,}. "
            "Save it in a file, and ask the agent to read that."
        )
    return prompt


def own_options(keywords: dict[str, Any]) -> Options:
    """For a prompt whose session is already chosen."""
    options = Options.from_keywords(keywords)
    if options.dry_run:
        raise BadInput("For a dry run, use acp.ask(..., session=..., dry_run=True).")
    if options.session or options.new or options.resume or options.continue_:
        raise BadInput("To choose another conversation, use acp.ask() or acp.manager.spawn().")
    return supplied(options)


class Session:
    def __init__(
        self, manager: Manager, session_id: str, launch: Launch, isolation: Isolation | None
    ) -> None:
        self.id = session_id
        self.name: str | None = None
        #: The user's folder. Under --isolate the agent works in a copy of it, at `cwd`.
        self.folder = launch.cwd
        self.isolation = isolation
        self.created_at = datetime.now().astimezone()
        self.last_used = time.monotonic()
        #: Every reply, including those that a rerun has since replaced.
        self.replies: list[Reply] = []
        self.conversation = Conversation()
        self.connection = Connection(launch, self.conversation, partial(manager.notify, self))
        #: The rules that "Allow for this session" has granted.
        self.granted: list[Rule] = []
        #: Paths that mean nothing on another machine, with what to write instead.
        self.private_folders = {self.folder: "."}
        self.toolbox: Toolbox | None = None
        self.started = False
        #: Time limits given to `spawn`, for the prompts that give none.
        self.limits: dict[str, Any] = {}
        self._before_rewind: _Snapshot | None = None
        self.manager = manager
        self._line: deque[Exchange] = deque()
        self._lock = threading.RLock()

    @property
    def agent(self) -> str:
        return self.connection.launch.agent.id

    @property
    def cwd(self) -> str:
        return self.connection.launch.cwd

    @property
    def model(self) -> str | None:
        return (
            self.replies[-1].turn.model if self.replies else None
        ) or self.connection.launch.model

    @property
    def alive(self) -> bool:
        """Its process is running. If not, the next prompt revives it, unless it was killed."""
        return self.connection.alive

    @property
    def killed(self) -> bool:
        return self.connection.refusal is not None

    @property
    def busy(self) -> bool:
        return bool(self._line)

    @property
    def pid(self) -> int | None:
        transport = self.connection.transport
        return transport.launcher.pid if transport else None

    @property
    def stderr(self) -> str:
        """The end of what its latest process wrote to standard error."""
        transport = self.connection.transport
        return transport.launcher.stderr if transport else ""

    @property
    def resume_id(self) -> str | None:
        """What `--resume` takes to reopen this conversation, even after a restart."""
        transport = self.connection.transport
        return transport.conversation_id if transport else None

    @property
    def commands(self) -> dict[str, str]:
        """The agent's slash commands, where it lists them. Send one as a prompt."""
        transport = self.connection.transport
        return dict(transport.commands) if transport else {}

    def __repr__(self) -> str:
        state = "killed" if self.killed else "alive" if self.alive else "closed"
        return f"<Session {self.id}, {state}, {len(self.replies)} turns>"

    def ask(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Any,
    ) -> Reply:
        """Send a prompt and wait for the reply. Options are the flags of `%%acp`."""
        watcher = Watcher(on_permission, on_question)
        given = own_options(self.limits | options)
        with interrupts.held():
            return loop.complete(self.exchange(prompt, given, on_event), watcher)

    @interrupts.held()
    def submit(
        self,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Any,
    ) -> Future[Reply]:
        """Like `ask`, but returns at once. Prompts to one session run in the order given."""
        if options.get("kernel") or options.get("tools"):
            raise BadInput("kernel= and tools= need the main thread. Use ask().")
        watcher = Watcher(on_permission, on_question)
        exchange = self.exchange(prompt, own_options(self.limits | options), on_event)
        return loop.in_background(partial(loop.complete, exchange, watcher), detached=True)

    def write(self, text: str) -> None:
        """Send raw input to a pty or stdio agent."""
        write = getattr(self.connection.transport, "write", None)
        if write is None:
            raise BadInput(f"{self.connection.launch.agent.name} takes no raw input. Use ask().")
        if not self.alive:
            raise self.death() or AgentExited(f"Session {self.id} has no process. Use ask().")
        write(text)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the transcript as `.html` or `.md`."""
        return export_replies(self.replies, path)

    def cancel(self) -> None:
        """Cancel the running turn and any that wait for it. The conversation can go on."""
        for exchange in reversed(list(self._line)):
            exchange.cancel()

    def close(self, *, only_if_idle: bool = False) -> None:
        """Begin ending its process. The conversation is kept."""
        with self._lock:
            if not (only_if_idle and self.busy):
                self.connection.close()

    def kill(self) -> None:
        """End the session for good. Returns when its processes are gone."""
        self.manager.end([self])

    # What follows is for exchanges and the manager.

    def check_fits(self, options: Options) -> None:
        if options.cwd not in (None, self.folder):
            raise BadInput(
                f"Session {self.id} works in {self.folder}, and a conversation cannot change "
                f"folder. Add --new to start one in {options.cwd}."
            )
        wanted = options.exclude or (), options.share or ()
        reshaped = self.isolation and any(wanted) and wanted != self.isolation.origin.choices
        if reshaped or (options.isolate and not self.isolation):
            raise BadInput(
                f"Session {self.id} is under way, and a conversation cannot change its isolation. "
                "Add --new to start another."
            )

    def exchange(
        self,
        prompt: str,
        options: Options,
        on_event: OnEvent | None = None,
        cell: Cell | None = None,
    ) -> Run:
        if error := self.death():
            raise error
        self.check_fits(options)
        check_callbacks(on_event=on_event)
        return Run(self, checked_prompt(prompt), options, on_event, cell)

    def death(self) -> AgentExited | None:
        """A new error each time, as each carries its own reply."""
        return self.connection.refusal and AgentExited(str(self.connection.refusal))

    def rewind(self, cell: Cell) -> str | None:
        """Go back to before the cell's last run, options and all. Returns a note for the card."""
        conversation, connection = self.conversation, self.connection
        before = dict(vars(conversation)), connection.launch, connection.transport
        note = conversation.rewind(cell)
        if note and not conversation.inherited:
            connection.go_back_to(conversation.last.launch if conversation.last else None)
            self._before_rewind = before if self.busy else None
        return note

    def _undo_rewind(self, before: _Snapshot) -> None:
        """The rerun was refused, so it must cost nothing."""
        state, launch, transport = before
        vars(self.conversation).update(state)
        self.conversation.stale |= self.connection.transport is not transport
        self.connection.go_back_to(launch)

    def move_in(self) -> None:
        """Work in the private copy from now on."""
        assert self.isolation
        assert self.isolation.workspace
        copy, connection = self.isolation.workspace, self.connection
        top = os.path.relpath(copy.root, copy.cwd)
        self.private_folders |= {str(copy.origin): top, str(copy.root): top, str(copy.cwd): "."}
        connection.launch = replace(
            connection.launch, cwd=str(copy.cwd), workspace=str(copy.root), workspace_env=copy.env
        )

    def refuse_from_now_on(self) -> None:
        self.connection.refusal = AgentExited(
            f"Session {self.id} was killed. Start another with %%acp {self.agent} "
            f"or acp.manager.spawn({self.agent!r})."
        )
        for exchange in list(self._line):
            exchange.session_killed()
        self.close()
        if self.toolbox:
            self.toolbox.discard()

    def enqueue(self, exchange: Exchange) -> None:
        with self._lock:
            self._line.append(exchange)

    def is_next(self, exchange: Exchange) -> bool:
        return self._line[0] is exchange

    def release(self, exchange: Exchange) -> None:
        reply, connection = exchange.reply, self.connection
        if self.is_next(exchange):
            before, self._before_rewind = self._before_rewind, None
            if before and not (exchange.sent or exchange.adopted):
                self._undo_rewind(before)
        if exchange.sent:
            self.conversation.add(reply, exchange.cell)
            connection.heard(reply.turn)
        if exchange.adopted:
            self.conversation.add_unheard(reply, exchange.cell)
            connection.launch = connection.with_options(exchange.options)
            if self.isolation:
                self.isolation.note_replayed(reply.turn.changes)
        elif exchange.sent or reply.status == "ok":
            connection.keep_options()  # Only now, so that a refused one does not stick.
        self.started |= exchange.adopted or exchange.sent or reply.status == "ok"
        if exchange.prompt is not None:
            self.replies.append(reply)
            reply.number = len(self.replies)
        with self._lock:
            self.last_used = time.monotonic()
            self._line.remove(exchange)
            if self._line:
                self._line[0].wake()
        self.manager.turn_ended(exchange)
