"""Forge, which runs once for each turn and cannot ask."""

import re

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.transports.jsonlines import Json
from acp_magic.transports.text.oneshot import Events, OneShotTransport, Reader


class _Reader(Reader):
    """Reads only its status lines. The answer between them is formatted for a terminal."""

    continues = True
    _STATUS = re.compile(r"^● \[\d\d:\d\d:\d\d\] (\S+) (.+)$", re.MULTILINE)
    _EDITS = ("Create", "Overwrite", "Replace", "Undo")

    def __init__(self, resumed: bool) -> None:
        super().__init__(resumed)
        self._calls = 0

    def read(self, lines: str) -> Events:
        for verb, rest in self._STATUS.findall(lines):
            if verb in ("Initialize", "Continue") and not self.conversation_id:
                self.conversation_id = rest.strip().rpartition(" ")[2]
                if verb == "Initialize" and self.resumed:
                    yield ev.Notice("Forge has no conversation of that id, so it began a new one.")
            elif verb == "Finished":
                self.complete = True
            elif call := self._call(verb, rest):
                self._calls += 1
                call.update(title=f"{verb} {rest}", status="completed")
                yield ev.ToolUpdate(str(self._calls), call)
            else:
                yield ev.Notice(f"{verb} {rest}")

    def _call(self, verb: str, rest: str) -> Json | None:
        if verb in (*self._EDITS, "Remove"):
            path = re.sub(r"^All | \(\d+ edits\)$", "", rest)
            return {"kind": "delete" if verb == "Remove" else "edit", "paths": [path]}
        calls: dict[str, Json] = {
            "Execute": {"kind": "execute", "command": rest.partition("] ")[2]},
            "GET": {"kind": "fetch", "url": rest},
            "Read": {"kind": "read"},
            "Search": {"kind": "search"},
        }
        return calls.get(verb)


class _Transport(OneShotTransport):
    reader = _Reader

    def _on_success(self) -> None:
        """After the turn, a second process prints the answer as the model wrote it."""
        if not isinstance(self._reader, _Reader):
            super()._on_success()
            return
        command = self.launcher.command(None)
        command.words[1:] = "conversation", "show", "--md", self.conversation_id or ""
        self._run(command, Reader(resumed=True))


AGENT = Agent(
    "forge",
    ["forge", "--prompt={prompt}"],
    "exec",
    name="Forge",
    reports_tokens=False,
    install="curl -fsSL https://forgecode.dev/cli | sh",
    login="forge provider login",
    packages=["forgecode"],
    version_command="forge --version",
    # The glob keeps us from making its older folder, which it would then prefer.
    state=["~/.forge", "~/[f]orge", "$FORGE_CONFIG"],
    version_pattern=r"(?m)^forge (\d+(?:\.\d+)+[\w.+-]*)\s*$",
    has_lookalikes=True,
    help_pattern="--conversation-id",
    # Having updated itself, it would exit without an answer.
    env={"FORGE_UPDATES__FREQUENCY": "never"},
    resume_args=["--conversation-id", "{id}"],
    consent="unasked",
    signed_out_pattern=r"No (active|default) provider|Login again|not found for provider"
    r"|Status Code: 401",
    dialect=_Transport,
)
