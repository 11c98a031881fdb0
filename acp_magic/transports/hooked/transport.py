"""A Python terminal program, run on its pty with a hook loaded into it.

On the bare screen a model's text can pass for the program's question or prompt, and so win a
"yes" that was meant for something else. The hook marks what the program says with a secret.
"""

import os
import re
from functools import partial
from pathlib import Path
from typing import ClassVar

from acp_magic.core import events as ev
from acp_magic.core.text import printable
from acp_magic.processes.command import Command
from acp_magic.transports import diffs
from acp_magic.transports.jsonlines import Json, JsonLinesTransport
from acp_magic.transports.sizes import Malformed
from acp_magic.transports.usage import usage

_SITE = str(Path(__file__).with_name("site"))
_IGNORES_PYTHONPATH = re.compile(rb"#!(/.*python[\d.]*) -E\s*")


def _heeding_pythonpath(command: list[str]) -> list[str]:
    """pipx starts its scripts with `python -E`."""
    with open(command[0], "rb") as script:
        shebang = _IGNORES_PYTHONPATH.fullmatch(script.readline(4096))
    return [os.fsdecode(shebang[1]), *command] if shebang else command


def _diffs(change: object) -> list[ev.Diff] | None:
    match change:
        case None:
            return None
        case [str(path), str() | None as old, str(new)]:
            return [diffs.between(path, old, new)]
    raise Malformed("its change is not a path and two texts")


class HookedTransport(JsonLinesTransport):
    #: A file that defines `install(link, scratch)`. It runs on the program's own Python.
    hook: ClassVar[Path]
    on_terminal = True

    _call_began = 0

    def write(self, text: str) -> None:
        """Raw input: each line is taken as if a person had typed it at the program's prompt."""
        self._process.write(text)

    def _start(self, command: Command) -> None:
        self._secret, env = os.urandom(16).hex(), command.env
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [_SITE, env.get("PYTHONPATH")]))
        env["ACP_MAGIC_HOOK"] = "\n".join([self._secret, str(self.hook), command.scratch.path])
        command.words = _heeding_pythonpath(command.words)
        super()._start(command)

    def _open(self) -> None:
        pass  # The hook says when it is ready.

    def _tell(self, **message: object) -> None:
        self._send({"secret": self._secret, **message})

    def _prompt(self, text: str) -> None:
        self._noise = ""
        self._tell(prompt=text)

    def _cancel(self) -> None:
        self._tell(cancel=True)

    def _ping(self) -> None:
        self._tell(ping=True)

    def _on_frame(self, frame: Json) -> bool:
        if frame.get("secret") != self._secret:
            return False
        match frame:
            case {"text": text}:
                self._out.say(text)
            case {"thought": text}:
                self._out.think(text)
            case {"model_call": "new"}:
                self._out.new_paragraph()
                self._call_began = self._out.mark()
            case {"model_call": "continued"}:
                self._call_began = self._out.mark()
            case {"model_call": "retried"}:
                self._out.take_back(self._call_began)
            case {"notice": str(text)}:
                self._out.emit(ev.Notice(printable(text)))
            case {"model": name}:
                self._out.emit(ev.ModelUsed(name))
            case {"usage": [sent, received]}:
                self._out.emit(usage(sent, received))
            case {"ask": tool_id, "call": dict(call), "change": change}:
                self._out.tool(tool_id, **call, diffs=_diffs(change))
                self._out.ask(tool_id, partial(self._decide, tool_id))
            case {"done": tool_id, "ok": ok, "output": output}:
                self._out.tool(tool_id, status="completed" if ok else "failed", output=output)
            case {"failed": reason, "signed_out": signed_out}:
                self._out.fail(self.agent.failure(str(reason), signed_out=signed_out))
            case {"ended": status}:
                self._out.emit(ev.Ended(status))
            case {"ready": True}:
                self._out.emit(ev.Ready())
        return True

    def _decide(self, tool_id: str, allow: bool | None) -> None:
        if allow:
            self._out.tool(tool_id, status="in_progress")
        self._tell(answer=tool_id, allow=bool(allow))
