"""The tools of `--kernel`."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from acp_magic.context import describe
from acp_magic.context.kinds import is_array, is_table
from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
from acp_magic.core.variables import value_of
from acp_magic.tools.tool import Result, Tool

MAX_LISTED = 500
_SHELL_NAMES = {"In", "Out", "exit", "quit", "get_ipython", "open"}


def _tool(
    name: str, description: str, action: Callable[..., Result], *takes: str, runs_code: bool = False
) -> Tool:
    """A tool whose arguments are all strings, and all required."""

    def checked(arguments: dict[str, Any]) -> Result:
        if set(arguments) != set(takes) or not all(isinstance(v, str) for v in arguments.values()):
            wanted = f"one argument, the string `{takes[0]}`" if takes else "no arguments"
            raise BadInput(f"{name} takes {wanted}.")
        return action(*arguments.values())

    properties = {argument: {"type": "string"} for argument in takes}
    schema = {"type": "object", "properties": properties, "required": list(takes)}
    return Tool(name, description, schema, checked, runs_code)


def variables_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """The user's own. Underscore names and `In` hold the history of every cell."""
    return {
        name: value
        for name, value in list(namespace.items())
        if isinstance(name, str) and name[:1] != "_" and name not in _SHELL_NAMES
    }


def _kind(value: Any) -> str:
    """It shows no value, and calls no code of the user's."""
    kind = type(value)
    if is_table(value) or is_array(value):
        return f"{kind.__module__.partition('.')[0]}.{kind.__name__}, shape {value.shape}"
    if kind in (list, tuple, dict, frozendict, set, str, bytes):
        return f"{kind.__name__}, length {len(value):,}"
    return f"module {value.__name__}" if kind is ModuleType else kind.__name__


def inspection_tools(namespace: Mapping[str, Any]) -> list[Tool]:
    def list_variables() -> Result:
        found = sorted(variables_in(namespace).items())
        lines = [f"{name}: {_kind(value)}" for name, value in found[:MAX_LISTED]]
        lines += [f"[{len(found) - MAX_LISTED:,} more left out]"] * (len(found) > MAX_LISTED)
        return Result("\n".join(lines) or "There are no variables.")

    def describe_variable(name: str) -> Result:
        variables = variables_in(namespace)
        if name not in variables:
            raise BadInput(
                f"There is no variable {name[:200]}.{suggestion(name[:200], variables)} "
                "Give a name from list_variables; expressions are not evaluated."
            )
        described = describe(name, value_of(name, variables))
        return Result(described.text, [described.image] if described.image else [])

    return [
        _tool(
            "list_variables",
            "List the variables in the user's live Python kernel, with their types and sizes.",
            list_variables,
        ),
        _tool(
            "describe_variable",
            "Describe one variable in the user's live Python kernel, by name: a table's columns "
            "and sample rows, an array's range, a function's source, a figure's image, or a value.",
            describe_variable,
            "name",
        ),
    ]


def python_tool(execute: Callable[[str], Result]) -> Tool:
    description = (
        "Run Python in the user's live kernel, among their variables; changes last. Returns what "
        "it prints, the value of its last expression, any error, and Matplotlib figures."
    )
    return _tool("run_python", description, execute, "code", runs_code=True)
