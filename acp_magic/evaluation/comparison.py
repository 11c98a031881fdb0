"""One prompt to several agents at once."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

lazy from matplotlib.figure import Figure
lazy from pandas import DataFrame

from acp_magic.core.errors import AcpError, AgentFailed, BadInput, Interrupted
from acp_magic.core.events import ANSWERED
from acp_magic.core.options import Options, PromptKeywords
from acp_magic.core.signatures import lists_keywords
from acp_magic.core.text import one_line, suggestion
from acp_magic.replies.reply import Reply
from acp_magic.sessions.inputs import checked_prompt, only_inspecting
from acp_magic.sessions.session import Session
from acp_magic.sessions.store import SessionStore
from acp_magic.turns import interrupts, loop
from acp_magic.turns.history import Cell
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import OnPermission, OnQuestion, Watcher
lazy from acp_magic.evaluation.difference import DiffText, difference
lazy from acp_magic.evaluation.export import export_comparison
lazy from acp_magic.render.columns import columns
lazy from acp_magic.render.plots import timeline
lazy from acp_magic.render.tables import comparison_table


class Comparison(Mapping[str, Reply[Session]]):
    """Replies by target. Showing it draws them side by side."""

    def __init__(self, replies: Mapping[str, Reply[Session]]) -> None:
        self._replies = replies

    def __getitem__(self, target: str) -> Reply[Session]:
        """`"codex"` also finds `codex:MODEL`, if that is the only one."""
        agent, colon, model = str(target).strip().partition(":")
        wanted = agent.lower() + colon + model
        same_agent = [t for t in self._replies if t.partition(":")[0] == wanted]
        if wanted not in self._replies and len(same_agent) != 1:
            raise KeyError(f"{target} is not one of {', '.join(self)}.{suggestion(wanted, self)}")
        return self._replies.get(wanted) or self._replies[same_agent[0]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._replies)

    def __len__(self) -> int:
        return len(self._replies)

    @property
    def metrics(self) -> DataFrame:
        """A row per target."""
        return comparison_table(
            {"target": t, **reply.metrics, **reply.outcome} for t, reply in self.items()
        )

    @lists_keywords
    def ask(
        self,
        prompt: str,
        *,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[PromptKeywords],
    ) -> Comparison:
        """Follow up with all of them."""
        sessions = {target: reply.session for target, reply in self.items()}
        given = next(iter(sessions.values())).owner.options(options, PromptKeywords)
        watcher = Watcher(on_permission, on_question)
        with interrupts.held():
            return complete(*_begin(sessions, checked_prompt(prompt), given, None), watcher)

    def diff(self, a: str, b: str) -> DiffText:
        """How b's answer differs from a's; and under --isolate, each file as they left it."""
        return difference({name: self[name].public_turn() for name in (a, b)})

    def plot(self) -> Figure:
        """A timeline of start-up, thinking, tools, waiting and writing."""
        return timeline({target: reply.turn for target, reply in self.items()})

    def export(self, path: str | PathLike[str], *, attachments: bool = True) -> Path:
        """Write the result, the columns and any earlier turns as `.html` or `.md`."""
        return export_comparison(self, path, attachments)

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(f'{t} {reply.status}' for t, reply in self.items())}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return columns({target: reply.card for target, reply in self.items()})


def complete(comparison: Comparison, runs: Sequence[Run], watcher: Watcher) -> Comparison:
    """Run the turns. One failure spoils only its own reply."""
    try:
        loop.run_all(runs, watcher)
    except Interrupted as interrupted:
        interrupted.reply = comparison
        raise
    errors = {target: reply.error for target, reply in comparison.items() if reply.error}
    answered = any(reply.status in ANSWERED for reply in comparison.values())
    if errors and not answered and not runs[0].options["no_raise_error"]:
        kinds = set(map(type, errors.values()))
        reasons = (f"  {target}: {_brief(error)}" for target, error in errors.items())
        error: AcpError = (kinds.pop() if len(kinds) == 1 else AgentFailed)(
            "\n".join(["No agent answered.", *reasons])
        )
        error.reply = comparison
        raise error
    return comparison


def _brief(error: AcpError) -> str:
    return "\n    ".join(one_line(line, 300) for line in str(error).split("\n")[:3])


def _refuse_shared_check(options: Options, sharing: int) -> None:
    if isinstance(options["check"], str) and sharing > 1:
        raise BadInput(
            "In one folder, a command would score each agent on the others' work. Add --isolate."
        )


def _begin(
    sessions: Mapping[str, Session], prompt: str, options: Options, cell: Cell | None
) -> tuple[Comparison, list[Run]]:
    for session in sessions.values():  # All first, so that a refusal leaves no turn in a queue.
        session.check_fits(options)
    sharing = [session for session in sessions.values() if not session.conversation.isolation]
    _refuse_shared_check(options, len(sharing))
    options = only_inspecting(options)
    runs = [
        session.begin(
            prompt, options, cell=cell, shares_folder=len(sessions) > 1 and session in sharing
        )
        for session in sessions.values()
    ]
    comparison = Comparison({t: run.reply for t, run in zip(sessions, runs, strict=True)})
    for run in runs:
        run.reply.part_of = comparison
    return comparison, runs


def begin(
    store: SessionStore,
    agents: str | Iterable[str],
    prompt: str,
    options: Options,
    cell: Cell | None = None,
) -> tuple[Comparison, list[Run]]:
    """In fresh sessions, so that the agents start equal, unless the options name a session."""
    if options["resume"]:
        raise BadInput("--resume names one agent's conversation, so it cannot go with several.")
    targets = store.targets.several(agents, options)
    if not (options["isolate"] or options["session"]):
        _refuse_shared_check(options, len(targets))
    sessions = store.gather(targets, options, cell=cell)
    return _begin(dict(zip(map(str, targets), sessions, strict=True)), prompt, options, cell)
