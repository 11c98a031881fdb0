"""The result of a turn, as users hold it."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from acp_magic.agents.registry import Registry
from acp_magic.core.errors import AcpError, AgentExited, BadInput
from acp_magic.core.events import ANSWERED, Event, PlanStep, Recorded, Status
from acp_magic.core.text import one_line
from acp_magic.core.turn import ToolCall, Turn
from acp_magic.recordings.claims import Caller
from acp_magic.recordings.privacy import Privacy, shared_privacy
lazy from acp_magic.core import codec
lazy from acp_magic.core.answers import code_in, json_in
lazy from acp_magic.render.bundle import bundle
lazy from acp_magic.render.export import Attached, Exchange, transcript
lazy from acp_magic.replies import prices
lazy from acp_magic.replies.export import destination, write
lazy from acp_magic.replies.reads import Reads, Watch, reads_of
lazy from acp_magic.workspaces.base import Base
lazy from acp_magic.workspaces.patch import Patch

#: The sessions of pickled replies, so that one that is unpickled in this process finds its own.
_pickled_sessions: WeakValueDictionary[bytes, Any] = WeakValueDictionary()
_PICKLED = (
    *("turn", "session_id", "origin", "base", "number"),
    *("replayed", "attachments", "began_at", "shown", "cli_version", "is_follow_up"),
    *("task", "is_loaded"),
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
    #: For an export: the turn before it, which unlike `earlier` may have failed or been stopped.
    previous: Reply | None = None
    #: It had such a turn. A pickle keeps only this, as it would otherwise hold them all.
    is_follow_up = False
    #: In a batch: its task's row.
    task: Mapping[str, Any] | None = None
    #: It was read from a file, where not all is as it was.
    is_loaded = False
    #: In a blind comparison, until the vote: gives what may be shown of a turn.
    mask: Callable[[Turn], Turn] | None = None
    #: The comparison or batch that it was shown in.
    part_of: object = None
    #: What else a recording keeps: where the call came from, the target of each MCP server, the
    #: check's name, and a digest of what the check could read.
    caller = Caller()
    in_batch = False
    servers: Mapping[str, str] = frozendict()
    check_label = ""
    check_inputs: str | None = None
    watch: Watch | None = None
    #: The turn without its secrets, and what that was made from.
    _redacted: tuple[Turn, object] | None = None
    #: Called when the agent adds to a turn that it had already ended.
    on_amended: Callable[[], None] | None = None

    def __init__(
        self,
        turn: Turn,
        session: Session | None,
        session_id: str,
        privacy: Privacy,
        agents: Registry | None,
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
        self.cli_version: str | None = None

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

    def stand_for(self, old: Reply) -> None:
        """Take the place of a reply whose turn this one has scored again."""
        self.session_id, self.number, self.began_at = old.session_id, old.number, old.began_at
        self.origin, self.base = self.origin or old.origin, old.base

    @property
    def session(self) -> Session:
        """Its conversation, for a follow-up."""
        if self._session is None:
            raise AgentExited(
                f"This reply was unpickled or loaded, and its session {self.session_id} belongs to "
                "another process. Start a new one with acp.ask()."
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
    def score(self) -> float | None:
        """From 0 to 1; None if there was no check, or it could not run."""
        return self.turn.check.score.value if self.turn.check else None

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
                "A secret was taken out of this patch when it was saved, so "
                "it is no longer the agent's. Ask again with --fresh."
            )
        return self.base.apply(patch, self.origin)

    @property
    def outcome(self) -> dict[str, Any]:
        """What comparisons and batches add to `metrics`."""
        turn = self.redacted
        return {
            "denied": sum(call.status == "denied" for call in self.tool_calls),
            "tests_changed": bool(turn.changes.test_files) if turn.changes else None,
            "error": str(turn.error) if turn.error else turn.check and turn.check.problem,
            "text": turn.text,
            "checks": {name: part.value for name, part in turn.check.parts} if turn.check else {},
        }

    @property
    def metrics(self) -> dict[str, Any]:
        """Its row of the metrics table. What the agent does not report is None."""
        turn = self.turn
        return {
            "session": self.session_id,
            "turn": self.number or None,
            "agent": turn.agent,
            "model": turn.model,
            "status": turn.status,
            "startup_s": turn.startup_s,
            "first_token_s": turn.first_token_s,
            "duration_s": turn.duration_s,
            "waiting_s": turn.waiting_s,
            "working_s": turn.working_s,
            "input_tokens": turn.usage.input_tokens,
            "output_tokens": turn.usage.output_tokens,
            "cached_tokens": turn.usage.cached_tokens,
            "cost_usd": turn.usage.cost_usd,
            "estimated_cost_usd": prices.estimate(turn),
            "tool_calls": len(turn.tools),
            "files_changed": len(turn.files_changed),
            "passed": self.passed,
            "score": self.score,
            "sandboxed": turn.sandboxed,
            "replayed": self.replayed,
            "prompt": self.privacy.redactor.text(turn.prompt),
            **self._judging,
        }

    @property
    def _judging(self) -> dict[str, Any]:
        """The columns that only a judged turn has."""
        if not (judges := self.turn.judges):
            return {}
        assert self.redacted.check
        parts = self.redacted.check.score.by_name.values()
        return {
            "model_labelled": True,
            "judge_reason": "\n".join(p.output for p in parts if p.judged and p.output) or None,
            "judge_cost_usd": prices.total(judge.cost_usd for judge in judges),
            "judge_estimated_cost_usd": prices.total(one.estimated_cost_usd for one in judges),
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
            for call in self.redacted.tools.values()
        ]

    @property
    def version(self) -> str:
        """That of the agent's program, as an export states it."""
        if self.replayed:
            return f"{self.cli_version}, recorded" if self.cli_version else "recorded"
        if self.cli_version:
            return self.cli_version
        agents, agent = self._agents, self.turn.agent
        return (agents and agent in agents.ids and agents.get(agent).version) or "version unknown"

    @property
    def is_whole(self) -> bool:
        """It is an answer, with the patch that was asked for."""
        return self.status in ANSWERED and not (self.origin and self.turn.changes is None)

    @cached_property
    def reads(self) -> Reads:
        watch, privacy = self.watch or Watch(self.began_at, True), self.privacy
        found = reads_of(self.turn, watch, privacy.folder, privacy.folders, self.origin)
        self.watch = None  # It may hold a whole folder's listing.
        return found

    def encoded(self) -> dict[str, Any]:
        """The turn as JSON data, without its secrets."""
        turn, redactor = self.turn, self.privacy.redactor
        made_from = turn, len(turn.events), redactor
        public = redactor.turn(whole := codec.encode(turn, with_passing=True))
        redacted = turn if public is whole else codec.decode(public, turn.agent, "", turn.cwd)
        redacted.recorded = turn.recorded
        self._redacted = redacted, made_from
        return public

    @property
    def redacted(self) -> Turn:
        """The turn without its secrets."""
        made_from = self.turn, len(self.turn.events), self.privacy.redactor
        if not self._redacted or self._redacted[1] != made_from:
            self.encoded()
        assert self._redacted
        return self._redacted[0]

    @property
    def card(self) -> Turn:
        """The turn as it is drawn."""
        turn = self.shown or self.redacted
        turn.folder_link = self.turn.folder_link
        return self.mask(turn) if self.mask else turn

    @property
    def conversation(self) -> list[Reply]:
        """The turns that led to it, oldest first, and then itself."""
        replies: list[Reply] = [self]
        while previous := replies[-1].previous:
            replies.append(previous)
        return replies[::-1]

    def public_turn(self, shared: Privacy | None = None, *, masked: bool = True) -> Turn:
        """A copy with no secret and no path of this machine in it."""
        private = (shared or self.privacy).redactor.turn(codec.encode(self.turn))
        encoded, prompt = self.privacy.public((private, self.turn.prompt))
        if shared and shared.folders.keys() != {self.privacy.folder}:
            encoded = shared.public(encoded)
        prompt = shared.public(prompt) if shared else prompt
        public = codec.decode(encoded, self.turn.agent, prompt, ".")
        if not self.turn.folder_link.startswith(".."):  # That would name this machine's folders.
            public.folder_link = self.turn.folder_link
        if recorded := (self.shown or self.turn).recorded:
            public.add(Recorded(recorded))
        return self.mask(public) if self.mask and masked else public

    def exchange(self, shared: Privacy, *, attachments: bool, masked: bool = True) -> Exchange:
        """As an export holds it."""
        attached = [
            Attached(*shared.public(self.privacy.public((one.name, one.text))), one.image, one.mime)
            for one in self.attachments * attachments
        ]
        return Exchange(
            self.public_turn(shared, masked=masked),
            "version hidden" if self.mask else self.version,
            attached,
            self.is_follow_up and not self.previous,
        )

    def export(self, path: str | os.PathLike[str], *, attachments: bool = True) -> Path:
        """Write the conversation up to this turn as `.html` or `.md`."""
        return export_replies(self.conversation, path, attachments=attachments)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        turn = self.card if self.mask else self.redacted
        return f"<Reply from {turn.agent}, {self.status}: {one_line(turn.text, 60)!r}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return bundle(self.card)


def export_replies(
    replies: Sequence[Reply], path: str | os.PathLike[str], *, attachments: bool = True
) -> Path:
    """Write each prompt and its card, as a web page or as Markdown."""
    path = destination(path)
    if not replies:
        raise BadInput("There is nothing to export yet: no agent has answered.")
    shared = shared_privacy(reply.privacy for reply in replies)
    return write(transcript([r.exchange(shared, attachments=attachments) for r in replies]), path)
