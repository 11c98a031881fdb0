"""Drive coding-agent CLIs from IPython, Jupyter and Python.

Names load on first use, so that `%load_ext acp_magic` costs next to nothing.
"""

from importlib import import_module

from acp_magic.core.version import VERSION

__version__ = VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from acp_magic.agents.agent import Agent as Agent
    from acp_magic.agents.detection import AgentInfo as AgentInfo
    from acp_magic.agents.registry import available_agents as available_agents
    from acp_magic.agents.registry import detect_agents as detect_agents
    from acp_magic.agents.registry import get_agent as get_agent
    from acp_magic.agents.registry import register_agent as register_agent
    from acp_magic.agents.registry import set_custom_agents as set_custom_agents
    from acp_magic.api import ask as ask
    from acp_magic.api import batch as batch
    from acp_magic.api import compare as compare
    from acp_magic.api import metrics as metrics
    from acp_magic.api import recording as recording
    from acp_magic.core.errors import AcpError as AcpError
    from acp_magic.core.errors import AgentExited as AgentExited
    from acp_magic.core.errors import AgentFailed as AgentFailed
    from acp_magic.core.errors import AgentNotFound as AgentNotFound
    from acp_magic.core.errors import AgentTimeout as AgentTimeout
    from acp_magic.core.errors import BadInput as BadInput
    from acp_magic.core.errors import Interrupted as Interrupted
    from acp_magic.core.errors import LoginRequired as LoginRequired
    from acp_magic.core.errors import ReplayMiss as ReplayMiss
    from acp_magic.core.turn import ToolCall as ToolCall
    from acp_magic.evaluation.batch import Batch as Batch
    from acp_magic.evaluation.comparison import Comparison as Comparison
    from acp_magic.notebook.magics import load_ipython_extension as load_ipython_extension
    from acp_magic.notebook.magics import unload_ipython_extension as unload_ipython_extension
    from acp_magic.sessions.manager import manager as manager
    from acp_magic.sessions.reply import Reply as Reply
    from acp_magic.sessions.session import Session as Session

_NAMES = {
    "agents.agent": "Agent",
    "agents.detection": "AgentInfo",
    "agents.registry": "available_agents detect_agents get_agent register_agent set_custom_agents",
    "api": "ask batch compare metrics recording",
    "core.errors": "AcpError AgentExited AgentFailed AgentNotFound AgentTimeout BadInput "
    "Interrupted LoginRequired ReplayMiss",
    "core.turn": "ToolCall",
    "evaluation.batch": "Batch",
    "evaluation.comparison": "Comparison",
    "notebook.magics": "load_ipython_extension unload_ipython_extension",
    "sessions.manager": "manager",
    "sessions.reply": "Reply",
    "sessions.session": "Session",
}
_HOME_OF = {name: module for module, names in _NAMES.items() for name in names.split()}


def __getattr__(name: str) -> object:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
