"""All the sessions of this kernel: starting them, finding them again and ending them."""

import contextlib
import itertools
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent import futures
from dataclasses import replace
from functools import partial
from typing import Any

from acp_magic.agents import registry
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.core.text import suggestion
from acp_magic.processes.launch import LATEST, Launch
from acp_magic.recordings.recording import Recording
from acp_magic.sessions import interrupts, loop
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.directory import Directory, current_folder
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.permissions import Policy
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.run import Run
from acp_magic.sessions.session import Session
from acp_magic.sessions.targets import Target, as_recorded, parse_target
from acp_magic.sessions.watcher import Watcher
lazy from acp_magic.sessions.isolation import Isolation, Origin
lazy from acp_magic.sessions.telemetry import report, require

#: Each idle agent holds 120 to 600 MB. Past this many, the least recently used are closed.
MAX_IDLE = 8
EVENTS = ("stdout", "stderr", "exit", "error")
_STAYING = {
    *("cwd", "env", "args", "model", "effort", "add_dir", "mcp_config", "resume", "continue_"),
    *("isolate", "exclude", "share", "timeout", "stall_timeout"),
}

Listener = Callable[[Session, Any], object]


class Manager:
    def __init__(self, *, records: bool = True) -> None:
        #: Every reply so far, oldest first, including those of killed sessions.
        self.replies: list[Reply] = []
        #: The target of a prompt that names none.
        self.default_agent: str | None = None
        #: Its turns are subject to the recording in force.
        self.records = records
        #: Report live turns to OpenTelemetry.
        self.telemetry = records and os.environ.get("ACP_MAGIC_OTEL", "").lower() in ("1", "true")
        self._sessions: dict[str, Session] = {}
        self._living: dict[str, Session] = {}
        self._directory = Directory()
        self._clearing: set[futures.Future[None]] = set()
        self._numbers: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._listeners: dict[str, list[Listener]] = {event: [] for event in EVENTS}
        self._lock = threading.RLock()

    @interrupts.held()
    def spawn(self, agent: str, **options: Any) -> Session:
        """Start an agent, and return its session once it is ready for a prompt.

        Under a recording it starts only when a turn has to be run.
        """
        given = Options.from_keywords(options)
        if lost := options.keys() - _STAYING:
            raise BadInput(f"{min(lost)}= belongs to a prompt: pass it to ask().")
        [session] = self.gather([parse_target(agent)], given)
        connection = session.connection
        connection.first = connection.with_options(given)
        session.limits = {
            name: options[name] for name in options.keys() & {"timeout", "stall_timeout"}
        }
        if self.records and Recording.current:
            connection.launch, session.started = connection.with_options(given), True
            return session
        # No prompt is sent yet, so nothing needs consent.
        unasked = connection.launch.agent.consent == "unasked"
        starting = replace(given, allow_all=unasked, no_raise_error=False)
        try:
            loop.complete(Run(session, None, starting), Watcher())
        except BaseException:
            self.end([session])
            raise
        return session

    def get(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise BadInput(
                f"There is no session {session_id!r}.{suggestion(str(session_id), self._living)}\n"
                "%acp_sessions lists them."
            )
        return self._sessions[session_id]

    def sessions(self) -> list[Session]:
        """Those that have not been killed, oldest first."""
        return list(self._living.values())

    def kill(self, which: str) -> list[Session]:
        """End the session with this id, or all with this name or agent; and return them."""
        named = [s for s in self.sessions() if s.name == which or s.agent == str(which).lower()]
        return self.end(named if named and which not in self._sessions else [self.get(which)])

    def kill_all(self) -> list[Session]:
        ended = self.end(self.sessions())
        futures.wait(list(self._clearing))
        return ended

    def on(self, event: str, callback: Listener) -> Callable[[], None]:
        """Have `callback(session, value)` called, on any thread; returns what unsubscribes it.

        The value is text for "stdout" and "stderr", the exit code for "exit", and the
        `AcpError` that ended a turn for "error".
        """
        if event not in EVENTS:
            raise BadInput(f"There is no event {event!r}. There are: {', '.join(EVENTS)}.")
        self._listeners[event].append(callback)

        def unsubscribe() -> None:
            with contextlib.suppress(ValueError):
                self._listeners[event].remove(callback)

        return unsubscribe

    # What follows is for the magics, the Python functions and sessions.

    def end(self, sessions: Iterable[Session], *, wait: bool = True) -> list[Session]:
        ended = list(sessions)
        for session in ended:
            self._living.pop(session.id, None)
            session.refuse_from_now_on()

        def clear_away() -> None:
            for session in ended:
                session.connection.wait_closed()
                if session.isolation:  # On a thread, where no interrupt can cut it short.
                    loop.in_background(session.isolation.end).result()

        left = any(session.connection.transport or session.isolation for session in ended)
        try:
            if wait:
                clear_away()
                left = False
        finally:
            if left:
                self._clearing.add(clearing := loop.in_background(clear_away))
                clearing.add_done_callback(self._clearing.discard)
        return ended

    def create(
        self, target: Target, options: Options, origin: Origin | None, setup: str | None = None
    ) -> Session:
        """Its process starts, and its copy of `origin` is made, with its first turn."""
        isolation = Isolation(origin, setup) if origin else None
        agent = registry.definition_or_stand_in(target.agent)
        launch = Launch(agent, "", options.cwd or current_folder(), model=target.model)
        with self._lock:
            session_id = f"{agent.id}-{next(self._numbers[agent.id])}"
            session = Session(self, session_id, launch, isolation)
            self._sessions[session_id] = self._living[session_id] = session
        if reopen := LATEST if options.continue_ else options.resume:
            session.conversation.stored_as = session.conversation.inherited = reopen
        return session

    def gather(
        self,
        targets: Sequence[Target],
        options: Options,
        *,
        continuing: bool = False,
        cell: Cell | None = None,
        ref: str | None = None,
        setup: str | None = None,
    ) -> list[Session]:
        """A session for each: new, unless `continuing` or a session name finds an earlier one."""
        check_request(targets, options)
        origins: list[Origin] = []

        def create(target: Target) -> Session:
            if options.isolate and not origins:
                origins.append(Origin(options.cwd or current_folder(), options, ref))
            return self.create(target, options, next(iter(origins), None), setup)

        try:
            if not (continuing or options.session):
                return [create(target) for target in targets]
            return [self._directory.session(t, options, cell, partial(create, t)) for t in targets]
        finally:
            for origin in origins:
                origin.release()

    def conversation(self, target: Target | None, options: Options, cell: Cell | None) -> Session:
        """The session that a cell continues, or a new one. The name may be a session's id."""
        name = options.session
        if name in self._sessions:
            session = self._sessions[name]
            if target and target.agent != session.agent:
                raise BadInput(f"Session {name} is with {session.agent}, not {target.agent}.")
            if options.new or options.resume or options.continue_ or (target and target.model):
                raise BadInput(
                    f"--session {name} goes on with that session, so it cannot start another."
                )
            return session
        [session] = self.gather(
            [target or self.default_target()], options, continuing=True, cell=cell
        )
        return session

    def peek(self, target: Target, name: str | None) -> Session | None:
        """The session that `conversation` would continue, if there is one."""
        return self._sessions.get(name or "") or self._directory.peek(target, name)

    def targets_named(self, name: str) -> list[Target]:
        return self._directory.targets_named(name)

    def default_target(self) -> Target:
        return parse_target(
            self.default_agent or as_recorded("default", lambda: registry.default_agent().id)
        )

    def notify(self, session: Session, event: str, value: object) -> None:
        for callback in tuple(self._listeners[event]):
            try:
                callback(session, value)
            except Exception:
                logging.getLogger("acp_magic").exception("A listener for %r failed", event)

    def turn_ended(self, exchange: Exchange) -> None:
        if exchange.prompt is not None:
            self.replies.append(exchange.reply)
            if self.telemetry and not exchange.reply.replayed:
                report(exchange.reply)
        if exchange.turn.error:
            self.notify(exchange.session, "error", exchange.turn.error)
        session = exchange.session
        # The cell may have been with another agent last time.
        if exchange.cell and not exchange.options.keep and (exchange.sent or exchange.adopted):
            for other in self.sessions():
                if not other.busy:
                    other.rewind(exchange.cell)
        # A session that could not start leaves things as they were before it.
        if replaced := self._directory.settle(session):
            self.end([replaced])
        elif not (session.started or session.busy):
            self.end([session], wait=False)
        idle = [session for session in self.sessions() if session.alive and not session.busy]
        for session in sorted(idle, key=lambda s: s.last_used)[:-MAX_IDLE]:
            session.close(only_if_idle=True)


def check_request(targets: Sequence[Target], options: Options) -> None:
    """Refuse what is faulty before there is a session to tidy away."""
    Policy(options)
    if manager.telemetry:
        require()
    for target in targets:
        if target.model and options.model not in (None, target.model):
            raise BadInput(f"Two models are named: {target} and --model {options.model}.")
    # A recorded check also looks at the files, to know when they have changed.
    looks_at_files = options.isolate or (isinstance(options.check, str) and Recording.current)
    if (options.exclude or options.share) and not looks_at_files:
        raise BadInput("--exclude and --share shape a private copy, so they need --isolate.")


manager = Manager()
