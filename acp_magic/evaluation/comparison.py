"""One prompt to several agents at once."""

from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack
lazy import random

lazy from matplotlib.figure import Figure
lazy from pandas import DataFrame

from acp_magic.core.checks import commands_in
from acp_magic.core.errors import AcpError, AgentExited, AgentFailed, BadInput, Interrupted
from acp_magic.core.events import ANSWERED
from acp_magic.core.options import Options, PromptKeywords
from acp_magic.core.signatures import lists_keywords
from acp_magic.core.text import one_line, suggestion
from acp_magic.replies.reply import Reply
from acp_magic.sessions.inputs import checked_prompt, only_inspecting
from acp_magic.sessions.session import Session
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Agents
from acp_magic.turns import interrupts, loop
from acp_magic.turns.history import Cell
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import OnPermission, OnQuestion, Watcher
lazy from acp_magic.evaluation.blind import Ballot, check_size
lazy from acp_magic.evaluation.difference import DiffText, difference
lazy from acp_magic.evaluation.export import export_comparison
lazy from acp_magic.render.columns import columns
lazy from acp_magic.render.plots import timeline
lazy from acp_magic.render.tables import comparison_table, metrics_table


class Comparison(Mapping[str, Reply[Session]]):
    """Replies by target. Showing it draws them side by side."""

    #: That of a blind one.
    ballot: Ballot | None = None

    def __init__(self, replies: Mapping[str, Reply[Session]]) -> None:
        self._by_target = replies

    @property
    def is_blind(self) -> bool:
        """Its replies go by letters, until one is picked."""
        return bool(self.ballot and not self.ballot.winner)

    @property
    def _replies(self) -> Mapping[str, Reply[Session]]:
        if not self.ballot:
            return self._by_target
        pairs = self.ballot.targets.items()
        return {letter if self.is_blind else t: self._by_target[t] for letter, t in pairs}

    def pick(self, letter: str) -> Comparison:
        """Vote for an answer of a blind comparison, which then shows who gave each."""
        if not self.ballot:
            raise BadInput("Only a comparison that was run with --blind has a vote.")
        try:
            recorder = next(iter(self._by_target.values())).session.owner.recorder
        except AgentExited:
            recorder = None
        self.ballot.pick(letter, recorder)
        return self

    def _refuse_if_blind(self, what: str) -> None:
        if self.is_blind:
            raise BadInput(f"{what} would give the agents away. Pick an answer first.")

    def __getitem__(self, target: str) -> Reply[Session]:
        """`"codex"` also finds `codex:MODEL`, if that is the only one."""
        if self.ballot and (lettered := self.ballot.targets.get(str(target).upper())):
            return self._by_target[lettered]
        if target in self._by_target and not self.is_blind:
            return self._by_target[target]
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
        """A row per target. While it is blind, that has only the status and the score."""
        if self.is_blind:
            rows = (
                {"target": t, "status": r.status, "passed": r.passed, "score": r.score}
                for t, r in self.items()
            )
            return metrics_table(rows, "target status passed score").set_index("target")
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
        self._refuse_if_blind("A follow-up")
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
        self._refuse_if_blind("A timeline")
        return timeline({target: reply.turn for target, reply in self.items()})

    def export(self, path: str | PathLike[str], *, attachments: bool = True) -> Path:
        """Write the result, the columns and any earlier turns as `.html` or `.md`."""
        self._refuse_if_blind("An export")
        return export_comparison(self, path, attachments)

    def __repr__(self) -> str:
        return f"<Comparison: {', '.join(f'{t} {reply.status}' for t, reply in self.items())}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        cards = {target: reply.card for target, reply in self.items()}
        if not self.ballot:
            return columns(cards)
        if self.is_blind:
            return columns(cards, "The names are hidden until you pick an answer: .pick('A')")
        who = ", ".join(f"{letter} is {target}" for letter, target in self.ballot.targets.items())
        return columns(cards, f"You picked {self.ballot.picked}. {who}.")


def complete(comparison: Comparison, runs: Sequence[Run], watcher: Watcher) -> Comparison:
    """Run the turns. One failure spoils only its own reply."""
    try:
        loop.run_all(runs, watcher)
    except Interrupted as interrupted:
        interrupted.reply = comparison
        raise
    finally:
        if comparison.ballot:
            comparison.ballot.open()
    # With no answer there is nothing to be blind to.
    errors = {t: reply.error for t, reply in comparison._by_target.items() if reply.error}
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
    if commands_in(options["check"]) and sharing > 1:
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
    if options["blind"]:
        comparison.ballot = Ballot(comparison._by_target)
        # The order of the cards, and of their questions, must tell nothing either.
        random.SystemRandom().shuffle(runs)
    return comparison, runs


def begin(
    store: SessionStore,
    agents: Agents,
    prompt: str,
    options: Options,
    cell: Cell | None = None,
) -> tuple[Comparison, list[Run]]:
    """In fresh sessions, so that the agents start equal, unless the options name a session."""
    if options["resume"]:
        raise BadInput("--resume names one agent's conversation, so it cannot go with several.")
    targets = store.targets.several(agents, options)
    if options["blind"]:
        check_size(len(targets))
    if not (options["isolate"] or options["session"]):
        _refuse_shared_check(options, len(targets))
    sessions = store.gather(targets, options, cell=cell)
    return _begin(dict(zip(map(str, targets), sessions, strict=True)), prompt, options, cell)
