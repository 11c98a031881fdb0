"""Tools on the live kernel, served to agents over MCP."""

from acp_magic.tools.functions import function_tool
from acp_magic.tools.kernel import inspection_tools, python_tool
from acp_magic.tools.tool import Result, Tool
from acp_magic.tools.toolbox import Toolbox

__all__ = ["Result", "Tool", "Toolbox", "function_tool", "inspection_tools", "python_tool"]
