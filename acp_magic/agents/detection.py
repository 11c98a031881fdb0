"""Whether an agent is installed, where, and in which version."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from acp_magic.agents import search
from acp_magic.core.agent import Agent
from acp_magic.core.platforms import NEEDS_WSL
from acp_magic.core.text import printable
from acp_magic.core.version import VERSION
from acp_magic.processes.command import environment_for
lazy from acp_magic.processes.run import run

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
    def is_demo(self) -> bool:
        return self.id == "demo" and not self.custom

    @property
    def hint(self) -> str:
        """How to get it, if it is missing."""
        if os.name != "posix":
            return NEEDS_WSL
        if self.is_demo:
            return "built in; rule-based, needs no account"
        if self.installed:
            return ""
        return self.definition.install or f"{self.definition.command[0]} was not found"


def _printed(program: str, arguments: Sequence[str]) -> str:
    env = environment_for(program, dict(os.environ))
    return printable(run([program, *arguments], os.sep, env, VERSION_TIMEOUT_S).output)


def _printed_version(agent: Agent, path: str) -> str | None:
    if not agent.version_command:
        return None
    program, *arguments = agent.version_command
    found = path if program == agent.command[0] else next(search.programs([program]), None)
    if found is None:
        return None
    match = re.search(agent.version_pattern, _printed(found, arguments), re.MULTILINE)
    if match is None or not re.search(agent.help_pattern or "", _help(agent, path)):
        return None
    return match[match.lastindex or 0]


def _help(agent: Agent, path: str) -> str:
    return _printed(path, ["--help"]) if agent.help_pattern else ""


def detect(agent: Agent, *, custom: bool, with_version: bool) -> AgentInfo:
    """Without `with_version`, nothing is run unless that is the only way to tell a look-alike."""

    def found(which: Agent, path: str | None, version: str | None) -> AgentInfo:
        installed = path is not None
        return AgentInfo(
            agent.id, which.name, installed, version, path, which.transport, custom, which
        )

    if os.name != "posix":
        return found(agent, None, None)
    if agent.id == "demo" and not custom:
        return found(agent, agent.command[0], VERSION)
    kinds = (agent, *agent.variants)
    for path in search.programs([agent.command[0], *agent.aliases]):
        for kind in kinds:
            if version := search.packaged_version(path, kind.packages):
                return found(kind, path, version)
        for kind in kinds:
            version = _printed_version(kind, path) if with_version or kind.has_lookalikes else None
            if version or not kind.has_lookalikes:
                return found(kind, path, version)
    return found(agent, None, None)
