"""Turning the names in `--with`, `--tool` and `--kernel` into the things themselves."""

import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acp_magic.core import host
from acp_magic.core.errors import BadInput
from acp_magic.core.options import Options
from acp_magic.core.text import suggestion
from acp_magic.core.variables import value_of
lazy from acp_magic import tools
lazy from acp_magic.context import attach


def _function(given: object, namespace: Mapping[str, Any]) -> Any:
    function = value_of(given, namespace) if isinstance(given, str) else given
    if not callable(function):
        names = [name for name, value in namespace.items() if callable(value)]
        raise BadInput(f"--tool {given}: there is no such function.{suggestion(str(given), names)}")
    return function


def _tools(options: Options, namespace: Mapping[str, Any]) -> tuple[tools.Tool, ...]:
    functions = dict.fromkeys(_function(given, namespace) for given in options.tools or ())
    offered = [tools.function_tool(function) for function in functions]
    if options.kernel:
        offered += tools.inspection_tools(namespace)
        if host.execute is not None:
            offered.append(tools.python_tool(host.execute))
    return tuple(offered)


def supplied(options: Options) -> Options:
    """Done once for a request, so that every agent and every repeat gets the same."""
    if not (options.attach or options.tools or options.kernel):
        return options
    namespace = vars(sys.modules["__main__"]) if host.namespace is None else host.namespace
    if options.attach:
        attached = attach(options.attach, namespace, os.getcwd())
        options = replace(options, attach=None, attachments=(*options.attachments, *attached))
    if options.tools or options.kernel:
        if options.bg:
            raise BadInput("--kernel and --tool need the kernel's main thread, so not --bg.")
        options = replace(options, offered=_tools(options, namespace))
    return options


def only_inspecting(options: Options) -> Options:
    """Several agents, or one in a private copy, must not change the one kernel that they share."""
    return replace(options, offered=tuple(tool for tool in options.offered if not tool.runs_code))
