"""Drive coding-agent CLIs from IPython, Jupyter and Python.

Names load on first use, so that `%load_ext acp_magic` costs next to nothing.
"""

from acp_magic.core.version import VERSION
lazy from acp_magic.agents.detection import AgentInfo
lazy from acp_magic.api import (
    ask,
    available_agents,
    batch,
    compare,
    detect_agents,
    get_agent,
    history,
    judge,
    load,
    load_ipython_extension,
    manager,
    metrics,
    recording,
    register_agent,
    set_custom_agents,
    tasks_from_git,
    unload_ipython_extension,
    validate,
    votes,
)
lazy from acp_magic.client import Client
lazy from acp_magic.core.agent import Agent
lazy from acp_magic.core.errors import (
    AcpError,
    AgentExited,
    AgentFailed,
    AgentNotFound,
    AgentTimeout,
    BadInput,
    Interrupted,
    LoginRequired,
    ReplayMiss,
)
lazy from acp_magic.core.turn import ToolCall
lazy from acp_magic.evaluation.batch import Batch
lazy from acp_magic.evaluation.comparison import Comparison
lazy from acp_magic.replies.reply import Reply
lazy from acp_magic.sessions.session import Session
lazy from acp_magic.sessions.targets import Target

__version__ = VERSION
__all__ = [
    "AcpError",
    "Agent",
    "AgentExited",
    "AgentFailed",
    "AgentInfo",
    "AgentNotFound",
    "AgentTimeout",
    "BadInput",
    "Batch",
    "Client",
    "Comparison",
    "Interrupted",
    "LoginRequired",
    "ReplayMiss",
    "Reply",
    "Session",
    "Target",
    "ToolCall",
    "ask",
    "available_agents",
    "batch",
    "compare",
    "detect_agents",
    "get_agent",
    "history",
    "judge",
    "load",
    "load_ipython_extension",
    "manager",
    "metrics",
    "recording",
    "register_agent",
    "set_custom_agents",
    "tasks_from_git",
    "unload_ipython_extension",
    "validate",
    "votes",
]


def __dir__() -> list[str]:
    return __all__
