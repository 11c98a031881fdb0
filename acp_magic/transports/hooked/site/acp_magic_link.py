"""What a hook uses to patch its program and to talk to the transport.

It runs on the program's own Python, which may be old and has no acp_magic.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partialmethod
from importlib.metadata import version
from typing import Any, NoReturn


def require_version(package: str, series: str) -> None:
    """A patch may apply to another version and yet miss a new way to write without asking."""
    if not version(package).startswith(f"{series}."):
        raise SystemExit(
            f"{package} is at {version(package)}, and the hook that makes it ask fits only "
            f"{series}.x. Install {package}=={series}.*, or upgrade acp-magic."
        )


def wrap(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replace a method with a function of `self`, the original and the original's arguments."""
    original = getattr(owner, name)
    return lambda wrapper: setattr(owner, name, partialmethod(wrapper, original))


def replace(owner: Any, name: str, value: object) -> None:
    """Fails if there is nothing to replace, as the program is then not the one we know."""
    getattr(owner, name)
    setattr(owner, name, value)


class Link:
    def __init__(self, secret: str) -> None:
        self._secret = secret
        #: How the turn is to end, if not well.
        self.outcome: dict[str, object] | None = None
        #: The prompt was raw input, so that nobody waits for its end.
        self.typed = False
        self._started = self._busy = self._cancelled = False
        self._prompts: queue.SimpleQueue[tuple[str, bool]] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[tuple[int, bool]] = queue.SimpleQueue()
        self._telling = threading.RLock()
        self._ids = itertools.count(1)
        self._input = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
        self._output = os.fdopen(os.dup(1), "w", encoding="ascii")
        # A command that reads its input must neither wait for ever nor take our messages.
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        signal.signal(signal.SIGINT, self._on_interrupt)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError):
            for line in self._input:
                if self._secret not in line:
                    self._prompts.put((line.rstrip("\n"), True))
                    continue
                message = json.loads(line[line.rindex("{", 0, line.index(self._secret)) :])
                if "prompt" in message:
                    self._cancelled = False
                    self._prompts.put((message["prompt"], False))
                elif "answer" in message:
                    self._answers.put((message["answer"], message["allow"]))
                elif "ping" in message:
                    self.tell(alive=True)
                else:
                    self._cancelled = True
                    os.killpg(0, signal.SIGINT)  # As Ctrl-C does: to its commands too.
        os._exit(1)

    def _on_interrupt(self, *_: object) -> None:
        if self._busy:
            self._busy, self._cancelled = False, True
            raise KeyboardInterrupt

    @contextlib.contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """For a write, which a cancel would leave half done."""
        self._busy = False
        try:
            yield
        finally:
            self._busy = not self._cancelled

    def tell(self, **message: object) -> None:
        with self._telling:
            self._output.write(f"\n{json.dumps({'secret': self._secret, **message})}\n")
            self._output.flush()

    def fail(self, reason: object, signed_out: bool = False) -> None:
        self.outcome = {"failed": str(reason), "signed_out": signed_out}

    def give_up(self, reason: str, signed_out: bool = False) -> NoReturn:
        self.tell(failed=reason, signed_out=signed_out)
        os._exit(1)

    def next_prompt(self) -> str:
        """End the start-up or the turn, and wait for the next."""
        while True:
            self._busy = False
            if not self._started:
                self.tell(ready=True)
            elif not self.typed:
                self.tell(**self.outcome or {"ended": "ok"})
            self._started, self.outcome = True, None
            prompt, self.typed = self._prompts.get()
            self._busy = True
            if self.typed or not self._cancelled:
                return prompt

    def ask(self, change: tuple[str, str | None, str] | None = None, **call: object) -> int | None:
        """The id of the tool call, if it is allowed. `change` is a path, its text and the new."""
        if not self._busy:
            return None
        tool_id = next(self._ids)
        self.tell(ask=tool_id, call=call, change=change)
        while (answer := self._answers.get())[0] != tool_id:
            pass  # To a question that was cancelled.
        return tool_id if answer[1] else None

    def done(self, tool_id: int, ok: bool = True, output: str = "") -> None:
        self.tell(done=tool_id, ok=ok, output=output)
