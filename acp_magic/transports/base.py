"""The contract of a transport: prompts and decisions go in, events come out."""

import contextlib
import itertools
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from acp_magic.agents.launch import Launch, Scratch
from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentExited, AgentFailed, LoginRequired
from acp_magic.core.text import last_lines
from acp_magic.processes.process import Process

Sink = Callable[[list[ev.Event]], None]


class Transport(ABC):
    """Public methods may be called from any thread; those of subclasses run under one lock."""

    #: The options that this protocol can carry, for an agent that has no arguments for them.
    by_protocol: ClassVar[frozenset[str]] = frozenset()
    #: False if the agent prints only when it has finished, so that silence means nothing.
    streams = True

    def __init__(
        self, launch: Launch, resume: str | None, notify: Callable[[str, Any], None]
    ) -> None:
        self.launch, self.agent, self.resume = launch, launch.agent, resume
        #: The agent's own id for the conversation, if a later process could reopen it.
        self.conversation_id: str | None = None
        self.last_heard = time.monotonic()
        #: The end of what it printed that was not protocol.
        self.noise = ""
        self.stopping = False
        self._notify = notify
        self._lock = threading.RLock()
        self._batch: list[ev.Event] = []
        self._chunks: list[str] = []
        self._open_requests: dict[int, Callable[[bool | None], None]] = {}
        self._request_ids = itertools.count()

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

    def start(self, sink: Sink) -> None:
        self.launch.check(self.resume, self.by_protocol)
        self._sink = sink
        with self._lock:
            self._spawn()
            with self._step():
                self._open()

    def _spawn(self, **how: Any) -> None:
        scratch = Scratch()
        command, env = self.launch.prepare(self.resume, scratch)

        def on_exit(code: int) -> None:
            scratch.remove()
            self._on_exit(code)

        self.process = Process(
            command, self.launch.cwd, env, on_output=self._on_output, on_exit=on_exit, **how
        )
        self.process.start()

    def prompt(self, text: str, sink: Sink) -> None:
        """From here on events go to `sink`; until now they belonged to the turn before."""
        with self._step():
            self._sink = sink
            self.last_heard = time.monotonic()
            if self.process.exit_code is None:
                self._prompt(text)
            else:
                self._emit(ev.Exited(self._exit_error(self.process.exit_code)))

    def cancel(self) -> None:
        with self._step():
            self._cancel()
            for request_id in list(self._open_requests):
                self._open_requests.pop(request_id)(None)

    def answer(self, request_id: int, allow: bool | None) -> None:
        """Allow once, deny, or with None, say that the turn is over."""
        with self._step():
            if respond := self._open_requests.pop(request_id, None):
                respond(allow)

    def stop(self) -> None:
        self.stopping = True
        self.process.stop()

    @property
    def alive(self) -> bool:
        return self.process.exit_code is None and not self.stopping

    @property
    def pid(self) -> int | None:
        return self.process.pid

    @property
    def stderr(self) -> str:
        return self.process.stderr

    def wait_stopped(self) -> None:
        self.process.wait()

    def printed(self) -> str:
        """What the agent last printed, to follow the first line of an error."""
        lines = last_lines(f"{self.noise}\n{self.stderr}")
        return f" It printed:\n{lines}" if lines else ""

    @contextlib.contextmanager
    def _step(self) -> Iterator[None]:
        """Hold the lock, then hand over the step's events as one batch."""
        with self._lock:
            try:
                yield
            except AcpError as error:
                self._fail(error)
                self.stop()
            self._join_chunks()
            if self._batch:
                batch, self._batch = self._batch, []
                self._sink(batch)

    def _say(self, text: str) -> None:
        """Add to the answer. The chunks of one read become one event."""
        if text:
            self._chunks.append(text)

    def _join_chunks(self) -> None:
        if self._chunks:
            self._batch.append(ev.Text("".join(self._chunks)))
            self._chunks.clear()

    def _emit(self, event: ev.Event) -> None:
        self._join_chunks()
        self._batch.append(event)

    def _tool(self, tool_id: object, **changes: object) -> None:
        """Report on a tool call; fields that are None are left as they were."""
        known = {name: value for name, value in changes.items() if value is not None}
        self._emit(ev.ToolUpdate(str(tool_id), known))

    def _ask(self, tool_id: object, respond: Callable[[bool | None], None]) -> int:
        request_id = next(self._request_ids)
        self._open_requests[request_id] = respond
        self._emit(ev.PermissionRequest(request_id, str(tool_id)))
        return request_id

    def _withdraw(self, request_id: int | None) -> None:
        if request_id in self._open_requests:
            del self._open_requests[request_id]
            self._emit(ev.PermissionWithdrawn(request_id))

    def _fail(self, error: AcpError) -> None:
        self._emit(ev.Ended("failed", error))

    def _failure(self, reason: str, *, signed_out: bool = False) -> AcpError:
        reason = reason.strip()[:2000]
        if signed_out:
            return LoginRequired(
                f"{self.agent.name} is not signed in: {reason}\n{self.agent.login_advice}"
            )
        return AgentFailed(f"{self.agent.name} failed: {reason}")

    def _exit_error(self, code: int) -> AcpError:
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        error = AgentExited(f"{self.agent.name} {how}.{self.printed()}")
        error.exit_code = code
        return error

    def _on_output(self, stream: str, text: str) -> None:
        self._notify(stream, text)
        if stream == "stdout":
            with self._step():
                self._receive(text)

    def _on_exit(self, code: int) -> None:
        with self._step():
            self._receive("\n")  # Its last line may lack an ending.
            self._emit(ev.Exited(self._exit_error(code)))
        self._notify("exit", code)
