"""The agents that a client knows: the built-in ones, and those that the user added."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any
lazy from concurrent.futures import ThreadPoolExecutor

from acp_magic.agents import builtin
from acp_magic.core.agent import Agent
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.platforms import require_posix
from acp_magic.core.text import suggestion
lazy from acp_magic.agents.detection import AgentInfo, detect

CACHE_S = 60.0
_TRY_DEMO = "To try acp-magic with nothing installed, use %%acp demo"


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


class Registry:
    def __init__(self) -> None:
        self.custom: dict[str, Agent] = {}
        self._cache: dict[str, tuple[float, AgentInfo]] = {}

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys([*builtin.IDS, *self.custom]))

    def register(self, agent: Agent | Mapping[str, Any]) -> None:
        """Add an agent, or replace the one with its id, built-in or not."""
        self.set_custom([*self.custom.values(), agent])

    def set_custom(self, agents: Iterable[Agent | Mapping[str, Any]]) -> None:
        """Replace all the agents that were added. If one is faulty, nothing changes."""
        self.custom = {agent.id: agent for agent in map(as_agent, agents)}
        self._cache.clear()

    def definition(self, agent_id: str, *, or_stand_in: bool = False) -> Agent:
        """A stand-in is enough of an unknown agent to replay its answers."""
        wanted = str(agent_id).strip().lower()
        if wanted in self.custom:
            return self.custom[wanted]
        if wanted in builtin.IDS:
            return builtin.definition(wanted)
        if or_stand_in:
            return Agent(wanted, [wanted])
        raise AgentNotFound(
            f"There is no agent called {agent_id!r}.{suggestion(wanted, self.ids)}\n"
            "%acp_agents lists them all."
        )

    def _cached(self, agent_id: str) -> AgentInfo | None:
        expiry, info = self._cache.get(agent_id, (0.0, None))
        return info if time.monotonic() < expiry else None

    def get(self, agent_id: str) -> AgentInfo:
        """One agent as found on this machine, installed or not."""
        agent = self.definition(agent_id)
        info = self._cached(agent.id)
        if info is None:
            info = detect(agent, custom=agent.id in self.custom, with_version=True)
            self._cache[agent.id] = (time.monotonic() + CACHE_S, info)
        return info

    def detect(self, refresh: bool = False) -> list[AgentInfo]:
        """Every known agent, installed or not. Results are kept for a minute, unless `refresh`."""
        if refresh:
            self._cache.clear()
        ids = self.ids
        if all(map(self._cached, ids)):
            return list(map(self.get, ids))
        with ThreadPoolExecutor(len(ids)) as pool:
            return list(pool.map(self.get, ids))

    def available(self) -> list[AgentInfo]:
        """The agents that are installed."""
        return [info for info in self.detect() if info.installed]

    def first_installed(self, agent_ids: Iterable[str]) -> AgentInfo:
        """The first of these that is installed now, whatever the cache remembers."""
        agents = [self.definition(agent_id) for agent_id in agent_ids]
        require_posix()
        for agent in agents:
            info = detect(agent, custom=agent.id in self.custom, with_version=False)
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
