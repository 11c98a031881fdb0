"""`%acp_agents --check`: start each installed agent, send it nothing, and see how it stands."""

from collections.abc import Iterable
from typing import NamedTuple

from acp_magic.agents.detection import AgentInfo
from acp_magic.core.options import Options
from acp_magic.core.text import one_line
from acp_magic.sessions import loop
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.manager import Manager
from acp_magic.sessions.targets import Target
from acp_magic.sessions.watcher import Watcher

_START_UP_S = 45.0


class Readiness(NamedTuple):
    #: None where only a prompt could tell.
    ready: bool | None
    models: list[str]
    reason: str


def _readiness(exchange: Exchange) -> Readiness:
    transport = exchange.session.connection.transport
    error = exchange.turn.error or (transport and transport.login_problem)
    if error or transport is None:
        return Readiness(False, [], one_line(str(error), 400))
    if transport.agent.transport in ("pty", "exec", "stdio"):
        return Readiness(None, [], "only a prompt would show whether it is signed in")
    return Readiness(True, transport.models, "")


def check_agents(agents: Iterable[AgentInfo]) -> dict[str, Readiness]:
    apart = Manager(records=False)  # These sessions are none of the user's.
    options = Options(allow_all=True, stall_timeout=_START_UP_S)
    exchanges = {
        info.id: Exchange(apart.create(Target(info.id), options, None), None, options)
        for info in agents
        if info.installed
    }
    try:
        loop.run(list(exchanges.values()), Watcher())
        return {agent_id: _readiness(exchange) for agent_id, exchange in exchanges.items()}
    finally:
        apart.kill_all()
