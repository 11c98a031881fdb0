"""The functions of `import acp_magic as acp`. They work in a plain script too."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, cast
lazy from concurrent.futures import Executor

lazy from pandas import DataFrame

from acp_magic.core.options import Options
from acp_magic.recordings.recording import Recording
from acp_magic.sessions import interrupts, loop
from acp_magic.sessions.manager import manager
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.session import OnEvent, Session, checked_prompt
from acp_magic.sessions.supplies import supplied
from acp_magic.sessions.targets import parse_target
from acp_magic.sessions.watcher import OnPermission, OnQuestion, Watcher, check_callbacks
lazy from acp_magic.evaluation.batch import Batch
lazy from acp_magic.evaluation.comparison import Comparison, begin_comparison
lazy from acp_magic.evaluation.runner import Runner
lazy from acp_magic.notebook.progress import progress_bar
lazy from acp_magic.sessions.preview import preview
lazy from acp_magic.sessions.summary import metrics_of


def _preview(prompt: str, options: Options, session: Session | None) -> object:
    """A string, where the caller's type says a result: a dry run is only for looking at."""
    return preview(prompt, options, session, None)


def ask(
    agent: str,
    prompt: str,
    *,
    on_event: OnEvent | None = None,
    on_permission: OnPermission | None = None,
    on_question: OnQuestion | None = None,
    **options: Any,
) -> Reply:
    """Ask once, in a fresh conversation unless `session=` names one.

    Options are the flags of `%%acp`. `on_event` is given each event as it arrives.
    `on_permission` is given each `ToolCall` that needs consent, and returns True to allow it.
    `on_question` is given each `Form` that the agent asks, and returns its answers or None.
    """
    given, target = supplied(Options.from_keywords(options)), parse_target(agent)
    checked_prompt(prompt)
    check_callbacks(on_event=on_event)
    watcher = Watcher(on_permission, on_question)
    if given.dry_run:
        continued = manager.peek(target, given.session) if given.session else None
        return cast(Reply, _preview(prompt, given, continued))
    with interrupts.held():
        if given.session:
            session = manager.conversation(target, given, None)
        else:
            [session] = manager.gather([target], given)
        return loop.complete(session.exchange(prompt, given, on_event), watcher)


def compare(
    agents: str | Iterable[str],
    prompt: str,
    *,
    on_permission: OnPermission | None = None,
    on_question: OnQuestion | None = None,
    **options: Any,
) -> Comparison:
    """Ask several agents at once. Raises only if none of them answered."""
    given = supplied(Options.from_keywords(options))
    if given.dry_run:
        return cast("Comparison", _preview(checked_prompt(prompt), given, None))
    watcher = Watcher(on_permission, on_question)
    with interrupts.held():
        return begin_comparison(agents, prompt, given).complete(watcher)


def batch(
    prompts: Any,
    agents: str | Iterable[str],
    *,
    executor: Executor | None = None,
    on_permission: OnPermission | None = None,
    **options: Any,
) -> Batch:
    """Run every prompt on every agent, `repeats` times, each in a fresh conversation.

    `prompts` is a list, a mapping of names to prompts, or a DataFrame with a `prompt` column and
    optionally `check`, `setup` and `ref`. An interrupt returns the runs that had finished.
    """
    runner = Runner(
        prompts,
        agents,
        supplied(Options.from_keywords(options, batch=True)),
        executor,
        on_permission,
    )
    with progress_bar() as show:
        result = runner.run(show)
    if result.stopped:
        warnings.warn(f"{len(result):,} of {result.planned:,} runs. {result.stopped}", stacklevel=2)
    return result


def recording(path: str | os.PathLike[str], mode: str = "auto") -> Recording:
    """In a `with` block, turns are replayed from this file and recorded to it.

    `auto` replays what it has and records the rest; `replay` never starts an agent; `record`
    always asks again. ACP_MAGIC_RECORD_MODE overrides `mode`.
    """
    return Recording(path, mode)


def metrics(tools: bool = False) -> DataFrame:
    """A row per turn so far; or with `tools`, per tool call, with who decided it."""
    return metrics_of(manager.replies, tools=tools)
