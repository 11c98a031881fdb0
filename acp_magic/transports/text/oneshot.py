"""A program that runs once for each turn, with no process in between.

If it gives the conversation an id, the next process continues by that. If not, the transport is
spent after one turn, and the next turn gets a new one and a transcript.
"""

from collections.abc import Iterator
from typing import ClassVar

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentExited, BadInput
from acp_magic.core.text import last_lines, well_formed
from acp_magic.processes.command import Command
from acp_magic.processes.launch import LATEST
from acp_magic.processes.launcher import Launcher
from acp_magic.transports.base import Sink, Transport
from acp_magic.transports.sizes import Malformed
from acp_magic.transports.text.screen import Screen

Events = Iterator[ev.Event]

#: Line breaks are held back in case they are the last, but only this many.
_LONGEST_GAP = 4000


class Reader:
    """Reads one turn's output. This one takes all of it as the answer."""

    #: It gives an id by which a later process can continue the conversation.
    continues = False

    def __init__(self, resumed: bool) -> None:
        self.resumed = resumed
        self.conversation_id: str | None = None
        #: The output was all that it should be. Some exit with 0 after an error.
        self.complete = not self.continues
        self._gap: str | None = None

    def read(self, lines: str) -> Events:
        """Take whole lines, as a screen would show them."""
        if text := lines.rstrip("\n"):
            yield ev.Text(text.lstrip("\n") if self._gap is None else self._gap + text)
            self._gap = ""
        if self._gap is not None:
            self._gap += lines[len(text) :]
            if len(self._gap) > _LONGEST_GAP:
                yield ev.Text(self._gap[:-_LONGEST_GAP])
                self._gap = self._gap[-_LONGEST_GAP:]

    def finish(self) -> Events:
        yield from ()


def _with_prompt(word: str, prompt: str) -> str:
    """A space keeps a prompt that begins with a dash from being read as a flag."""
    guard = " " if word.startswith("{prompt}") and prompt.startswith("-") else ""
    return guard + word.replace("{prompt}", prompt)


class OneShotTransport(Transport):
    streams = False
    reader: ClassVar[type[Reader]] = Reader

    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher)
        self.conversation_id = None if launcher.resume == LATEST else launcher.resume
        self._running = self._cancelled = self._spent = False

    def start(self, sink: Sink) -> None:
        with self._step():
            self._sink = sink
            self._open()

    def stop(self) -> None:
        with self._step():
            was_stopping = self.launcher.stopping
            super().stop()
            if not (was_stopping or self._running) and (stopped := self._already_exited()):
                self._out.emit(ev.Exited(stopped))

    def _already_exited(self) -> AcpError | None:
        return AgentExited(f"{self.agent.name} was stopped.") if self.launcher.stopping else None

    @property
    def alive(self) -> bool:
        return not (self.launcher.stopping or self._spent)

    def _open(self) -> None:
        self._out.emit(ev.Ready())

    def _prompt(self, text: str) -> None:
        resume, text = self.conversation_id or self.launcher.resume, well_formed(text)
        self._cancelled, self._noise = False, ""
        command = self.launcher.command(resume)
        on_input = not any("{prompt}" in word for word in command.words[1:])
        command.words[1:] = [_with_prompt(word, text) for word in command.words[1:]]
        try:
            if "\0" in text and not on_input:
                command.scratch.remove()
                raise BadInput("The prompt holds a NUL character, which a command line cannot.")
            self._run(command, self.reader(resumed=bool(resume)), text if on_input else "")
        except BadInput as error:
            self._out.fail(error)  # Nothing ran, so the conversation can go on.

    def _run(self, command: Command, reader: Reader, given: str = "") -> None:
        self._reader, self._screen = reader, Screen()
        self._start(command)
        self._running = True
        self._process.write(given)
        self._process.close_input()

    def _cancel(self) -> None:
        self._cancelled = True
        if self._running:
            self._process.stop()

    def _receive(self, text: str) -> None:
        lines = self._screen.feed(text)
        self._keep_noise(lines)
        for event in self._reader.read(lines):
            try:
                self._out.emit(event)
            except Malformed as flaw:
                self._skipped(flaw)

    def _give_up(self, error: AcpError) -> None:
        self._screen = Screen()
        super()._give_up(error)

    def _on_exit(self, code: int) -> None:
        self._end_last_line()
        with self._step():
            self._running = False
            if self.launcher.stopping:
                self._out.emit(ev.Exited(self._exit_error(code)))
                return
            for event in () if code else self._reader.finish():
                self._out.emit(event)
            self.conversation_id = self._reader.conversation_id or self.conversation_id
            self._spent = not (self.conversation_id and self.agent.resume_args)
            if self._cancelled:
                self._out.emit(ev.Ended("cancelled"))
            elif code:
                self._out.fail(self._exit_error(code))
            elif self._reader.complete:
                self._on_success()
            else:
                unfinished = f"it stopped before its turn was over.{self.printed()}"
                self._out.fail(self.agent.failure(last_lines(self.launcher.stderr) or unfinished))

    def _on_success(self) -> None:
        self._out.emit(ev.Ended("ok"))
