"""Telling one check function from another, so that a recorded verdict is never another's."""

import ast
import dis
import inspect
import linecache
import pickle
import re
import sys
import sysconfig
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from acp_magic.context import describe
from acp_magic.context.fingerprint import Fingerprint
from acp_magic.context.images import figure_of
from acp_magic.context.kinds import is_a
from acp_magic.context.source import source_of
from acp_magic.core.variables import nested_code, value_of
from acp_magic.recordings.keys import UNREAD, digest
from acp_magic.replies.reply import Reply

_INSTALLED = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), "<frozen")


def _is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED) or bool(re.search(r"\b(site|dist)-packages\b", file))


def _is_the_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    return module == "__main__" or bool(file and not _is_installed(file))


@lru_cache(maxsize=256)
def _source(code: CodeType, file: str) -> str:
    """Without comments, layout, or whatever else shares a lambda's line."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        nodes = iter(())
    found = [
        ast.unparse(node)
        for node in nodes
        if isinstance(node, ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef)
        and min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
        == code.co_firstlineno
    ]
    # The bytecode is less lasting, as it changes with Python's version.
    return "\n".join(found) or repr(
        [(c.co_code, c.co_names, _constants(c)) for c in nested_code(code)]
    )


def _constants(code: CodeType) -> list[object]:
    return [value for value in code.co_consts if not isinstance(value, CodeType)]


def _values(names: set[str], namespace: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value_of(name, namespace) for name in names if name in namespace}


def _parts_of_function(function: FunctionType) -> list[object]:
    """Its source, and all that it reads from outside."""
    code = function.__code__
    if _is_installed(code.co_filename):
        return [function.__qualname__, getattr(function, "__wrapped__", None)]
    steps = [step for nested in nested_code(code) for step in dis.get_instructions(nested)]
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    outside = _values(names, function.__globals__)
    outside |= inspect.getclosurevars(function).nonlocals
    attributes = {name for nested in nested_code(code) for name in nested.co_names}
    for name, module in list(outside.items()):
        if isinstance(module, ModuleType) and _is_the_users(module.__name__):
            outside |= {f"{name}.{a}": v for a, v in _values(attributes, vars(module)).items()}
    defaults = function.__defaults__, function.__kwdefaults__
    return [_source(code, code.co_filename), sorted(outside.items()), defaults]


def _parts_of_class(kind: type) -> list[object]:
    """Without what Python and libraries add to a class, which changes with their versions."""

    def is_written(name: str, member: object) -> bool:
        # The compiler makes a function of the annotations, which the class's source already has.
        if name == "__annotate_func__":
            return False
        file = member.__code__.co_filename if inspect.isfunction(member) else ""
        return not name[0] == name[-1] == "_" or not (
            file in ("", "<string>") or _is_installed(file)
        )

    members = [pair for pair in vars(kind).items() if is_written(*pair)]
    return [source_of(kind), kind.__bases__, members]


def _parts(value: Any) -> object:
    """What a value's repr does not tell; None if nothing is known of its kind."""
    match value:
        case FunctionType():
            return _parts_of_function(value)
        case type() if _is_the_users(value.__module__):
            return _parts_of_class(value)
        case type() | ModuleType():
            return value.__name__
        case partial():
            return value.func, value.args, value.keywords
        case MethodType() | BuiltinMethodType():
            return getattr(value, "__func__", value.__name__), value.__self__
        case staticmethod() | classmethod():
            return value.__func__
        case property():
            return value.fget
        case cached_property():
            return value.func
        case re.Pattern():
            return value.pattern, value.flags
        case SimpleNamespace():
            return vars(value)
        case Mapping():
            return dict(value)
        case Reply():
            return value.text, str(value.changes), value.passed
    return getattr(value, "__dict__", {}).get("__wrapped__")


class _DeepFingerprint(Fingerprint):
    """Goes into code and the user's objects too, as a check can."""

    def _compound(self, value: Any) -> None:
        if _is_the_users(type(value).__module__) and not isinstance(value, type):
            self.add((type(value), object.__getstate__(value)))
        super()._compound(value)

    def _opaque(self, value: Any) -> None:
        if (parts := _parts(value)) is not None:
            self.add(parts)
        elif figure_of(value) is not None or is_a(value, "PIL.Image", "Image"):
            self.note(describe("A picture that the check reads", value, whole=True).digest)
        elif hasattr(type(value), "__len__") and not _is_the_users(type(value).__module__):
            # A library's data, such as a tensor. A needless miss is better than a false pass.
            pickle.dump(value, SimpleNamespace(write=self._hash.update), 5)
        else:
            super()._opaque(value)


def identity(function: Callable[..., Any], *, with_values: bool, whole: bool) -> str:
    """`with_values` is for a verdict that will be replayed without calling the function again."""
    name, code = getattr(function, "__name__", "check"), getattr(function, "__code__", None)
    if not with_values:
        return f"{name} {digest(code and _source(code, code.co_filename))[:12]}"
    reach = _DeepFingerprint(whole=whole)
    try:
        reach.add(function)
    except Exception:  # Each class fails in its own way, and none must keep the check from running.
        return UNREAD
    return UNREAD if reach.digest() == UNREAD else f"{name} {reach.digest()[:12]}"
