"""Which session a cell continues: the one with the same target and name."""

import os
import threading
from collections.abc import Callable

from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.session import Session
from acp_magic.sessions.targets import Target

Key = tuple[Target, str | None]


def current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise BadInput("The current folder no longer exists. Change it, or pass --cwd.") from None


class Directory:
    def __init__(self) -> None:
        self._sessions: dict[Key, Session] = {}
        #: What a new session takes the place of, kept until the new one is known to work.
        self._displaced: dict[str, tuple[Key, Session]] = {}
        #: Sessions that work in the kernel's folder only because no other was named.
        self._following_kernel: set[str] = set()
        self._lock = threading.RLock()

    def peek(self, target: Target, name: str | None) -> Session | None:
        return self._sessions.get((target, name))

    def targets_named(self, name: str) -> list[Target]:
        return [t for (t, n), session in self._sessions.items() if n == name and not session.killed]

    def session(
        self, target: Target, options: Options, cell: Cell | None, create: Callable[[], Session]
    ) -> Session:
        key = target, options.session
        with self._lock:
            session = self._sessions.get(key)
            afresh = options.new or options.resume or options.continue_
            # Back at the very start, the folder can change, and a copy must be of today's files.
            if session and cell and not options.keep and session.conversation.starts_over_in(cell):
                moved = (options.cwd or current_folder()) != session.folder
                afresh = afresh or moved or options.isolate or bool(session.isolation)
            if session is None or session.killed or afresh:
                replaced, session = session, create()
                if replaced:
                    self._displaced[session.id] = key, replaced
                session.name, self._sessions[key] = options.session, session
                if options.cwd is None:
                    self._following_kernel.add(session.id)
            self._check_folder(session, options)
            return session

    def settle(self, session: Session) -> Session | None:
        """After a turn: the session that it has replaced; or if it never started, restore that."""
        with self._lock:
            key, displaced = self._displaced.pop(session.id, (None, None))
            if key and displaced and not session.started:
                self._sessions[key] = displaced
            return displaced if session.started else None

    def _check_folder(self, session: Session, options: Options) -> None:
        if options.cwd == session.folder:
            self._following_kernel.discard(session.id)
        follows = options.cwd is None and session.id in self._following_kernel
        if follows and (here := current_folder()) != session.folder:
            raise BadInput(
                f"This conversation works in {session.folder}, but the notebook has moved to "
                f"{here}.\nAdd --new to start one here, or --cwd {session.folder} to go on there."
            )
