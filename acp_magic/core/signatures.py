"""Spelling out `**options: Unpack[...]` for `help()`, `?` and a notebook's completion.

Type checkers read the annotation, but those tools only read `inspect.signature`.
"""

from collections.abc import Callable
from functools import cached_property
from inspect import Parameter, Signature, signature
from types import FunctionType
from typing import Any, get_args

from acp_magic.core.options import DEFAULTS


class _LazySignature(Signature):
    """Worked out on first use, as reading the annotations imports what they name."""

    def __init__(self, function: Any) -> None:
        self._function = function

    @cached_property
    def _whole(self) -> Signature:
        # A twin with no `__signature__`, which would lead back here.
        twin = FunctionType(self._function.__code__, {}, kwdefaults=self._function.__kwdefaults__)
        twin.__annotations__ = self._function.__annotations__
        *named, options = (declared := signature(twin)).parameters.values()
        keywords = (
            Parameter(
                name, Parameter.KEYWORD_ONLY, default=DEFAULTS.get(name), annotation=hint.__origin__
            )
            for name, hint in get_args(options.annotation)[0].__annotations__.items()
        )
        return declared.replace(parameters=[*named, *keywords])

    @property
    def parameters(self) -> Any:
        return self._whole.parameters

    @property
    def return_annotation(self) -> Any:
        return self._whole.return_annotation

    def replace(self, **changes: Any) -> Any:
        return self._whole.replace(**changes)


def lists_keywords[F: Callable[..., Any]](function: F) -> F:
    vars(function)["__signature__"] = _LazySignature(function)
    return function
