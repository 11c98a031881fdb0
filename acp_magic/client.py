"""A client owns settings, agents, recordings and sessions. Two clients share none of them."""

import os
import warnings
from os import PathLike
from typing import Any, Self, Unpack, cast
lazy from concurrent.futures import Executor

lazy from pandas import DataFrame

from acp_magic.agents.registry import Registry
from acp_magic.core import flags
from acp_magic.core.checks import Check
from acp_magic.core.errors import BadInput
from acp_magic.core.options import (
    FLAGS,
    AskKeywords,
    BatchKeywords,
    CompareKeywords,
    ScoringKeywords,
)
from acp_magic.core.settings import Settings
from acp_magic.core.signatures import lists_keywords
from acp_magic.recordings.recorder import Recorder
from acp_magic.sessions.inputs import checked_prompt, judge
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Agents, Target
lazy from acp_magic.evaluation import comparison, validation, votes
lazy from acp_magic.evaluation.batch import Batch
lazy from acp_magic.evaluation.comparison import Comparison
lazy from acp_magic.evaluation.mining.miner import Miner
lazy from acp_magic.evaluation.runner import Runner
lazy from acp_magic.evaluation.saved import load_file, load_latest
lazy from acp_magic.notebook import magics
lazy from acp_magic.notebook.progress import progress_bar
lazy from acp_magic.replies.journal import latest_turns
lazy from acp_magic.replies.reply import Reply
lazy from acp_magic.sessions.preview import preview
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.sessions.summary import metrics_of
lazy from acp_magic.turns import interrupts, loop
lazy from acp_magic.turns.watcher import OnEvent, OnPermission, OnQuestion, Watcher, check_callbacks


