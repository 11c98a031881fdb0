"""The agents known to this kernel: the built-in ones and those that the user added."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from acp_magic.agents import builtin
from acp_magic.agents.detection import AgentInfo, detect
from acp_magic.core.agent import Agent
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.platforms import require_posix
from acp_magic.core.text import suggestion

CACHE_S = 60.0
_TRY_DEMO = "To try acp-magic with nothing installed, use %%acp demo"

_custom: dict[str, Agent] = {}
_cache: dict[str, tuple[float, AgentInfo]] = {}


def definitions() -> dict[str, Agent]:
    return {**{name: builtin.definition(name) for name in builtin.IDS}, **_custom}


def as_agent(given: Agent | Mapping[str, Any]) -> Agent:
    if isinstance(given, Agent):
        return given
    if not isinstance(given, Mapping):
        raise BadInput(f"An agent must be an Agent or a dict of its fields, not {given!r}.")
    known = [f.name for f in fields(Agent)]
    for name in given:
        if name not in known:
            raise BadInput(f"An agent has no field `{name}`.{suggestion(str(name), known)}")
    for name in ("id", "command"):
        if name not in given:
            raise BadInput(f"An agent needs the field `{name}`.")
    return Agent(**given)


def register_agent(agent: Agent | Mapping[str, Any]) -> None:
    """Add an agent, or replace the one with its id, built-in or not."""
    set_custom_agents([*_custom.values(), agent])


def set_custom_agents(agents: Iterable[Agent | Mapping[str, Any]]) -> None:
    """Replace all the agents that were added. If one is faulty, nothing changes."""
    checked = {agent.id: agent for agent in map(as_agent, agents)}
    _custom.clear()
    _custom.update(checked)
    _cache.clear()


def replace_agents(old: Iterable[Agent], new: Iterable[Agent]) -> None:
    """Swap one set of added agents for another, and keep the rest."""
    dropped = list(old)
    set_custom_agents([*(agent for agent in _custom.values() if agent not in dropped), *new])


def definition(agent_id: str) -> Agent:
    known = definitions()
    wanted = str(agent_id).strip().lower()
    if wanted not in known:
        raise AgentNotFound(
            f"There is no agent called {agent_id!r}.{suggestion(wanted, known)}\n"
            "%acp_agents lists them all."
        )
    return known[wanted]


def definition_or_stand_in(agent_id: str) -> Agent:
    """Enough of an unknown agent to replay its answers."""
    wanted = str(agent_id).strip().lower()
    return definitions().get(wanted) or Agent(wanted, [wanted])


def custom_definition(agent_id: str) -> Agent | None:
    return _custom.get(agent_id)


def _cached(agent_id: str) -> AgentInfo | None:
    expiry, info = _cache.get(agent_id, (0.0, None))
    return info if time.monotonic() < expiry else None


def get_agent(agent_id: str) -> AgentInfo:
    """One agent as found on this machine, installed or not."""
    agent = definition(agent_id)
    info = _cached(agent.id)
    if info is None:
        info = detect(agent, custom=agent.id in _custom, with_version=True)
        _cache[agent.id] = (time.monotonic() + CACHE_S, info)
    return info


def detect_agents(refresh: bool = False) -> list[AgentInfo]:
    """Every known agent, installed or not. Results are kept for a minute, unless `refresh`."""
    if refresh:
        _cache.clear()
    ids = list(definitions())
    if all(map(_cached, ids)):
        return [get_agent(agent_id) for agent_id in ids]
    with ThreadPoolExecutor(len(ids)) as pool:
        return list(pool.map(get_agent, ids))


def available_agents() -> list[AgentInfo]:
    """The agents that are installed."""
    return [info for info in detect_agents() if info.installed]


def first_installed(agent_ids: Iterable[str]) -> AgentInfo:
    """The first of these that is installed now, whatever the cache remembers."""
    agents = [definition(agent_id) for agent_id in agent_ids]
    require_posix()
    for agent in agents:
        info = detect(agent, custom=agent.id in _custom, with_version=False)
        if info.installed:
            return info
    first = agents[0]
    lines = [
        f"{first.name} is not installed: no `{first.command[0]}` program was found."
        if len(agents) == 1
        else f"None of {', '.join(agent.id for agent in agents)} is installed.",
        first.install and f"To install {first.name}: {first.install}",
        first.login and first.login_advice,
        _TRY_DEMO,
    ]
    raise AgentNotFound("\n".join(filter(None, lines)))


def default_agent() -> AgentInfo:
    return first_installed(builtin.DEFAULT_ORDER)
