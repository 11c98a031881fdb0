"""The owner of an agent's processes. It starts and ends them, and never reads their output."""

import errno
import threading
from collections.abc import Callable, Mapping
from typing import Any

from acp_magic.core.errors import AgentExited, BadInput
from acp_magic.core.text import last_lines
from acp_magic.processes.command import Command
from acp_magic.processes.launch import Launch
from acp_magic.processes.process import Process
lazy from acp_magic.processes.run import run

#: Is told of "stdout" and "stderr" with their text, and of "exit" with its code.
Notify = Callable[[str, Any], None]

_MAX_SETTINGS = 5_000_000


class Launcher:
    """Most transports ask for one process; an `exec` agent needs one for each turn.

    To run processes in another way, subclass it and override `spawn`.
    """

    def __init__(self, launch: Launch, resume: str | None, notify: Notify) -> None:
        self.launch, self.resume, self.notify = launch, resume, notify
        #: The latest one.
        self.process: Process | None = None
        self.stopping = False
        self._asking_env: Mapping[str, str] = {}

    def spawn(self, command: Command, **how: Any) -> Process:
        how |= {"scratch": command.scratch.path_if_made, "sandbox": command.sandbox}
        return Process(command.words, self.launch.cwd, command.env, **how)

    def read_settings(self, timeout: float, stop: threading.Event) -> None:
        """Have the agent print its settings, and derive the variables that will make it ask."""
        launch, agent, command = self.launch, self.launch.agent, self.command(None)
        assert agent.asking_env
        words = [launch.program, *agent.settings_args]
        try:
            finished = run(
                words,
                launch.cwd,
                command.env,
                timeout,
                stop,
                most=_MAX_SETTINGS,
                sandbox=command.sandbox,
            )
            if len(finished.stdout) > _MAX_SETTINGS:
                raise ValueError(f"They are over {_MAX_SETTINGS:,} characters long.")
            if finished.code != 0:  # Standard output is not quoted, as settings may hold keys.
                raise ValueError(last_lines(finished.stderr))
            self._asking_env = agent.asking_env(finished.stdout, command.env, launch.mcp_servers)
        except (ValueError, AttributeError, OSError) as problem:
            raise agent.failure(f"its settings cannot be read.\n{problem}") from None
        finally:
            command.scratch.remove()

    def command(self, resume: str | None) -> Command:
        command = Command(self.launch, resume)
        command.env |= self._asking_env
        return command

    def start(
        self,
        command: Command,
        on_output: Callable[[str, str], None],
        on_exit: Callable[[int], None],
        *,
        terminal: bool = False,
    ) -> Process:
        def output(stream: str, text: str) -> None:
            self.notify(stream, text)
            on_output(stream, text)

        def exited(code: int) -> None:
            command.scratch.remove()
            self.notify("exit", code)
            on_exit(code)

        name = self.launch.agent.name
        try:
            self.process = self.spawn(command, on_output=output, on_exit=exited, terminal=terminal)
        except OSError as error:
            command.scratch.remove()
            if error.errno != errno.E2BIG:
                raise AgentExited(f"{name} could not be started: {error}") from None
            raise BadInput(
                f"{sum(map(len, command.words)):,} characters are too many for the command line "
                f"of {name}. If that holds the prompt, save the text in a file and ask the agent "
                "to read it; if earlier turns make it long, add --new."
            ) from None
        self.process.start()
        return self.process

    def stop(self) -> None:
        """Begin ending the process and its descendants."""
        self.stopping = True
        if self.process:
            self.process.stop()

    def wait(self) -> None:
        if self.process:
            self.process.wait()

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.exit_code is None

    @property
    def gone(self) -> bool:
        """Its descendants have ended too."""
        return self.process is None or self.process.gone

    @property
    def pid(self) -> int | None:
        return self.process.pid if self.process else None

    @property
    def stderr(self) -> str:
        return self.process.stderr if self.process else ""
