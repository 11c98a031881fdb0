"""`%acp_agents --check`: start each installed agent, without a prompt, to see if it is ready."""

from collections.abc import Iterable
from typing import NamedTuple

from acp_magic.agents.detection import AgentInfo
from acp_magic.agents.registry import Registry
from acp_magic.core.options import DEFAULTS
from acp_magic.core.settings import Settings
from acp_magic.core.text import one_line
from acp_magic.recordings.recorder import Recorder
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Target
from acp_magic.turns import loop
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import Watcher

_START_UP_S = 45.0


class Readiness(NamedTuple):
    #: None where only a prompt could tell.
    ready: bool | None
    models: list[str]
    reason: str


def _readiness(run: Run) -> Readiness:
    transport = run.conversation.transport
    error = run.turn.error or (transport and transport.login_problem)
    if error or transport is None:
        return Readiness(False, [], one_line(str(error), 400))
    if transport.agent.transport in ("pty", "exec", "stdio"):
        return Readiness(None, [], "only a prompt would show whether it is signed in")
    return Readiness(True, transport.models, "")


def check_agents(found: Iterable[AgentInfo], agents: Registry) -> dict[str, Readiness]:
    apart = SessionStore(Settings(), agents, Recorder())  # These sessions are none of the user's.
    options = DEFAULTS | {"allow_all": True, "stall_timeout": _START_UP_S}
    runs = {
        info.id: apart.create(Target(info.id), options, None).begin("", options)
        for info in found
        if info.installed
    }
    try:
        loop.run_all(runs.values(), Watcher())
        return {agent_id: _readiness(run) for agent_id, run in runs.items()}
    finally:
        apart.kill_all()
