"""The demo agent, which needs no account. Its program is in acp_magic/demo."""

import sys
from pathlib import Path

from acp_magic.core.agent import Agent

# Isolated, so that a json.py in the user's folder cannot stand in for the real one.
_RUN_DEMO = (
    "import sys; sys.path.append(sys.argv[1]); from acp_magic.demo.server import main; main()"
)
AGENT = Agent(
    "demo",
    [sys.executable, "-I", "-S", "-c", _RUN_DEMO, str(Path(__file__).parents[3])],
    name="Demo agent",
    reports_tokens=False,
)
