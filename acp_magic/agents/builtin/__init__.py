"""The built-in agents. Each has one module here, named for its id, which is loaded on first use.

A module defines `AGENT`, and may define:

- `Acp`, a subclass of `AcpTransport` for the quirks of its program
- `deny(rules, cwd, env)`, which returns the `Extras` that enforce deny rules
"""

import os
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import Any

from acp_magic.core.agent import Agent

#: With no agent named, the first of these that is installed is used.
DEFAULT_ORDER = ("claude", "codex", "copilot", "gemini", "qwen")

_MODULES = {
    stem.replace("_", "-"): stem
    for stem in sorted(name.removesuffix(".py") for name in os.listdir(os.path.dirname(__file__)))
    if stem.isidentifier() and stem[0] != "_"
}
IDS = (*DEFAULT_ORDER, *(name for name in _MODULES if name not in (*DEFAULT_ORDER, "demo")), "demo")


def part(agent_id: str, name: str) -> Any:
    """What that agent's module defines under this name, if there is such an agent and name."""
    module = _MODULES.get(agent_id)
    return module and getattr(import_module(f"{__name__}.{module}"), name, None)


@cache
def definition(agent_id: str) -> Agent:
    agent: Agent = part(agent_id, "AGENT")
    return replace(agent, reports_cost=bool(agent.reports_cost))


def _run_by(agent: Agent) -> list[str]:
    """The built-in agents whose program a custom one runs, also through npx."""
    programs = agent.command[0], *(word for word in agent.command if word.startswith("@"))
    stems = {os.path.basename(program).partition("-")[0] for program in programs}
    return [name for name in IDS if name.partition("-")[0] in stems]


def acp_dialect(agent: Agent) -> Any:
    """A built-in agent's program keeps its quirks under a custom id."""
    return next((part(name, "Acp") for name in _run_by(agent)), None)


def with_state(agent: Agent) -> Agent:
    """It keeps its state there too. Behind a wrapper, its transport or dialect names it."""
    module = getattr(agent.dialect, "__module__", "").removeprefix(f"{__name__}.").split(".")[0]
    named = (name for name in IDS if name == agent.transport or _MODULES[name] == module)
    known = None if agent.state else next(iter([*_run_by(agent), *named]), None)
    return replace(agent, state=definition(known).state) if known else agent
