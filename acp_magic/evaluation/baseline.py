"""Finding the tasks whose check passes before any agent has touched them."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial

from acp_magic.core.errors import AcpError
from acp_magic.core.flags import NOTHING
from acp_magic.core.options import Options
from acp_magic.evaluation.tasks import Start, Task
from acp_magic.recordings.paths import shortened, with_placeholders
from acp_magic.recordings.privacy import Privacy
from acp_magic.recordings.version_1 import without_secrets
from acp_magic.scoring.referee import Terms
from acp_magic.scoring.trial import verdict
from acp_magic.sessions.store import SessionStore
from acp_magic.turns.confinement import confines
from acp_magic.turns.isolation import Isolation, Origin
from acp_magic.workspaces import inputs


def _passes(task: Task, options: Options, origin: Origin, stop: threading.Event) -> bool:
    isolation = Isolation(origin, task.setup)
    check, add_dirs = str(options["check"]), tuple(map(str, options["add_dir"]))
    terms = Terms(options["check_timeout"], options["env"], add_dirs, confines(options["sandbox"]))
    try:
        if task.setup:
            isolation.prepare(terms, stop)
        trial = isolation.referee(terms, stop).untouched(check, terms.timeout)
        passed = verdict(trial, by_status=options["protect"] == NOTHING).passed
    except AcpError:
        passed = False  # Its runs will say why.
    finally:
        isolation.end()
    if stop.is_set():
        raise InterruptedError  # No verdict, and so none to record.
    return bool(passed)


def already_passing(
    store: SessionStore,
    tasks: Sequence[tuple[Task, Options]],
    origins: Mapping[Start, Origin],
    workers: int,
) -> list[Hashable]:
    stop = threading.Event()

    def passes(task: Task, options: Options) -> bool:
        origin = origins[task.start]
        check, privacy = (
            str(options["check"]),
            Privacy(str(options["cwd"]), store.settings.secret_env),
        )
        private = {"untouched": check, "setup": task.setup, "files": origin.files_found.code}
        request = shortened(with_placeholders(privacy.redactor.data(private), privacy.folders))
        old = without_secrets(private | {"files": origin.fingerprint}, (), privacy.secret_env)
        return bool(
            store.recorder.fact(
                request,
                lambda: _passes(task, options, origin, stop),
                inputs.of_command(check, origin.selection, origin.inputs),
                in_version_1=shortened(with_placeholders(old, {privacy.folder: "."})),
            )
        )

    scored = [(task, options) for task, options in tasks if isinstance(options["check"], str)]
    distinct = {
        (options["check"], task.setup, task.start): (task, options) for task, options in scored
    }
    pool = ThreadPoolExecutor(min(workers, 8))
    try:
        # In the caller's context, and so under its recording.
        verdicts = {
            key: pool.submit(partial(copy_context().run, passes, *pair))
            for key, pair in distinct.items()
        }
        return [
            t.name for t, options in scored if verdicts[options["check"], t.setup, t.start].result()
        ]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
