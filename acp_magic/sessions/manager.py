"""All the sessions of this kernel: starting them, finding them again and ending them."""

import contextlib
import itertools
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from acp_magic.agents import registry
from acp_magic.agents.launch import LATEST, Launch
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.core.text import suggestion
from acp_magic.sessions import loop
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.permissions import Policy
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.session import Session
from acp_magic.sessions.targets import Target, parse_target
from acp_magic.sessions.watcher import Watcher

#: Each idle agent holds 120 to 600 MB. Past this many, the least recently used are closed.
MAX_IDLE = 8
EVENTS = ("stdout", "stderr", "exit", "error")

Listener = Callable[[Session, Any], object]


def _current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise BadInput("The current folder no longer exists. Change it, or pass --cwd.") from None


class Manager:
    def __init__(self) -> None:
        #: Every reply so far, oldest first, including those of killed sessions.
        self.replies: list[Reply] = []
        #: The target of a prompt that names none.
        self.default_agent: str | None = None
        self._sessions: dict[str, Session] = {}
        self._conversations: dict[tuple[Target, str | None], Session] = {}
        #: What a new session takes the place of, kept until the new one is known to work.
        self._displaced: dict[str, tuple[tuple[Target, str | None], Session]] = {}
        #: Sessions that work in the kernel's folder only because no other was named.
        self._following_kernel: set[str] = set()
        self._numbers: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._listeners: dict[str, list[Listener]] = {event: [] for event in EVENTS}
        self._lock = threading.RLock()

    def spawn(self, agent: str, **options: Any) -> Session:
        """Start an agent, and return its session once it is ready for a prompt."""
        given = Options.from_keywords(options)
        per_turn = {"allow", "deny", "allow_all", "mode", "session", "new", "no_raise_error"}
        if lost := per_turn & options.keys():
            raise BadInput(f"{min(lost)}= belongs to a prompt: pass it to ask().")
        session = self.create(parse_target(agent), given)
        # No prompt is sent yet, so nothing needs consent.
        starting = replace(
            given, allow_all=session.launch.agent.consent == "unasked", no_raise_error=False
        )
        try:
            loop.complete(Exchange(session, None, starting), Watcher())
        except BaseException:
            self._end([session])
            raise
        return session

    def get(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            ids = [session.id for session in self.sessions()]
            raise BadInput(
                f"There is no session {session_id!r}.{suggestion(str(session_id), ids)}\n"
                "%acp_sessions lists them."
            )
        return self._sessions[session_id]

    def sessions(self) -> list[Session]:
        """Those that have not been killed, oldest first."""
        return [session for session in list(self._sessions.values()) if not session.killed]

    def kill(self, which: str) -> list[Session]:
        """End the session with this id, or all with this name or agent; and return them."""
        named = [s for s in self.sessions() if s.name == which or s.agent == str(which).lower()]
        return self._end(named if named and which not in self._sessions else [self.get(which)])

    def kill_all(self) -> list[Session]:
        return self._end(self.sessions())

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

    def _end(self, sessions: Iterable[Session]) -> list[Session]:
        ended = list(sessions)
        for session in ended:
            session.killed = True
            session.close()
        for session in ended:
            session.wait_closed()
        return ended

    # What follows is for the magics, the Python functions and sessions.

    def create(self, target: Target, options: Options) -> Session:
        """A session whose process starts with its first turn."""
        if target.model and options.model not in (None, target.model):
            raise BadInput(f"Two models are named: {target} and --model {options.model}.")
        Policy(options)  # A faulty rule is refused before there is a session to tidy away.
        found = registry.first_installed([target.agent])
        assert found.path is not None
        cwd = options.cwd or _current_folder()
        launch = Launch(found.definition, found.path, cwd, model=target.model)
        with self._lock:
            session_id = f"{found.id}-{next(self._numbers[found.id])}"
            session = self._sessions[session_id] = Session(self, session_id, launch)
        session.conversation.stored_as = LATEST if options.continue_ else options.resume
        session.conversation.inherited = session.conversation.stored_as is not None
        return session

    def conversation(self, target: Target | None, options: Options) -> Session:
        """The session that this target and name continue, or a new one."""
        with self._lock:
            key, session = self._find(target, options.session)
            other = options.new or options.resume or options.continue_
            if session is None or session.killed or other:
                replaced, session = session, self.create(key[0], options)
                if replaced:
                    self._displaced[session.id] = key, replaced
                session.name = options.session
                self._conversations[key] = session
                if options.cwd is None:
                    self._following_kernel.add(session.id)
            self._check_folder(session, options)
            return session

    def _find(
        self, target: Target | None, name: str | None
    ) -> tuple[tuple[Target, str | None], Session | None]:
        if name in self._sessions:
            session = self._sessions[name]
            if target and target.agent != session.agent:
                raise BadInput(f"Session {name} is with {session.agent}, not {target.agent}.")
            if error := session.death():
                raise error
            return (target or Target(session.agent), None), session
        if target is None:
            named = [t for (t, n), s in self._conversations.items() if n == name and not s.killed]
            if name and len(named) > 1:
                raise BadInput(
                    f"{', '.join(map(str, named))} each have a session {name!r}: name one."
                )
            target = named[0] if name and named else self.default_target()
        return (target, name), self._conversations.get((target, name))

    def default_target(self) -> Target:
        return parse_target(self.default_agent or registry.default_agent().id)

    def _check_folder(self, session: Session, options: Options) -> None:
        if options.cwd == session.cwd:
            self._following_kernel.discard(session.id)
        follows = options.cwd is None and session.id in self._following_kernel
        if follows and (here := _current_folder()) != session.cwd:
            raise BadInput(
                f"This conversation works in {session.cwd}, but the notebook has moved to "
                f"{here}.\nAdd --new to start one here, or --cwd {session.cwd} to go on there."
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
        if exchange.turn.error:
            self.notify(exchange.session, "error", exchange.turn.error)
        self._settle(exchange.session)
        idle = [session for session in self.sessions() if session.alive and not session.busy]
        for session in sorted(idle, key=lambda s: s.last_used)[:-MAX_IDLE]:
            session.close(only_if_idle=True)

    def _settle(self, session: Session) -> None:
        """A session that could not start leaves things as they were before it."""
        key, displaced = self._displaced.pop(session.id, (None, None))
        if session.started:
            self._end([displaced] if displaced else [])
        elif not session.busy:
            session.killed = True
            if key and displaced:
                self._conversations[key] = displaced


manager = Manager()
