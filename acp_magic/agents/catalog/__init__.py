"""The built-in agents, as data."""

import sys
from dataclasses import replace
from pathlib import Path

from acp_magic.agents.agent import Agent
from acp_magic.agents.catalog import per_turn, protocols, terminals

#: With no agent named, the first of these that is installed is used. Never `demo`.
DEFAULT_ORDER = ("claude", "codex", "copilot", "gemini", "qwen")

# Isolated, so that a json.py in the user's folder cannot stand in for the real one.
_RUN_DEMO = (
    "import sys; sys.path.append(sys.argv[1]); from acp_magic.demo.server import main; main()"
)
DEMO = Agent(
    "demo",
    [sys.executable, "-I", "-S", "-c", _RUN_DEMO, str(Path(__file__).parents[3])],
    name="Demo agent",
    reports_cost=False,
)

_REAL = (*protocols.AGENTS, *terminals.AGENTS, *per_turn.AGENTS)
BUILT_IN = (*(replace(agent, reports_cost=bool(agent.reports_cost)) for agent in _REAL), DEMO)
