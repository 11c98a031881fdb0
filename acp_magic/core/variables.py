"""Reading a variable from a namespace, as code that names it would."""

from collections.abc import Iterator, Mapping
from types import CodeType, LazyImportType
from typing import Any

from acp_magic.core.errors import BadInput


def value_of(name: str, namespace: Mapping[str, Any]) -> Any:
    """None if there is none. A lazy import is only a placeholder until it is first used."""
    value = namespace.get(name)
    try:
        return value.resolve() if type(value) is LazyImportType else value
    except Exception as problem:
        raise BadInput(f"{name} cannot be imported: {problem}") from problem


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Itself, and the functions, lambdas and generators in it, which may name variables too."""
    yield code
    for value in code.co_consts:
        if isinstance(value, CodeType):
            yield from nested_code(value)
