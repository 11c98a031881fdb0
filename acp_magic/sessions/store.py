"""All of a client's sessions: starting them, finding them again and ending them."""

import contextlib
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Unpack
lazy import logging
lazy from concurrent import futures

from acp_magic.agents.registry import Registry
from acp_magic.core.checks import Judge, commands_in, judges_in
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options, SpawnKeywords, folder_of, starts_afresh
from acp_magic.core.score import Score
from acp_magic.core.settings import Settings
from acp_magic.core.signatures import lists_keywords
from acp_magic.core.text import suggestion
from acp_magic.core.threads import in_background
from acp_magic.recordings.recorder import Recorder
from acp_magic.sessions.inputs import resolve_inputs
from acp_magic.sessions.named import NamedSessions
from acp_magic.sessions.targets import Target, TargetParser
lazy from acp_magic.processes.launch import LATEST, Launch
lazy from acp_magic.processes.launcher import Launcher
lazy from acp_magic.recordings.privacy import Privacy
lazy from acp_magic.render.tables import BATCH_COLUMNS
lazy from acp_magic.replies import telemetry
lazy from acp_magic.replies.reply import Reply
lazy from acp_magic.scoring.answer_key import AnswerKeys
lazy from acp_magic.sessions import consulting, judging
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.turns import interrupts, loop
lazy from acp_magic.turns.conversation import Conversation
lazy from acp_magic.turns.history import Cell
lazy from acp_magic.turns.isolation import Isolation, Origin
lazy from acp_magic.turns.policy import Policy
lazy from acp_magic.turns.run import Run
lazy from acp_magic.turns.watcher import Watcher
lazy from acp_magic.workspaces.selection import Selection
lazy from acp_magic.workspaces.storage import Storage

#: An idle agent holds 120 to 600 MB. Past this many, the oldest lose their process and their copy.
MAX_IDLE = 8
EVENTS = ("stdout", "stderr", "exit", "error")

type Listener = Callable[[Session, Any], object]


