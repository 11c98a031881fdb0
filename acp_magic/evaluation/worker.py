"""One run of a batch on an executor: the worker's side, and the way that we stop it."""

import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from acp_magic.core.agent import Agent
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.evaluation.tasks import Task
from acp_magic.replies.reply import Reply
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Target
from acp_magic.turns import loop
from acp_magic.turns.watcher import Stoppable


class Job(NamedTuple):
    target: Target
    #: The custom agents among the target and its judges.
    custom: list[Agent]
    task: Task
    options: Options
    #: The fingerprint of the files that the batch began with.
    files: str | None
    secret_env: list[str]
    #: The answer keys that the batch has found. A worker with the same packages can use them.
    keys: dict[str, Any]


def delegate(executor: Executor, job: Job) -> tuple[Future[Reply], Callable[[], None]]:
    """The future reply, and a function that stops the run without waiting for its worker."""
    # An executor cannot reach a call that has begun, so the worker watches for this file. Its
    # random name also keeps Dask from merging calls that look the same.
    stop_file = Path(tempfile.gettempdir(), f"acp-magic-stop-{os.urandom(16).hex()}")
    remote, ours = executor.submit(_work, job, stop_file), Future[Reply]()

    def pass_on(_: object) -> None:
        with suppress(InvalidStateError):
            if remote.cancelled():
                ours.cancel()
            elif error := remote.exception():
                ours.set_exception(error)
            else:
                ours.set_result(remote.result())

    def stop() -> None:
        if not remote.cancel():
            stop_file.touch()
            remote.add_done_callback(lambda _: stop_file.unlink(missing_ok=True))
        ours.cancel()

    remote.add_done_callback(pass_on)
    return ours, stop


def _cancelled_in_dask() -> bool:
    """Dask lets a cancelled task run on, but its worker knows. That works across machines."""
    state: Any = getattr(sys.modules.get("distributed.worker"), "thread_state", None)
    if not hasattr(state, "execution_state"):
        return False
    task = state.execution_state["worker"].state.tasks.get(state.key)
    return task is None or task.state == "cancelled"


def _work(job: Job, stop_file: Path) -> Reply:
    store, options = SessionStore.alone(), job.options
    # The batch's own kernel reports the turn, and keeps it.
    store.settings.telemetry = store.settings.history = False
    store.settings.secret_env[:] = job.secret_env
    store.answer_keys |= job.keys
    store.agents.set_custom(job.custom)
    origin = store.origin(options, job.task.ref) if options["isolate"] else None
    try:
        if origin and origin.fingerprint != job.files:
            raise BadInput(
                f"The worker's files in {options['cwd']} are not those that the batch began with. "
                "Keep the folder the same on every machine until the batch has ended."
            )
        session = store.create(job.target, options, origin, job.task.setup)
        run = session.begin(job.task.prompt, options)
        run.reply.task = job.task.row
        if stop_file.exists():
            run.cancel()
        loop.run_all([run], Stoppable(lambda: stop_file.exists() or _cancelled_in_dask()))
        return run.reply
    finally:
        store.kill_all()
        if origin:
            origin.release()
