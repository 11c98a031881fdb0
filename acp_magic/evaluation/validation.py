"""Whether tasks measure anything: each must fail untouched, and pass with its solution."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from acp_magic.core import events as ev
from acp_magic.core.checks import Judge, by_name
from acp_magic.core.errors import AcpError
from acp_magic.core.flags import NOTHING
from acp_magic.core.options import Function, Options, folder_of
from acp_magic.core.score import all_pass
from acp_magic.core.text import counted
from acp_magic.core.turn import Turn
from acp_magic.evaluation.baseline import refereeing
from acp_magic.evaluation.progress import Progress
from acp_magic.evaluation.rescore import scoring_run
from acp_magic.evaluation.tasks import Task, read_tasks
from acp_magic.evaluation.threads import Threads, workers_for
from acp_magic.recordings.privacy import Privacy
from acp_magic.render.tables import Captioned
from acp_magic.scoring.code import looks_at_files
from acp_magic.scoring.key_finding import Unsolved
from acp_magic.scoring.trial import verdict
from acp_magic.sessions.store import SessionStore
from acp_magic.turns import loop
from acp_magic.turns.isolation import Origin
from acp_magic.turns.watcher import Stoppable
from acp_magic.workspaces.diffing import patch_of_contents

_DOING = "Trying each check untouched, and with its solution"


class Finding(NamedTuple):
    """None is "cannot tell"."""

    passes_untouched: bool | None = None
    passes_with_solution: bool | None = None
    reason: str | None = None
    target_tests: int = 0


class _Trials:
    def __init__(
        self,
        store: SessionStore,
        task: Task,
        options: Options,
        origin: Origin,
        stop: threading.Event,
    ) -> None:
        self._store, self._task, self._options = store, task, options
        self._origin, self._stop = origin, stop

    def of_command(self, command: str) -> Finding:
        task, protect = self._task, self._options["protect"]
        with refereeing(self._origin, task.setup, self._options, self._stop) as referee:
            if not task.solution:
                trial = referee.untouched(command, referee.terms.timeout)
                score = verdict(trial, by_status=protect == NOTHING)
                return Finding(score.passed, None, score.problem if score.passed is None else None)
            try:
                hidden = self._origin.hidden_tests(task.solution)
                key = hidden.key(referee, command, protect, fresh=True)
            except Unsolved as error:
                return Finding(False, False, str(error))
            if key.passes_untouched:
                solved = hidden.score(referee, command, hidden.before, hidden.after, protect)
                return Finding(True, solved.passed, solved.problem)
            return Finding(False, True, None, len(key.targets))

    def of_function(self, function: Function) -> Finding:
        """It is given an empty answer: with no patch, and then with the solution as its patch."""
        untouched = self._scored(function, "")
        if not (self._task.solution and looks_at_files(function)):
            return Finding(
                untouched.passed, None, untouched.problem if untouched.passed is None else None
            )
        hidden = self._origin.hidden_tests(self._task.solution)
        solved = self._scored(function, patch_of_contents(hidden.before, hidden.after))
        return Finding(untouched.passed, solved.passed, solved.problem)

    def _scored(self, function: Function, patch: str) -> ev.Checked:
        turn = Turn("demo", "Nobody", self._task.prompt, folder_of(self._options))
        turn.add(ev.Ended("ok"))
        turn.add(ev.Changed(patch, [], []))
        options = self._options | {"check": function}
        run = scoring_run(self._store, turn, self._task, options, self._origin)
        try:
            loop.run_all([run], Stoppable(self._stop.is_set))
        finally:
            self._store.end([run.reply.session])
        return run.turn.check or ev.Checked("", None, "", None)


def _findings(
    store: SessionStore, task: Task, options: Options, stop: threading.Event
) -> list[Finding]:
    checks = [one for one in by_name(options["check"]).values() if not isinstance(one, Judge)]
    if not checks:
        return [Finding(reason="It has no check that can be tried without an agent.")]
    try:
        origin = store.origin(options, task.ref, only_for_trials=True)
        try:
            trials = _Trials(store, task, options, origin, stop)
            return [
                trials.of_command(c) if isinstance(c, str) else trials.of_function(c)
                for c in checks
            ]
        finally:
            origin.release()
    except AcpError as error:
        return [Finding(reason=str(error))]


def _row(task: Task, findings: list[Finding]) -> dict[str, Any]:
    untouched = all_pass([finding.passes_untouched for finding in findings])
    solved = all_pass([finding.passes_with_solution for finding in findings])
    reasons = [finding.reason for finding in findings if finding.reason]
    reasons += ["It passes untouched."] * bool(untouched)
    valid = False if reasons and (solved is not True or untouched is not False) else solved
    if valid is None:
        lack = "Its function needs an answer" if task.solution else "It has no solution"
        reasons.append(f"{lack}, so nothing shows that it can be passed.")
    return {
        "valid": valid,
        "fails_untouched": None if untouched is None else not untouched,
        "passes_with_solution": solved,
        "target_tests": sum(finding.target_tests for finding in findings) or None,
        "reason": " ".join(reasons) or (None if solved else "It fails with its solution."),
    }


def validate(
    store: SessionStore, prompts: Any, options: Options, show: Callable[[Progress], None]
) -> pd.DataFrame:
    options = options | {"cwd": folder_of(options)}
    tasks = read_tasks(prompts, folder_of(options))
    planned = [(task, task.options_in(options)) for task in tasks]
    privacy, progress = (
        Privacy(folder_of(options), store.settings.secret_env),
        Progress(len(tasks), _DOING),
    )
    privacy.add_variables(options["env"])
    show(progress)
    with Threads(workers_for(options)) as threads:
        found = threads.map(lambda pair: _findings(store, *pair, threads.stop), planned)
        for task, findings in zip(tasks, found, strict=True):
            progress.rows.append(privacy.public(_row(task, findings)))
            show(progress)
    index = pd.Index([task.name for task in tasks], name="task", tupleize_cols=False)
    types = {"target_tests": "Int64", "reason": "string"}
    table = Captioned(
        {
            name: pd.Series([row[name] for row in progress.rows], index, types.get(name, "boolean"))
            for name in progress.rows[0]
        }
    )
    unsure = f" {table['valid'].isna().sum():,} cannot be told." * table["valid"].hasnans
    table.attrs["note"] = (
        f"Valid: {table['valid'].sum():,} of {counted(len(tasks), 'task')}.{unsure}"
    )
    return table
