"""The contract of a transport: prompts and decisions go in, events come out."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

lazy import psutil

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentExited, AgentFailed
from acp_magic.core.text import last_lines
from acp_magic.processes.command import Command
from acp_magic.processes.launcher import Launcher
from acp_magic.transports.limits import PastLimit
from acp_magic.transports.outbox import Outbox
from acp_magic.transports.sizes import Malformed

Sink = Callable[[list[ev.Event]], None]
#: Each is a MIME type and its base64 data.
Images = Sequence[tuple[str, str]]

#: Agents keep every past conversation in memory, so a process is not reused for ever.
MAX_RENEWALS = 15
_NOISE_TAIL = 4000


class Transport(ABC):
    """Public methods may be called from any thread. Those of subclasses run under one lock.

    A program that answers each line with one line would need only this::

        class Echo(Transport):
            def _open(self): self._out.emit(ev.Ready())
            def _prompt(self, text): self._process.write(text + "\\n")
            def _cancel(self): self.stop()
            def _receive(self, text):
                self._out.say(text)
                if text.endswith("\\n"): self._out.emit(ev.Ended("ok"))
    """

    #: The options that this protocol can carry, for an agent that has no arguments for them.
    by_protocol: ClassVar[frozenset[str]] = frozenset()
    on_terminal: ClassVar[bool] = False
    #: False if the agent prints only when it has finished, so that silence means nothing.
    streams = True
    takes_images = False

    def __init__(self, launcher: Launcher) -> None:
        self.launcher, self.launch, self.agent = launcher, launcher.launch, launcher.launch.agent
        #: The agent's own id for the conversation, if a later process could reopen it.
        self.conversation_id: str | None = None
        self.last_heard = time.monotonic()
        #: The models and slash commands that it offers, if it lists them.
        self.models: list[str] = []
        self.commands: dict[str, str] = {}
        #: Set if it has started, but a prompt would find it signed out.
        self.login_problem: AcpError | None = None
        self._lock = threading.RLock()
        self._out = Outbox()
        self._images: Images = ()
        #: The end of what it printed that was not protocol.
        self._noise = ""
        self._renewals = 0
        #: It sent something fatal, so the rest of its output is ignored.
        self._gave_up = False

    @abstractmethod
    def _open(self) -> None:
        """Begin the handshake, which ends in `Ready` or a failure."""

    @abstractmethod
    def _prompt(self, text: str) -> None:
        """Begin a turn, which ends in `Ended`."""

    @abstractmethod
    def _cancel(self) -> None:
        """Ask the agent to end the turn."""

    @abstractmethod
    def _receive(self, text: str) -> None:
        """Take the next piece of standard output."""

    def _reopen(self) -> bool:
        """Begin a new conversation, which ends in `Ready`. False if the protocol cannot."""
        return False

    def _ping(self) -> None:
        """Without a protocol, the only sign of life is that the process is not suspended."""
        with contextlib.suppress(psutil.Error):
            if psutil.Process(self.launcher.pid).status() != psutil.STATUS_STOPPED:
                self.last_heard = time.monotonic()

    def _start(self, command: Command) -> None:
        self._process = self.launcher.start(
            command, self._on_output, self._on_exit, terminal=self.on_terminal
        )

    def start(self, sink: Sink) -> None:
        self._sink = sink
        with self._lock:
            self._start(self.launcher.command(self.launcher.resume))
            with self._step():
                self._open()

    def renew(self, sink: Sink) -> bool:
        """Begin an unrelated conversation in the same process, if the protocol allows it."""
        with self._step():
            self._renewals, self._out.prompted = self._renewals + 1, False
            if self._renewals > MAX_RENEWALS or not self._reopen():
                return False
            self._sink, self.last_heard = sink, time.monotonic()
        return True

    def prompt(self, text: str, images: Images, sink: Sink) -> None:
        """From here on events go to `sink`; until now they belonged to the turn before."""
        with self._step():
            self._sink, self._images, self.last_heard = sink, images, time.monotonic()
            self._out.begin_turn()
            if exited := self._already_exited():
                self._out.emit(ev.Exited(exited))
            else:
                self._prompt(text)

    def _already_exited(self) -> AcpError | None:
        code = self._process.exit_code
        return None if code is None else self._exit_error(code)

    def ping(self) -> None:
        """Ask for a sign of life, which moves `last_heard` on."""
        with self._step():
            self._ping()

    def request_consent(
        self, tool_id: str, changes: dict[str, Any], respond: Callable[[bool | None], None]
    ) -> None:
        """Put a call to one of our own tools through the same checks as the agent's requests."""
        with self._step():
            try:
                self._out.tool(tool_id, **changes)
            except Malformed:
                respond(False)
            else:
                self._out.ask(tool_id, respond, ours=True)

    def answer(self, request_id: int, answer: bool | Mapping[str, Any] | None) -> None:
        """Allow once or deny; or give a form's answers. None says that no answer will come."""
        with self._step():
            self._out.answer(request_id, answer)

    def cancel(self) -> None:
        with self._step():
            self._cancel()
            self._out.cancel_requests()

    def stop(self) -> None:
        """Have the process ended. `Exited` follows."""
        self.launcher.stop()

    @property
    def alive(self) -> bool:
        return self.launcher.running and not self.launcher.stopping

    def printed(self) -> str:
        """What the agent last printed, to follow the first line of an error."""
        lines = last_lines(f"{self._noise}\n{self.launcher.stderr}")
        return f" It printed:\n{lines}" if lines else ""

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """Hold the lock, then hand over the step's events as one batch."""
        with self._lock:
            try:
                try:
                    yield
                finally:
                    self._out.join_chunks()
            except AcpError as error:
                self._give_up(error)
            except PastLimit as limit:
                self._give_up(AgentFailed(f"{self.agent.name} was stopped, as {limit}."))
            if batch := self._out.take():
                self._sink(batch)

    def _give_up(self, error: AcpError) -> None:
        if not self._gave_up:
            self._gave_up = True
            self._out.abort(ev.Ended("failed", error))
            self.stop()

    def _skipped(self, flaw: object) -> None:
        """Only the first is reported, as an agent that sends one may send thousands."""
        self._out.notice(
            f"{self.agent.name} sent a message that was skipped, as {flaw}.", "skipped"
        )

    def _keep_noise(self, text: str) -> None:
        self._noise = (self._noise + text[-_NOISE_TAIL:])[-_NOISE_TAIL:]

    def _exit_error(self, code: int) -> AcpError:
        if code > 0 and self.agent.sounds_signed_out(self.printed()):
            return self.agent.failure(self.printed())
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        error = AgentExited(f"{self.agent.name} {how}.{self.printed()}")
        error.exit_code = code
        return error

    def _on_output(self, stream: str, text: str) -> None:
        with self._step():
            self._out.limits.count_printed(text)
            if stream == "stdout" and not self._gave_up:
                self._receive(text)

    def _end_last_line(self) -> None:
        with self._step():
            if not self._gave_up:
                self._receive("\n")

    def _on_exit(self, code: int) -> None:
        try:
            self._end_last_line()
        finally:
            with self._step():
                self._out.emit(ev.Exited(self._exit_error(code)))
