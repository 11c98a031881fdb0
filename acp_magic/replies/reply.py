"""The result of a turn, as users hold it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from acp_magic.agents.registry import Registry
from acp_magic.core.errors import AcpError, AgentExited, BadInput
from acp_magic.core.events import Event, PlanStep, Recorded, Status
from acp_magic.core.text import one_line
from acp_magic.core.turn import ToolCall, Turn
from acp_magic.recordings.privacy import Privacy, shared_redactor
lazy from acp_magic.core import codec
lazy from acp_magic.core.answers import code_in, json_in
lazy from acp_magic.recordings.redaction import Redactor
lazy from acp_magic.render.bundle import bundle
lazy from acp_magic.render.export import transcript
lazy from acp_magic.replies.export import destination, write
lazy from acp_magic.workspaces.base import Base
lazy from acp_magic.workspaces.patch import Patch

#: The sessions of pickled replies, so that one that is unpickled in this process finds its own.
_pickled_sessions: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
_PICKLED = (
    *("turn", "session_id", "origin", "base", "number"),
    *("replayed", "attachments", "began_at", "shown"),
)


class Reply[Session = Any]:
    """`str(reply)` is its text. Showing it draws its card, and never starts work.

    It can be pickled. The class attributes are what an unpickled one has.
    """

    _session: Session | None = None
    _agents: Registry | None = None
    #: What a recording finds it by: what was asked, the answer before it, and a digest of both.
    request: Mapping[str, Any] = frozendict()
    earlier: Reply | None = None
    seal: str | None = None
    #: Called when the agent adds to a turn that it had already ended.
    on_amended: Callable[[], None] | None = None

    def __init__(
        self,
        turn: Turn,
        session: Session,
        session_id: str,
        privacy: Privacy,
        agents: Registry,
        origin: Path | None,
        base: Base | None,
    ) -> None:
        self.turn, self.session_id, self.privacy = turn, session_id, privacy
        self._session, self._agents = session, agents
        #: Under `--isolate`, the folder that was copied.
        self.origin = origin
        #: Shared by the session's replies, as each patch holds the edits of those before it.
        self.base = base
        #: Its place among the session's replies, from 1.
        self.number = 0
        self.replayed = False
        #: What `--with` sent along with the prompt.
        self.attachments: tuple[Any, ...] = ()
        #: When its turn began, in seconds since the epoch.
        self.began_at = time.time()
        #: The turn as it was recorded, so that this run looks as its replays will.
        self.shown: Turn | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the request and the session, which hold the agent's environment."""
        state = {name: getattr(self, name) for name in _PICKLED}
        state["privacy"], state["token"] = self.privacy.for_pickle(self.turn), os.urandom(16)
        if self._session is not None:
            _pickled_sessions[state["token"]] = self._session
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._session = _pickled_sessions.get(state.pop("token"))
        vars(self).update(state)

    @property
    def session(self) -> Session:
        """Its conversation, for a follow-up."""
        if self._session is None:
            raise AgentExited(
                f"This reply was unpickled, and its session {self.session_id} belongs to another "
                "process. Start a new one with acp.ask()."
            )
        return self._session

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
        """Merge `changes` into your own folder, all or none. Returns the files changed."""
        patch = self.changes
        if patch is None or self.origin is None or self.base is None or self.turn.changes is None:
            raise BadInput("Only a turn run with --isolate has changes to apply.")
        if self.turn.changes.redacted:
            raise BadInput(
                "A secret or a private path was taken out of this patch when it was recorded, so "
                "it is no longer the agent's. Ask again with --fresh."
            )
        return self.base.apply(patch, self.origin)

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
            "session": self.session_id,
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
            "sandboxed": turn.sandboxed,
            "replayed": self.replayed,
            "prompt": turn.prompt,
        }

    @property
    def tool_rows(self) -> list[dict[str, Any]]:
        """Its rows of the table of tool calls."""
        place = {"session": self.session_id, "turn": self.number, "agent": self.turn.agent}
        return [
            {
                **vars(call),
                **place,
                "subject": call.command or call.url or ", ".join(call.files) or None,
            }
            for call in self.tool_calls
        ]

    @property
    def version(self) -> str:
        """That of the agent's program, as an export states it."""
        if self.replayed:
            return "recorded"
        agents, agent = self._agents, self.turn.agent
        return (agents and agent in agents.ids and agents.get(agent).version) or "version unknown"

    def public_turn(self, *also: Redactor) -> Turn:
        """A copy with no secret and no path of this machine in it."""
        encoded, prompt = codec.encode(self.turn), self.turn.prompt
        for redactor in (self.privacy.redactor(), *also):
            encoded, prompt = redactor.turn(encoded), redactor.text(prompt)
        public = codec.decode(encoded, self.turn.agent, prompt, ".")
        if recorded := (self.shown or self.turn).recorded:
            public.add(Recorded(recorded))
        return public

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the prompt and its card as `.html` or `.md`."""
        return export_replies([self], path)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Reply from {self.turn.agent}, {self.status}: {one_line(self.text, 60)!r}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return bundle(self.shown or self.turn)


def export_replies(replies: Sequence[Reply], path: str | os.PathLike[str]) -> Path:
    """Write each prompt and its card, as a web page or as Markdown."""
    path = destination(path)
    if not replies:
        raise BadInput("There is nothing to export yet: no agent has answered.")
    redactor = shared_redactor(reply.privacy for reply in replies)
    turns = [reply.public_turn(redactor) for reply in replies]
    return write(transcript(turns, [reply.version for reply in replies]), path)
