"""Finding the tasks whose check passes before any agent has touched them."""

import threading
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from acp_magic.core.errors import AcpError
from acp_magic.core.options import Options
from acp_magic.evaluation.tasks import Task
from acp_magic.processes.launch import merged_env
from acp_magic.recordings.recording import Recording
from acp_magic.recordings.redaction import Redactor
from acp_magic.sessions import scoring
from acp_magic.sessions.isolation import Isolation, Origin


def _passes(task: Task, options: Options, origin: Origin, stop: threading.Event) -> bool:
    isolation = Isolation(origin, task.setup)
    try:
        copy = isolation.prepare(options.check_timeout, stop)
        env = merged_env(copy.env, options.env or {})
        passed = scoring.by_command(options, str(copy.cwd), env, stop).passed
    except AcpError:
        passed = False  # Its runs will say why.
    finally:
        isolation.end()
    if stop.is_set():
        raise InterruptedError  # No verdict, and so none to record.
    return bool(passed)


def already_passing(
    tasks: Sequence[tuple[Task, Options]], origins: Mapping[str | None, Origin], workers: int
) -> list[Hashable]:
    stop = threading.Event()

    def passes(task: Task, options: Options) -> bool:
        origin = origins[task.ref]
        request = {"untouched": options.check, "setup": task.setup, "files": origin.fingerprint}
        public = Redactor({str(options.cwd): "."}).data(request)
        return bool(Recording.fact(public, lambda: _passes(task, options, origin, stop)))

    scored = [(task, options) for task, options in tasks if isinstance(options.check, str)]
    distinct = {(options.check, task.setup, task.ref): (task, options) for task, options in scored}
    pool = ThreadPoolExecutor(min(workers, 8))
    try:
        verdicts = {key: pool.submit(passes, *pair) for key, pair in distinct.items()}
        return [t.name for t, options in scored if verdicts[options.check, t.setup, t.ref].result()]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
