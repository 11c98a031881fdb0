"""ZCode, which runs once for each turn and cannot ask."""

import re
from io import StringIO

from acp_magic.core import events as ev
from acp_magic.core.agent import Agent
from acp_magic.transports.jsonlines import Json, parse_frame
from acp_magic.transports.limits import check_line
from acp_magic.transports.text.oneshot import Events, OneShotTransport, Reader
from acp_magic.transports.usage import usage


class _Reader(Reader):
    """One JSON object, at the end. Its own slash commands print plain text instead."""

    continues = True

    def __init__(self, resumed: bool) -> None:
        super().__init__(resumed)
        self._printed = StringIO()

    def read(self, lines: str) -> Events:
        self._printed.write(lines)
        check_line(self._printed.tell())  # All of it is one message.
        yield from ()

    def finish(self) -> Events:
        printed = self._printed.getvalue()
        blocks = re.split(r"\n(?=\{)", printed)
        for block in blocks:
            match parse_frame(block):
                case dict({"sessionId": str(found), "response": str()}) as result:
                    self.conversation_id, self.complete = found, True
                    yield from self._result(result)
                    return
        if printed.strip() and not any(block.lstrip().startswith("{") for block in blocks):
            self.complete = True
            yield ev.Text(printed.strip("\n"))

    @staticmethod
    def _result(result: Json) -> Events:
        match result:
            case {"turnResponses": [_, _, *_] as answers}:
                # It went on after background work. `response` is then only its last answer, and
                # `usage` counts only up to its first.
                yield ev.Text("\n\n".join(map(str, answers)))
            case {"usage": dict(counts)}:
                yield ev.Text(result["response"])
                # Its input includes the cache. It writes 0 for what its provider did not report.
                names = "inputTokens", "outputTokens", "cacheReadTokens"
                yield usage(*(counts.get(name) or None for name in names))
            case _:
                yield ev.Text(result["response"])


class _Transport(OneShotTransport):
    reader = _Reader


AGENT = Agent(
    "zcode",
    ["zcode", "--output-format", "json", "--no-color", "--prompt", "{prompt}"],
    "exec",
    name="ZCode",
    install="build the CLI from https://github.com/zai-org/ZCode",
    login="zcode login",
    version_command="zcode --version",
    state=["~/.zcode"],
    # The desktop application has the same name.
    has_lookalikes=True,
    help_pattern="--prompt",
    mode_args=["--mode", "{mode}"],
    resume_args=["--resume", "{id}"],
    continue_args=["--continue"],
    consent="read-only",
    usual_mode="yolo",
    dialect=_Transport,
)
