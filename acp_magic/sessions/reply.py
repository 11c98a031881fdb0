"""The result of a turn, as users hold it."""

import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.events import Event, PlanStep, Status
from acp_magic.core.text import one_line
from acp_magic.core.turn import ToolCall, Turn
lazy from acp_magic.core.answers import code_in, json_in
lazy from acp_magic.render.bundle import bundle
lazy from acp_magic.sessions.export import export_replies
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.workspaces import Patch

ANSWERED = ("ok", "truncated", "refused")


class Reply:
    """`str(reply)` is its text. Showing it draws its card, and never starts work."""

    def __init__(self, turn: Turn, session: Session) -> None:
        self.turn = turn
        self.session = session
        #: Its place among the session's replies, from 1.
        self.number = 0
        self.replayed = False
        #: What `--with` sent along with the prompt.
        self.attachments: tuple[Any, ...] = ()
        #: When its turn began, in seconds since the epoch.
        self.began_at = time.time()
        # What a recording needs to know.
        self.launch = session.connection.launch
        self.request: dict[str, Any] = {}
        self.earlier: Reply | None = None
        self.seal: str | None = None
        #: The turn as it was recorded, so that this run looks as its replays will.
        self.shown: Turn | None = None
        #: Called when the agent adds to a turn that it had already ended.
        self.on_amended: Callable[[], None] = lambda: None

    @property
    def text(self) -> str:
        return self.turn.text

    @property
    def code(self) -> str:
        """The Python in the answer's code blocks; empty if there is none."""
        return code_in(self.text)

    def json(self) -> Any:
        """The JSON value in the answer."""
        return json_in(self.text)

    @property
    def status(self) -> Status | None:
        """ok, truncated, refused, cancelled, timeout or failed; None until the turn ends."""
        return self.turn.status

    @property
    def error(self) -> AcpError | None:
        return self.turn.error

    @property
    def tool_calls(self) -> list[ToolCall]:
        return list(self.turn.tools.values())

    @property
    def plan(self) -> list[PlanStep]:
        return self.turn.plan

    @property
    def events(self) -> list[Event]:
        return self.turn.events

    @property
    def passed(self) -> bool | None:
        """What `--check` said; None if there was no check, or it could not run."""
        return self.turn.check.passed if self.turn.check else None

    @property
    def changes(self) -> Patch | None:
        """Under `--isolate`, the patch since the copy was made."""
        return Patch(self.turn.changes.patch) if self.turn.changes else None

    def apply(self) -> list[str]:
        """Make `changes` in your own folder, all of them or none. Returns the files changed."""
        patch, isolation = self.changes, self.session.isolation
        if patch is None or isolation is None or self.turn.changes is None:
            raise BadInput("Only a turn run with --isolate has changes to apply.")
        if self.turn.changes.redacted:
            raise BadInput(
                "A secret or a private path was taken out of this patch when it was recorded, so "
                "it is no longer the agent's. Ask again with --fresh."
            )
        patch.apply(isolation.origin.selection.origin)
        return patch.files

    @property
    def outcome(self) -> dict[str, Any]:
        """What comparisons and batches add to `metrics`."""
        turn = self.turn
        return {
            "denied": sum(call.status == "denied" for call in self.tool_calls),
            "tests_changed": bool(turn.changes.test_files) if turn.changes else None,
            "error": str(turn.error) if turn.error else turn.check and turn.check.problem,
            "text": self.text,
        }

    @property
    def metrics(self) -> dict[str, Any]:
        """Its row of the metrics table. What the agent does not report is None."""
        turn = self.turn
        return {
            "session": self.session.id,
            "agent": turn.agent,
            "model": turn.model,
            "status": turn.status,
            "startup_s": turn.startup_s,
            "first_token_s": turn.first_token_s,
            "duration_s": turn.duration_s,
            "waiting_s": turn.waiting_s,
            "input_tokens": turn.usage.input_tokens,
            "output_tokens": turn.usage.output_tokens,
            "cached_tokens": turn.usage.cached_tokens,
            "cost_usd": turn.usage.cost_usd,
            "tool_calls": len(turn.tools),
            "files_changed": len(turn.files_changed),
            "passed": self.passed,
            "replayed": self.replayed,
            "prompt": turn.prompt,
        }

    @property
    def tool_rows(self) -> list[dict[str, Any]]:
        """Its rows of the table of tool calls."""
        place = {"session": self.session.id, "turn": self.number, "agent": self.turn.agent}
        return [
            {
                **vars(call),
                **place,
                "subject": call.command or call.url or ", ".join(call.files) or None,
            }
            for call in self.tool_calls
        ]

    def export(self, path: str | PathLike[str]) -> Path:
        """Write the prompt and its card as `.html` or `.md`."""
        return export_replies([self], path)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Reply from {self.turn.agent}, {self.status}: {one_line(self.text, 60)!r}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return bundle(self.shown or self.turn)
