"""A conversation with one agent, which outlasts any one of its processes."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from acp_magic.agents.launch import Extras, Launch
from acp_magic.core.errors import AgentExited, BadInput
from acp_magic.core.events import Event
from acp_magic.core.options import Options
from acp_magic.rules import Rule
from acp_magic.sessions import loop
from acp_magic.sessions.conversation import Cell, Conversation
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.watcher import OnPermission, OnQuestion, Watcher
from acp_magic.transports import transport_class
from acp_magic.transports.base import Transport

if TYPE_CHECKING:
    from acp_magic.sessions.manager import Manager

MAX_PROMPT = 10_000_000
OnEvent = Callable[[Event], object]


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


def with_options(launch: Launch, options: Options) -> Launch:
    """What a cell leaves out stays as it was."""
    return replace(
        launch,
        env={**launch.env, **(options.env or {})},
        args=launch.args if options.args is None else options.args,
        model=options.model or launch.model,
        effort=options.effort or launch.effort,
        add_dirs=tuple(dict.fromkeys([*launch.add_dirs, *(options.add_dir or ())])),
        mcp_servers=launch.mcp_servers if options.mcp_config is None else options.mcp_config,
    )


class Session:
    def __init__(self, manager: "Manager", session_id: str, launch: Launch) -> None:
        self.id = session_id
        self.launch = launch
        self.name: str | None = None
        self.created_at = datetime.now().astimezone()
        self.last_used = time.monotonic()
        #: Every reply, including those that a rerun has since replaced.
        self.replies: list[Reply] = []
        self.conversation = Conversation()
        #: The rules that "Allow for this session" has granted.
        self.granted: list[Rule] = []
        self.started = self.killed = False
        self._manager = manager
        self.transport: Transport | None = None
        self._line: deque[Exchange] = deque()
        self._lock = threading.RLock()

    @property
    def agent(self) -> str:
        return self.launch.agent.id

    @property
    def cwd(self) -> str:
        return self.launch.cwd

    @property
    def model(self) -> str | None:
        return (self.replies[-1].turn.model if self.replies else None) or self.launch.model

    @property
    def alive(self) -> bool:
        """Its process is running. If not, the next prompt revives it, unless it was killed."""
        return self.transport is not None and self.transport.alive

    @property
    def busy(self) -> bool:
        return bool(self._line)

    @property
    def pid(self) -> int | None:
        return self.transport.pid if self.transport else None

    @property
    def stderr(self) -> str:
        """The end of what its latest process wrote to standard error."""
        return self.transport.stderr if self.transport else ""

    @property
    def resume_id(self) -> str | None:
        """What `--resume` takes to reopen this conversation, even after a restart."""
        return self.transport.conversation_id if self.transport else None

    @property
    def commands(self) -> dict[str, str]:
        """The agent's slash commands, where it lists them. Send one as a prompt."""
        return dict(self.transport.commands) if self.transport else {}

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
        exchange = self.exchange(prompt, self._own_options(options), on_event)
        return loop.complete(exchange, Watcher(on_permission, on_question))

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
        exchange = self.exchange(prompt, self._own_options(options), on_event)
        future: Future[Reply] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(loop.complete(exchange, Watcher(on_permission, on_question)))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, name="acp-magic turn", daemon=True).start()
        return future

    def write(self, text: str) -> None:
        """Send raw input to a pty or stdio agent."""
        write = getattr(self.transport, "write", None)
        if write is None:
            raise BadInput(f"{self.launch.agent.name} takes no raw input. Use ask().")
        if not self.alive:
            raise self.death() or AgentExited(f"Session {self.id} has no process. Use ask().")
        write(text)

    def cancel(self) -> None:
        """Cancel the running turn and any that wait for it. The conversation can go on."""
        for exchange in reversed(list(self._line)):
            exchange.cancel()

    def kill(self) -> None:
        """End the session for good. Returns when its processes are gone."""
        self._manager.kill(self.id)

    @staticmethod
    def _own_options(keywords: dict[str, Any]) -> Options:
        options = Options.from_keywords(keywords)
        if options.session or options.new or options.resume or options.continue_:
            raise BadInput("To choose another conversation, use acp.ask() or acp.manager.spawn().")
        return options

    # What follows is for exchanges and the manager.

    def exchange(
        self,
        prompt: str,
        options: Options,
        on_event: OnEvent | None = None,
        cell: Cell | None = None,
    ) -> Exchange:
        if error := self.death():
            raise error
        if options.cwd not in (None, self.cwd):
            raise BadInput(
                f"Session {self.id} works in {self.cwd}, and a conversation cannot change "
                f"folder. Add --new to start one in {options.cwd}."
            )
        return Exchange(self, checked_prompt(prompt), options, on_event, cell)

    def death(self) -> AgentExited | None:
        if not self.killed:
            return None
        return AgentExited(
            f"Session {self.id} was killed. Start another with %%acp {self.agent} "
            f"or acp.manager.spawn({self.agent!r})."
        )

    def enqueue(self, exchange: Exchange) -> None:
        with self._lock:
            self._line.append(exchange)

    def is_next(self, exchange: Exchange) -> bool:
        return self._line[0] is exchange

    def connect(self, exchange: Exchange) -> tuple[Transport, bool, list[str]]:
        """A transport fit for this turn, whether it is newly started, and notes for the card."""
        options = exchange.options
        launch = exchange.policy.shape(with_options(self.launch, options))
        rewound = exchange.cell and not options.keep and self.conversation.rewind(exchange.cell)
        notes = [note for note in (rewound, exchange.policy.note(launch)) if note]
        fits = self.transport and launch == self.transport.launch and not self.conversation.stale
        if self.transport and self.alive and fits:
            return self.transport, False, notes
        self.close()
        if resume := self.conversation.stored_as:
            self.wait_closed()  # Until then it may still be saving the conversation.
        transport = transport_class(launch.agent.transport)(
            launch, resume, partial(self._manager.notify, self)
        )
        with self._lock:
            if error := self.death():
                raise error
            try:
                transport.start(exchange.receive)
            except OSError as error:
                raise AgentExited(f"{launch.agent.name} could not be started: {error}") from None
            self.transport = transport
        self.conversation.stale = False
        self.conversation.untold = bool(self.conversation) and not resume
        return transport, True, notes

    def outgoing(self, exchange: Exchange) -> tuple[str, str | None]:
        """The text to send, and a note if the conversation had to be restored."""
        assert self.transport is not None
        prompt = exchange.turn.prompt
        if not self.conversation.inherited:
            self.conversation.stored_as = None
        # Behind a transcript, a slash command would not be one.
        if self.conversation.untold and not prompt.startswith("/"):
            return self.conversation.before(
                prompt
            ), "Earlier turns were restored from a transcript."
        resumed = self.transport.resume and exchange.turn.startup_s is not None
        return prompt, "Resumed the agent's stored conversation." if resumed else None

    def release(self, exchange: Exchange) -> None:
        turn, conversation = exchange.turn, self.conversation
        if exchange.sent and self.transport:
            conversation.add(turn, exchange.cell)
            if turn.status == "ok" and not turn.prompt.startswith("/"):
                conversation.untold = False
            if conversation.inherited or (self.alive and conversation and not conversation.untold):
                conversation.stored_as = self.transport.conversation_id or conversation.stored_as
        # Only now, so that an option that the agent refused does not stick.
        if self.transport and (exchange.sent or turn.status == "ok"):
            self.launch = replace(self.transport.launch, restrictions=Extras())
            self.started = True
        if exchange.prompt is not None:
            self.replies.append(exchange.reply)
            exchange.reply.number = len(self.replies)
        with self._lock:
            self.last_used = time.monotonic()
            self._line.remove(exchange)
            if self._line:
                self._line[0].wake()
        self._manager.turn_ended(exchange)

    def close(self, *, only_if_idle: bool = False) -> None:
        """Begin ending its process. The conversation is kept."""
        with self._lock:
            if self.transport and not (only_if_idle and self.busy):
                self.transport.stop()

    def wait_closed(self) -> None:
        if self.transport:
            self.transport.wait_stopped()
