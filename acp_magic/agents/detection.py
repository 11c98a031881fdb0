"""Whether an agent is installed, where, and in which version."""

import os
import re
from dataclasses import dataclass, field

from acp_magic.agents import search
from acp_magic.agents.agent import Agent
from acp_magic.agents.catalog import DEMO
from acp_magic.core.text import printable
from acp_magic.core.version import VERSION
from acp_magic.processes.capture import capture

VERSION_TIMEOUT_S = 3.0


@dataclass(frozen=True)
class AgentInfo:
    """An agent as found on this machine."""

    id: str
    name: str
    installed: bool
    version: str | None
    path: str | None
    transport: str
    custom: bool
    definition: Agent = field(repr=False)

    @property
    def hint(self) -> str:
        """How to get it, if it is missing."""
        if self.definition is DEMO:
            return "built in; rule-based, needs no account"
        if self.installed:
            return ""
        return self.definition.install or f"{self.definition.command[0]} was not found"


def _printed_version(agent: Agent, path: str) -> str | None:
    if not agent.version_command:
        return None
    program, *arguments = agent.version_command
    found = path if program == agent.command[0] else next(search.programs([program]), None)
    if found is None:
        return None
    env = search.environment_for(found, {**os.environ, **agent.env})
    printed = capture([found, *arguments], os.sep, env, VERSION_TIMEOUT_S)
    match = re.search(agent.version_pattern, printable(printed), re.MULTILINE)
    return match and match[match.lastindex or 0]


def detect(agent: Agent, *, custom: bool, with_version: bool) -> AgentInfo:
    """Without `with_version`, nothing is run unless that is the only way to tell a look-alike."""

    def found(path: str | None, version: str | None) -> AgentInfo:
        installed = path is not None
        return AgentInfo(
            agent.id, agent.name, installed, version, path, agent.transport, custom, agent
        )

    if agent is DEMO:
        return found(agent.command[0], VERSION)
    for path in search.programs([agent.command[0], *agent.aliases]):
        version = search.packaged_version(path, agent.packages)
        if version is None and (with_version or agent.has_lookalikes):
            version = _printed_version(agent, path)
        if version is not None or not agent.has_lookalikes:
            return found(path, version)
    return found(None, None)
