"""A tool that an agent can call, and what it gives back."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.text import printable
lazy from acp_magic.context.reprs import clipped

MAX_IMAGES = 8


def require_mcp() -> None:
    if find_spec("mcp") is None:
        raise BadInput(
            "--kernel and --tool need the mcp package, which is not installed. "
            'Run: %pip install "acp-magic[kernel]"'
        )


@dataclass(frozen=True)
class Result:
    text: str
    #: PNG files.
    images: list[bytes] = field(default_factory=list, repr=False)
    failed: bool = False


def traceback_of(problem: BaseException) -> str:
    """Without the frames of ours that led to the user's code."""
    frames = problem.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("acp_magic."):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(problem), problem, frames))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    #: The JSON schema of its arguments.
    schema: dict[str, Any]
    #: Checks the arguments and does the work. It may raise.
    action: Callable[[dict[str, Any]], Result] = field(repr=False)
    #: It runs code that the agent wrote.
    runs_code: bool = False
    #: For one of the user's: its source, and the arguments that are bound to it.
    source: str = field(default="", repr=False)

    def run(self, arguments: dict[str, Any]) -> Result:
        """Raises nothing but KeyboardInterrupt."""
        try:
            result = self.action(arguments)
        except KeyboardInterrupt:
            raise
        except AcpError as problem:
            result = Result(str(problem), failed=True)
        except BaseException as problem:
            result = Result(traceback_of(problem), failed=True)
        text = result.text
        if len(result.images) > MAX_IMAGES:
            text += f"\n[{len(result.images) - MAX_IMAGES} more images left out]"
        return Result(printable(clipped(text)), result.images[:MAX_IMAGES], result.failed)