class Client:
    """It has all the functions of `acp_magic`. Leaving a `with` block kills its sessions."""

    def __init__(self) -> None:
        self.settings, self.agents, self.recorder = Settings(), Registry(), Recorder()
        self.manager = SessionStore(self.settings, self.agents, self.recorder)
        self.recording = self.recorder.open
        self.register_agent, self.set_custom_agents = self.agents.register, self.agents.set_custom
        self.get_agent, self.detect_agents = self.agents.get, self.agents.detect
        self.available_agents = self.agents.available
        self.manager.progress_bar = lambda: progress_bar()

    judge = staticmethod(judge)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.manager.kill_all()

    @lists_keywords
    def ask(
        self,
        agent: str | Target,
        prompt: str,
        *,
        on_event: OnEvent | None = None,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[AskKeywords],
    ) -> Reply[Session]:
        """Ask once, in a fresh conversation unless `session=` names one.

        Options are the flags of `%%acp`. `on_event` is given each event as it arrives.
        `on_permission` is given each `ToolCall` that needs consent, and returns True to allow it.
        `on_question` is given each `Form` that the agent asks, and returns its answers or None.
        With `dry_run=True` it returns the text that would be sent, and no reply.
        """
        store = self.manager
        given, target = store.options(options, AskKeywords), store.targets.one(agent)
        checked_prompt(prompt)
        check_callbacks(on_event=on_event)
        watcher = Watcher(on_permission, on_question)
        if given["dry_run"]:
            continued = store.peek(target, given["session"]) if given["session"] else None
            return cast("Reply[Session]", preview(prompt, given, continued, None))
        with interrupts.held():
            if given["session"]:
                session = store.continued(target, given, None)
            else:
                [session] = store.gather([target], given)
            return loop.complete(session.begin(prompt, given, on_event), watcher)

    @lists_keywords
    def compare(
        self,
        agents: Agents,
        prompt: str,
        *,
        on_permission: OnPermission | None = None,
        on_question: OnQuestion | None = None,
        **options: Unpack[CompareKeywords],
    ) -> Comparison:
        """Ask several agents at once. Raises only if none of them answered."""
        given = self.manager.options(options, CompareKeywords)
        checked_prompt(prompt)
        if given["dry_run"]:
            return cast("Comparison", preview(prompt, given, None, None))
        watcher = Watcher(on_permission, on_question)
        with interrupts.held():
            begun = comparison.begin(self.manager, agents, prompt, given)
            return comparison.complete(*begun, watcher)

    @lists_keywords
    def batch(
        self,
        prompts: Any,
        agents: Agents,
        *,
        executor: Executor | None = None,
        on_permission: OnPermission | None = None,
        **options: Unpack[BatchKeywords],
    ) -> Batch:
        """Run every prompt on every agent, `repeats` times, each in a fresh conversation.

        `prompts` is a list, a mapping of names to prompts, or a DataFrame or CSV file with a
        `prompt` column and optionally `task`, `check`, `setup`, `ref`, `cwd`, `hide`, `attach` and
        `solution`. `agents` may be a mapping of names to agents or `Target`s.
        With `continue_=True`, it runs only what the latest batch of these tasks lacks.
        """
        given = self.manager.options(options, BatchKeywords)
        runner = Runner(self.manager, prompts, agents, given, executor, on_permission)
        with progress_bar() as show:
            result = runner.run(show)
        result.raise_if_interrupted()
        if result.stopped:
            warning = f"{len(result):,} of {result.planned:,} runs. {result.stopped}"
            warnings.warn(warning, stacklevel=2)
        return result

    @lists_keywords
    def tasks_from_git(
        self,
        path: str | PathLike[str] = ".",
        *,
        since: object = None,
        last: int | None = None,
        check: str = "python -m pytest -q {tests}",
        setup: str | None = None,
        describe: str | Target | None = None,
        **options: Unpack[ScoringKeywords],
    ) -> DataFrame:
        """A table of tasks: the changes whose tests fail before them and pass after, newest first.

        It stops at `last` tasks, or at the date `since`. In `check`, `{tests}` stands for a
        change's test files. `describe` names an agent to write the prompts that are lacking.
        """
        if "cwd" in options:
            raise BadInput("The folder is the first argument of tasks_from_git(), and not cwd=.")
        folder = FLAGS["cwd"].checked(path, "The repository")
        given = self.manager.options({**options, "cwd": folder}, ScoringKeywords)
        last = None if last is None else flags.checked(flags.count, last, "last=")
        if not isinstance(check, str):
            raise BadInput("check= must be a command here. Give other checks to acp.batch().")
        flags.checked(flags.word, check, "check=")
        setup = None if setup is None else flags.checked(flags.word, setup, "setup=")
        with progress_bar() as show:
            return Miner(self.manager, given, check, setup, describe).mine(since, last, show)

    @lists_keywords
    def validate(
        self, tasks: Any, check: Check | None = None, **options: Unpack[ScoringKeywords]
    ) -> DataFrame:
        """A row per task: does its check fail untouched, and pass with its `solution`?"""
        given = self.manager.options(options, ScoringKeywords)
        given["check"] = None if check is None else FLAGS["check"].checked(check, "check=")
        with progress_bar() as show:
            return validation.validate(self.manager, tasks, given, show)

    def load(self, path: str | PathLike[str] | None = None) -> Batch:
        """The batch that `save` wrote there. With no path, the latest one that was run here."""
        batch = load_latest(is_on=self.settings.history) if path is None else load_file(path)
        batch.store = self.manager
        return batch

    def votes(self) -> DataFrame:
        """A row per target: its wins in blind comparisons, in all kernels, with a 95% interval."""
        return votes.tally()

    def history(self, last: int = 20) -> list[Reply]:
        """The latest turns that were asked in this folder outside a batch, oldest first."""
        return latest_turns(os.getcwd(), last)

    def metrics(self, tools: bool = False) -> DataFrame:
        """A row per turn so far; or with `tools`, per tool call, with who decided it."""
        return metrics_of(self.manager.replies, tools=tools)

    def load_magics(self, shell: Any) -> None:
        """Give an IPython shell the magics, working on this client."""
        magics.load(shell, self.manager)

    def unload_magics(self, shell: Any) -> None:
        magics.unload(shell)
        self.manager.kill_all()
        self.recorder.standing = None
