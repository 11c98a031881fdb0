"""`--tool`: a typed Python function as a tool. Pydantic writes its schema and checks its calls."""

import inspect
import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

lazy from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model

from acp_magic.context import describe
from acp_magic.context.fingerprint import Fingerprint
from acp_magic.context.reprs import MAX_TEXT, own_repr
from acp_magic.context.source import source_of
from acp_magic.core.errors import BadInput
from acp_magic.core.text import one_line
from acp_magic.tools.tool import Result, Tool, require_mcp

#: Models take 64 characters, and agents put the server's name in front.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,49}")
_RESERVED = ("list_variables", "describe_variable", "run_python")


def _name_of(function: Any) -> str:
    if not callable(function) or inspect.isclass(function):
        raise BadInput(f"A tool must be a function, not a {type(function).__name__}.")
    inner = function.func if isinstance(function, partial) else function
    name = getattr(inner, "__name__", type(inner).__name__)
    if not _NAME.fullmatch(name) or name in _RESERVED:
        raise BadInput(
            f"A tool cannot be called {name}. Define it with def, under a name of up to 50 ASCII "
            f"letters, digits and underscores, other than {', '.join(_RESERVED)}."
        )
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(test(function) for test in lazy):
        raise BadInput(f"{name} is async or a generator. Wrap it in a plain function that returns.")
    return name


def _parameters(name: str, function: Any) -> list[inspect.Parameter]:
    try:
        parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    except Exception as problem:
        raise BadInput(
            f"The signature of {name} cannot be read: {problem}. "
            "Define the types that it names, or wrap it in a typed function."
        ) from None
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise BadInput(f"{name} takes {parameter}. A tool must name each of its parameters.")
        if parameter.annotation is parameter.empty:
            raise BadInput(
                f"The parameter {parameter.name} of {name} has no type. "
                f"Give it one, such as {parameter.name}: str"
            )
    return parameters


def _result(value: object) -> Result:
    if isinstance(value, str):
        return Result(value)
    if not isinstance(value, list | tuple | dict | frozendict) or len(value) < MAX_TEXT:
        with suppress(TypeError, ValueError, RecursionError):
            return Result(json.dumps(value, ensure_ascii=False))
    described = describe("The result", value)
    return Result(described.text, [described.image] if described.image else [])


def _source(function: Any) -> str:
    if isinstance(function, partial):
        arguments = Fingerprint(portable=True)
        arguments.add([function.args, function.keywords])
        return _source(function.func) + arguments.digest()
    code = getattr(function, "__code__", None)
    written = source_of(function if inspect.isroutine(function) else type(function))
    written = written or (own_repr([code.co_code, code.co_consts, code.co_names]) if code else "")
    # Only plain values: a list may be its own log of calls.
    bound = inspect.getclosurevars(function).nonlocals.values() if code else ()
    given = [*bound, *(getattr(function, "__defaults__", None) or ()), function.__doc__]
    return written + repr([value for value in given if isinstance(value, str | int | float)])


def function_tool(function: Callable[..., Any]) -> Tool:
    name = _name_of(function)
    parameters = _parameters(name, function)
    require_mcp()
    # Aliases let a parameter have a name that Pydantic keeps for itself. Defaults stay with the
    # function and out of the schema, since one may be a secret.
    fields: dict[str, Any] = {
        f"field_{p.name}": (
            p.annotation,
            Field(alias=p.name)
            if p.default is p.empty
            else Field(alias=p.name, default_factory=partial(getattr, p, "default")),
        )
        for p in parameters
    }
    try:
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        schema = model.model_json_schema()
    except (PydanticUserError, TypeError) as problem:
        raise BadInput(
            f"{name} has a parameter that JSON cannot carry: "
            f"{one_line(str(problem).partition('. ')[0], 200)}.\n"
            "Use str, int, float, bool, list, dict, Literal, an enum or a dataclass."
        ) from None

    def call(arguments: dict[str, Any]) -> Result:
        try:
            checked = model.model_validate(arguments)
        except ValidationError as problem:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in problem.errors())
            raise BadInput(f"Wrong arguments for {name}. {'; '.join(faults)}.") from None
        values = {p.name: getattr(checked, f"field_{p.name}") for p in parameters}
        positional = [values.pop(p.name) for p in parameters if p.kind is p.POSITIONAL_ONLY]
        return _result(function(*positional, **values))

    documented = function.func if isinstance(function, partial) else function
    description = inspect.getdoc(documented) or f"Call the user's {name}()."
    return Tool(name, description, schema, call, source=_source(function))
