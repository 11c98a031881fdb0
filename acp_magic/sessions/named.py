"""Which session a cell continues: the one with the same target and name."""

import threading
from collections.abc import Callable

from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options, folder_of, starts_afresh
from acp_magic.sessions.targets import Target
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.turns.history import Cell

Key = tuple[Target, str | None]


class NamedSessions:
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
        key = target, options["session"]
        with self._lock:
            session = self._sessions.get(key)
            afresh = starts_afresh(options)
            # A rerun of the first cell may change the folder, and needs a copy of today's files.
            rerun = cell and not options["keep"]
            if session and cell and rerun and session.conversation.history.starts_over_in(cell):
                moved = folder_of(options) != session.conversation.folder
                afresh = (
                    afresh or moved or options["isolate"] or bool(session.conversation.isolation)
                )
            if session is None or session.killed or afresh:
                replaced, session = session, create()
                if replaced:
                    self._displaced[session.id] = key, replaced
                session.name, self._sessions[key] = options["session"], session
                if options["cwd"] is None:
                    self._following_kernel.add(session.id)
            self._check_folder(session, options)
            return session

    def settle(self, session: Session) -> Session | None:
        """After a turn, returns the session that this one replaces.

        If this one could not start, the old one gets its place back instead.
        """
        with self._lock:
            key, displaced = self._displaced.pop(session.id, (None, None))
            if key and displaced and not session.conversation.started:
                self._sessions[key] = displaced
            return displaced if session.conversation.started else None

    def _check_folder(self, session: Session, options: Options) -> None:
        folder = session.conversation.folder
        if options["cwd"] == folder:
            self._following_kernel.discard(session.id)
        follows = options["cwd"] is None and session.id in self._following_kernel
        if follows and (here := folder_of(options)) != folder:
            raise BadInput(
                f"This conversation works in {folder}, but the notebook has moved to {here}.\n"
                f"Add --new to start one here, or --cwd {folder} to go on there."
            )
