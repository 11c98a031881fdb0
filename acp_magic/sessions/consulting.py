"""Asking an agent about untrusted text: in a fresh session, in an empty folder, with no tools."""

import json
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from acp_magic.agents.registry import Registry
from acp_magic.agents.restrictions import can_deny_all
from acp_magic.context.attachment import Attachment
from acp_magic.core import places
from acp_magic.core.errors import AcpError, BadInput, ReplayMiss
from acp_magic.core.options import DEFAULTS, Options
from acp_magic.core.score import STOPPED
from acp_magic.core.text import fenced
from acp_magic.recordings.recorder import Recorder
from acp_magic.replies.reply import Reply
from acp_magic.rules.rule import EVERY_SERVER
from acp_magic.sessions.outages import delay_before, is_outage, lasts
from acp_magic.sessions.session import Session
from acp_magic.sessions.targets import Target, TargetParser
from acp_magic.turns import loop
from acp_magic.turns.watcher import Stoppable

ATTEMPTS = 3
MAX_CHARACTERS = 400_000
_EVERY_TOOL = ("read", "write", "shell", "url", EVERY_SERVER)


class Store(Protocol):
    agents: Registry
    recorder: Recorder
    targets: TargetParser

    def create(self, target: Target, options: Options, origin: None) -> Session: ...
    def end(self, sessions: Iterable[Session]) -> object: ...


def as_data(**parts: object) -> str:
    """JSON, which no text can break out of. Some agents would read the file that an @ names."""
    text = json.dumps({k: v for k, v in parts.items() if v}, indent=1, ensure_ascii=False)
    if len(text) > MAX_CHARACTERS:
        raise AcpError(f"it has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    return fenced(text.replace("@", "\\u0040"), "json")


class Consultant:
    """No standing rule or setting reaches its sessions."""

    def __init__(
        self,
        store: Store,
        agent: Any,
        timeout: float = DEFAULTS["check_timeout"],
        stop: threading.Event | None = None,
        recorded_as: int | None = None,
    ) -> None:
        """With `recorded_as` its turns are recorded. The number tells equal questions apart."""
        self._recorded_as = recorded_as
        self._store, self._timeout, self._stop = store, timeout, stop or threading.Event()
        self.target = store.targets.one(agent)
        self._agent = store.agents.definition(self.target.agent, or_stand_in=True)
        #: Those of all its attempts.
        self.replies: list[Reply] = []

    def check(self) -> None:
        if self._agent.consent != "asks":
            raise BadInput(
                f"{self._agent.name} cannot be made to ask before it uses a tool, so it must not "
                "read untrusted text. Name another agent."
            )
        if not self._store.recorder.current:
            self._store.agents.first_installed([self._agent.id])

    def ask[T](
        self, prompt: str, read: Callable[[Reply], T], images: Sequence[Attachment] = ()
    ) -> T:
        """`read` raises an `AcpError` for an answer that is of no use, which is asked for again."""
        asked, attempt = prompt, 0
        while True:
            reply = self._turn(asked, images)
            try:
                return read(_usable(reply))
            except AcpError as error:
                attempt += 1
                is_final = lasts(error) or isinstance(error, BadInput | ReplayMiss)
                if is_final or attempt == ATTEMPTS:
                    raise
                if self._stop.wait(delay_before(attempt) * is_outage(error)):
                    raise AcpError(STOPPED) from None
                if not reply.error:
                    asked = f"{prompt}\n\nAttempt {attempt} was of no use: {error}"

    def _turn(self, prompt: str, images: Sequence[Attachment]) -> Reply:
        store, rules = self._store, _EVERY_TOOL if can_deny_all(self._agent) else ()
        with tempfile.TemporaryDirectory(prefix=places.SCRATCH, ignore_cleanup_errors=True) as cwd:
            options = DEFAULTS | {"cwd": cwd, "deny": rules, "timeout": self._timeout}
            options["attachments"] = tuple(images)
            session = store.create(self.target, options, None)
            try:
                run = session.begin_aside(prompt, options)
                run.recording = None if self._recorded_as is None else run.recording
                run.duplicate = self._recorded_as or 0
                loop.run_all([run], Stoppable(self._stop.is_set))
            finally:
                store.end([session])
        self.replies.append(run.reply)
        return run.reply


def _usable(reply: Reply) -> Reply:
    if reply.error:
        raise reply.error
    if reply.status != "ok":
        raise AcpError(f"its turn was {reply.status}.")
    if any(call.status == "completed" and call.kind != "think" for call in reply.tool_calls):
        raise AcpError("it used a tool without asking.")
    return reply
