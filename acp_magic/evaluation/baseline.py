"""Trying a task's check before any agent has touched it."""

import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager

from acp_magic.core.checks import commands_in
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.flags import NOTHING
from acp_magic.core.options import Options
from acp_magic.evaluation.tasks import Start, Task
from acp_magic.evaluation.threads import MOST_THREADS, Threads
from acp_magic.recordings.paths import shortened, with_placeholders
from acp_magic.recordings.privacy import Privacy
from acp_magic.recordings.version_1 import without_secrets
from acp_magic.scoring.key_finding import Unsolved
from acp_magic.scoring.referee import Referee, Terms
from acp_magic.scoring.trial import verdict
from acp_magic.sessions.store import SessionStore
from acp_magic.turns.confinement import confines
from acp_magic.turns.isolation import Isolation, Origin
from acp_magic.workspaces import inputs


@contextmanager
def refereeing(
    origin: Origin, setup: str | None, options: Options, stop: threading.Event
) -> Iterator[Referee]:
    isolation, add_dirs = Isolation(origin, setup), tuple(map(str, options["add_dir"]))
    terms = Terms(options["check_timeout"], options["env"], add_dirs, confines(options["sandbox"]))
    try:
        if setup:
            isolation.prepare(terms, stop)
        yield isolation.referee(terms, stop)
    finally:
        isolation.end()


def _passes(
    task: Task, options: Options, origin: Origin, command: str, stop: threading.Event
) -> bool:
    try:
        hidden, protect = task.solution and origin.hidden_tests(task.solution), options["protect"]
        with refereeing(origin, task.setup, options, stop) as referee:
            if hidden:
                passed: bool | None = hidden.key(referee, command, protect).passes_untouched
            else:
                trial = referee.untouched(command, referee.terms.timeout)
                passed = verdict(trial, by_status=protect == NOTHING).passed
    except Unsolved as error:
        raise BadInput(
            f"Task {task.name!r} could not be scored here, so no agent was started. {error}\n"
            "Leave it out; acp.validate(tasks) lists all such tasks."
        ) from None
    except AcpError:
        passed = False  # Its runs will say why.
    if stop.is_set():
        raise InterruptedError  # No verdict, and so none to record.
    return bool(passed)


def already_passing(
    store: SessionStore,
    tasks: Sequence[tuple[Task, Options]],
    origins: Mapping[Start, Origin],
    workers: int,
) -> list[Hashable]:
    """Those whose commands all pass. Refuses a task that not even its solution solves."""

    def passes(task: Task, options: Options, check: str) -> bool:
        origin = origins[task.start]
        privacy = Privacy(str(options["cwd"]), store.settings.secret_env)
        private = {"untouched": check, "setup": task.setup, "files": origin.files_found.code}
        private |= {"solution": task.solution} if task.solution else {}
        request = shortened(with_placeholders(privacy.redactor.data(private), privacy.folders))
        old = without_secrets(private | {"files": origin.fingerprint}, (), privacy.secret_env)
        return bool(
            store.recorder.fact(
                request,
                lambda: _passes(task, options, origin, check, threads.stop),
                inputs.of_command(check, origin.selection, origin.inputs),
                in_version_1=shortened(with_placeholders(old, {privacy.folder: "."})),
            )
        )

    verdicts: dict[Hashable, Future[bool]] = {}
    by_task: dict[Hashable, list[Future[bool]]] = {}
    with Threads(min(workers, MOST_THREADS)) as threads:
        for task, options in tasks:
            for check in commands_in(options["check"]):
                if (key := (check, task.setup, task.start, task.solution)) not in verdicts:
                    verdicts[key] = threads.submit(passes, task, options, check)
                by_task.setdefault(task.name, []).append(verdicts[key])
        for future in verdicts.values():
            future.result()
    return [name for name, found in by_task.items() if all(one.result() for one in found)]