class SessionStore:
    """Users know it as `acp.manager`."""

    def __init__(self, settings: Settings, agents: Registry, recorder: Recorder) -> None:
        self.settings, self.agents, self.recorder = settings, agents, recorder
        self.targets = TargetParser(settings, agents, recorder)
        self.named = NamedSessions()
        #: Every reply so far, oldest first, including those of killed sessions.
        self.replies: list[Reply[Session]] = []
        #: The latest batch's results, for when an interrupt kept it from returning them.
        self.last_batch: Any = None
        #: Gives a context manager, which yields what shows how far some long work has come.
        self.progress_bar: Callable[[], contextlib.AbstractContextManager[Callable[[Any], None]]]
        self.progress_bar = lambda: contextlib.nullcontext(lambda _: None)
        #: What starts agents' processes, if not a plain `Launcher`.
        self.launcher: type[Launcher] | None = None
        self._sessions: dict[str, Session] = {}
        self._living: dict[str, Session] = {}
        #: Those that may have a process or a copy, least recently used first.
        self._recent: dict[str, Session] = {}
        #: By the id of a cell: those that hold a turn of it.
        self._by_cell: dict[str, list[Session]] = {}
        self._storage: Storage | None = None
        #: Which tests tell whether a task is solved, by a digest of all that this depends on.
        self.answer_keys: dict[str, Any] = {}
        self._clearing: set[futures.Future[None]] = set()
        self._numbers: dict[str, itertools.count[int]] = defaultdict(lambda: itertools.count(1))
        self._listeners: dict[str, list[Listener]] = {event: [] for event in EVENTS}
        self._lock = threading.RLock()

    @classmethod
    def alone(cls) -> SessionStore:
        """For work that has no client."""
        return cls(Settings(), Registry(), Recorder())

    @lists_keywords
    def spawn(self, agent: str, **options: Unpack[SpawnKeywords]) -> Session:
        """Start an agent, and return its session once it is ready for a prompt.

        Under a recording it starts only when a turn has to be run.
        """
        given = self.options(options, SpawnKeywords)
        with interrupts.held():
            [session] = self.gather([self.targets.one(agent)], given)
            conversation = session.conversation
            conversation.launch = conversation.first_launch = conversation.launch_with(given)
            session.limits = {k: v for k, v in options.items() if k.endswith("timeout")}
            if self.recorder.current:
                conversation.started = True
                return session
            # No prompt is sent yet, so nothing needs consent.
            unasked = conversation.launch.agent.consent == "unasked"
            starting = given | {"allow_all": unasked, "no_raise_error": False}
            try:
                loop.complete(session.begin("", starting), Watcher())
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
        """End the session with this id, or all with this name or agent; and return them.

        One that had already been killed is not among them.
        """
        if which in self._sessions:
            found = [self._sessions[which]]
        else:
            everyone = list(self._sessions.values())
            found = [s for s in everyone if s.name == which or s.agent == str(which).lower()]
        return self.end(session for session in found or [self.get(which)] if not session.killed)

    def kill_all(self) -> list[Session]:
        ended = self.end(self.sessions())
        self.wait_for_clean_up()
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

    # The rest is for the client, the magics, evaluations and sessions.

    def options(self, keywords: Mapping[str, Any], accepted: Any) -> Options:
        return self.resolve(self.settings.from_keywords(keywords, accepted))

    def resolve(self, options: Options) -> Options:
        return resolve_inputs(options, self.settings, recorded=bool(self.recorder.current))

    def check_checks(self, options: Options) -> None:
        """Before any answer is paid for."""
        check = options["check"]
        if isinstance(check, Mapping) and (taken := check.keys() & {*BATCH_COLUMNS}):
            raise BadInput(f"The results have a column {min(taken)!r}. Rename that check.")
        for judge in judges_in(options["check"]):
            consulting.Consultant(self, judge.agent).check()

    def ask_judge(self, judge: Judge, run: Run, stop: threading.Event) -> Score:
        """A recorded run keeps its verdict itself. For another, the judge's turn is recorded."""
        timeout, copy = run.options["check_timeout"], None if run.recording else run.duplicate
        consultant = consulting.Consultant(self, judge.agent, timeout, stop, recorded_as=copy)
        return judging.verdict_of(consultant, judge, run.reply)

    def check_request(self, targets: Sequence[Target], options: Options) -> None:
        """Refuse what is faulty before there is a session to clean up."""
        Policy(options)
        self.check_checks(options)
        if self.settings.telemetry:
            telemetry.require()
        for target in targets:
            target.refuse_clash(options)
        # A recorded check also looks at the files, to know when they have changed.
        recorded_check = commands_in(options["check"]) and self.recorder.current
        if (options["exclude"] or options["share"]) and not (options["isolate"] or recorded_check):
            raise BadInput("--exclude and --share shape a private copy, so they need --isolate.")

    def origin(
        self,
        options: Options,
        ref: str | None = None,
        *,
        is_kept: bool = False,
        only_for_trials: bool = False,
    ) -> Origin:
        """The starting files for private copies. The caller must release it.

        `is_kept` says that verdicts on them may be used again, even with no recording.
        `only_for_trials` says that no turn will start from them, so no recording has a say.
        """
        selection = Selection(
            folder_of(options), options["exclude"], options["share"], ref, options["hide"]
        )
        recording = None if only_for_trials else self.recorder.current
        only_replays = bool(recording and recording.only_replays)
        with_inputs = bool(recording or is_kept) and bool(commands_in(options["check"]))
        with self._lock:
            self._storage = self._storage or Storage()
        keys = AnswerKeys(self.answer_keys, on_disk=self.settings.history)
        return Origin(
            selection, self._storage, keys, only_replays=only_replays, with_inputs=with_inputs
        )

    def create(
        self, target: Target, options: Options, origin: Origin | None, setup: str | None = None
    ) -> Session:
        """Its process starts, and its copy of `origin` is made, with its first turn."""

        def new_launcher(launch: Launch, resume: str | None) -> Launcher:
            return (self.launcher or Launcher)(launch, resume, partial(self.notify, session))

        agent, folder = self.agents.definition(target.agent, or_stand_in=True), folder_of(options)
        launch = Launch(agent, "", folder, model=target.model, effort=target.effort)
        conversation = Conversation(
            f"{agent.id}-{next(self._numbers[agent.id])}",
            launch._replace(args=target.args, env=target.env, agent_only=frozenset(target.env)),
            Isolation(origin, setup) if origin else None,
            Privacy(folder, self.settings.secret_env, self.recorder.said),
            self.agents,
            new_launcher,
        )
        reopen = LATEST if options["continue_"] else options["resume"]
        conversation.history.stored_as = conversation.history.inherited = reopen
        session = Session(self, conversation)
        self._sessions[session.id] = self._living[session.id] = session
        return session

    def gather(
        self,
        targets: Sequence[Target],
        options: Options,
        *,
        continuing: bool = False,
        cell: Cell | None = None,
    ) -> list[Session]:
        """A session for each: new, unless `continuing` or a session name finds an earlier one."""
        self.check_request(targets, options)
        origin = None

        def create(target: Target) -> Session:
            nonlocal origin
            if options["isolate"]:
                origin = origin or self.origin(options)
            return self.create(target, options, origin)

        try:
            if not (continuing or options["session"]):
                return [create(target) for target in targets]
            return [self.named.session(t, options, cell, partial(create, t)) for t in targets]
        finally:
            if origin:
                origin.release()

    def continued(self, target: Target | None, options: Options, cell: Cell | None) -> Session:
        """The session that a cell continues, or a new one. The name may be a session's id."""
        name = options["session"]
        if (session := self.with_id(name)) is None:
            targets = [target or self.targets.default()]
            return self.gather(targets, options, continuing=True, cell=cell)[0]
        if error := session.conversation.killed_error():
            raise error
        if target and target.agent != session.agent:
            raise BadInput(f"Session {name} is with {session.agent}, not {target.agent}.")
        if starts_afresh(options) or (target and target.model):
            raise BadInput(
                f"--session {name} goes on with that session, so it cannot start another."
            )
        return session

    def with_id(self, name: str | None) -> Session | None:
        return self._sessions.get(name or "")

    def peek(self, target: Target, name: str | None) -> Session | None:
        """The session that `continued` would find, if there is one."""
        return self.with_id(name) or self.named.peek(target, name)

    def hand_over(self, old: Session, new: Session) -> None:
        """End `old`, but give its process to `new`, which is quicker than starting one."""
        transport, old.conversation.transport = old.conversation.transport, None
        if transport:
            transport.launcher.notify = partial(self.notify, new)
            new.conversation.transport, new.conversation.reused = transport, True
        self.end([old], wait=False)

    def end(self, sessions: Iterable[Session], *, wait: bool = True) -> list[Session]:
        ended = list(sessions)
        for session in ended:
            self._living.pop(session.id, None)
            session.conversation.kill()
        cleaning = [self._clean_up(s, lambda isolation: isolation.end()) for s in ended]
        for future in filter(None, cleaning) if wait else ():
            future.result()
        return ended

    def wait_for_clean_up(self) -> None:
        futures.wait(list(self._clearing))

    def _clean_up(
        self, session: Session, then: Callable[[Isolation], None]
    ) -> futures.Future[None] | None:
        """Wait for its process to go, then see to its copy. No interrupt can cut that short."""
        transport, isolation = session.conversation.transport, session.conversation.isolation
        if not (isolation or (transport and not transport.launcher.gone)):
            return None

        def work() -> None:
            if transport:
                transport.launcher.wait()
            if isolation:
                then(isolation)

        self._clearing.add(future := in_background(work))
        future.add_done_callback(self._clearing.discard)
        return future

    def notify(self, session: Session, event: str, value: object) -> None:
        for callback in tuple(self._listeners[event]):
            try:
                callback(session, value)
            except Exception:
                logging.getLogger("acp_magic").exception("A listener for %r failed", event)

    def turn_ended(self, session: Session, run: Run) -> None:
        if run.turn.prompt:
            self.replies.append(run.reply)
            if self.settings.telemetry and not run.reply.replayed:
                telemetry.report(run.reply)
        if run.turn.error:
            self.notify(session, "error", run.turn.error)
        if run.cell and (run.sent or run.adopted):
            self._rewind_others(session, run.cell, keep=run.options["keep"])
        # A session that could not start leaves things as they were before it.
        if replaced := self.named.settle(session):
            self.end([replaced])
        elif not (session.conversation.started or session.busy):
            self.end([session], wait=False)
        self._limit_idle(session)

    def _rewind_others(self, session: Session, cell: Cell, *, keep: bool) -> None:
        """The cell may have been with another agent last time."""
        others = [s for s in self._by_cell.get(cell.id, ()) if s is not session and not s.killed]
        for other in others:
            if not (keep or other.busy):
                other.conversation.rewind(cell)
        self._by_cell[cell.id] = [*others, session]

    def _limit_idle(self, latest: Session) -> None:
        with self._lock:
            self._recent.pop(latest.id, None)
            self._recent = {
                session.id: session
                for session in (*self._recent.values(), latest)
                if session.alive or (session.conversation.isolation and not session.killed)
            }
            idle = [session for session in self._recent.values() if not session.busy]
            for session in idle[:-MAX_IDLE]:
                del self._recent[session.id]
                if session.conversation.retire():
                    self._clean_up(session, lambda isolation: isolation.put_away())
