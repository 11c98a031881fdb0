"""What an executor's worker does: one whole run, with its check, given back as plain data."""

from acp_magic.agents import registry
from acp_magic.core import codec
from acp_magic.core.agent import Agent
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.evaluation.tasks import Task
from acp_magic.sessions import loop
from acp_magic.sessions.manager import Manager
from acp_magic.sessions.run import Run
from acp_magic.sessions.targets import Target
from acp_magic.sessions.watcher import Unattended


def run_one(
    target: Target, custom: Agent | None, task: Task, options: Options, files: str | None, _: str
) -> codec.Json:
    """The last argument differs for every run, as Dask would merge calls that look the same."""
    if custom:
        registry.register_agent(custom)
    manager = Manager(records=False)
    try:
        [session] = manager.gather([target], options, ref=task.ref, setup=task.setup)
        if session.isolation and session.isolation.origin.fingerprint != files:
            raise BadInput(
                f"The worker's files in {options.cwd} are not those that the batch began with. "
                "Keep the folder the same on every machine until the batch has ended."
            )
        run = Run(session, task.prompt, options)
        loop.run([run], Unattended())
        return {**codec.encode(run.turn), "cwd": run.turn.cwd, "private": session.private_folders}
    finally:
        manager.kill_all()
