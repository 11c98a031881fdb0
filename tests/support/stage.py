"""One turn with no process, no thread and no real clock, so that a test chooses every order.

All of ours above the pipe is real, from the decoding of its bytes to the reply.
"""

import contextlib
import os
from concurrent.futures import Future
from types import SimpleNamespace
from unittest.mock import patch

import acp_magic as acp
from acp_magic.core.options import AskKeywords
from acp_magic.processes import process
from acp_magic.processes.launcher import Launcher
from acp_magic.sessions.targets import Target
from acp_magic.transports import base, jsonlines
from acp_magic.transports.text import stdio
from acp_magic.turns import driver, late, mailbox, pending
from acp_magic.turns import run as run_module
from acp_magic.turns.loop import Task
from tests.support.dialects import DIALECTS
from tests.support.routes import scripted

PIPE_SIZE = 4096


class Clock:
    """Stands in for the modules `time` and `threading`."""

    def __init__(self):
        self.now, self._timers = 1.0, []

    def monotonic(self):
        return self.now

    time = monotonic

    def Timer(self, seconds, call, arguments=()):
        timer = SimpleNamespace(due=self.now + seconds, fire=lambda: call(*arguments))
        timer.start = lambda: self._timers.append(timer)
        timer.cancel = lambda: setattr(timer, "fire", lambda: None)
        return timer

    def advance(self, seconds):
        self.now += seconds
        while due := [timer for timer in self._timers if timer.due <= self.now]:
            self._timers.remove(due[0])
            due[0].fire()


def at_once(work):
    future = Future()
    future.set_result(work())
    return future


class Puppet(process.Process):
    """Reads as a real one does, but only when it is told to."""

    stopped, gone = False, True

    def _spawn(self, command, cwd, env, terminal):
        self.env, self.input = env, ""
        self._ours, self._theirs = os.pipe()
        self._streams = {self._ours: ("stdout", process._reader(self._ours))}

    def start(self):
        pass

    close_input = wait = start

    def write(self, text, *later):
        self.input += "".join([text, *later])

    def stop(self):
        self.stopped = True

    def print(self, data):
        for start in range(0, len(data) if self.exit_code is None else 0, PIPE_SIZE):
            os.write(self._theirs, data[start : start + PIPE_SIZE])
            self._read(self._ours)

    def exit(self, code):
        if self.exit_code is None:
            self.exit_code = code
            os.close(self._ours)
            os.close(self._theirs)
            self._on_exit(code)


class Stage(contextlib.ExitStack):
    def __init__(self, transport, fields=None, *, client=None, **options):
        super().__init__()
        self.transport, self.clock, self.puppet, self.events = transport, Clock(), None, []
        self.agent = DIALECTS[transport](self.print)
        for module in (base, jsonlines, stdio, driver, late, mailbox, pending, run_module):
            self.enter_context(patch.object(module, "time", self.clock))
        for module in (stdio, late):
            self.enter_context(patch.object(module, "threading", self.clock))
        self.enter_context(patch.object(run_module, "in_background", at_once))
        self.callback(lambda: self.task.abandon())
        self.callback(lambda: self.puppet and self.puppet.exit(0))
        self.client = client = client or acp.Client()
        client.manager.launcher = type("PuppetLauncher", (Launcher,), {"spawn": self._spawn})
        client.register_agent(scripted(transport, **fields or {}))
        given = client.manager.options(options, AskKeywords)
        self.session = client.manager.create(Target("fake"), given, None)
        self.run = self.session.begin("A prompt", given, self.events.append)
        self.task = Task(self.run)
        self._greeted = False

    @property
    def reply(self):
        return self.run.reply

    def _spawn(self, command, **how):
        self.puppet = Puppet(command.words, ".", command.env, **how)
        self.agent.secret = self.puppet.env.get("ACP_MAGIC_HOOK", "-").split()[0]
        return self.puppet

    def print(self, data):
        if self.puppet:
            self.puppet.print(data if isinstance(data, bytes) else data.encode())

    def step(self):
        if not self.run.done:
            self.task.step()

    def listen(self):
        """The agent takes what it has been sent, and answers what is routine."""
        if self.puppet and not self._greeted:
            self._greeted = True
            self.agent.greet()
        if self.puppet and self.puppet.input:
            sent, self.puppet.input = self.puppet.input, ""
            for line in sent.splitlines():
                self.agent.hear(line)

    def begin(self):
        """Up to where the agent has the prompt."""
        for _ in range(10):
            if self.agent.pending is None:
                self.step()
                self.listen()
                self.clock.advance(0.1)
        return self

    def finish(self):
        """All that is bound to happen does: requests are denied, time passes, a process ends."""
        for seconds in (0.1, 0.1, 0.1, 0.1, 10, 10, 10_000, 10, 10, 10, 10, 10_000, 10, 10, 10):
            self.step()
            while self.run.waiting:
                self.answer(pending.Choice.DENY)
                self.step()
            self.listen()
            if self.puppet and (self.puppet.stopped or self.transport == "exec"):
                self.puppet.exit(-15 if self.puppet.stopped else 0)
            if self.run.done:
                break
            self.clock.advance(seconds)
        return self.reply

    def answer(self, choice):
        if isinstance(waiting := self.run.waiting, pending.PendingPermission):
            self.run.decide(waiting, choice)
        elif waiting:
            self.run.fill(waiting, None)
