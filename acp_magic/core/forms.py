"""A question that an agent puts to the user, whichever protocol it came in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_YES_NO = {"y": True, "yes": True, "n": False, "no": False}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    #: string, number, integer, boolean, or array for several of the choices
    type: str = "string"
    #: Values to choose from, with their labels.
    choices: Mapping[str, str] = frozendict()
    #: An answer outside the choices will do.
    open_ended: bool = False
    required: bool = True
    default: Any = None

    def read(self, typed: str) -> Any:
        """The value that the user means. Raises ValueError if there is none."""
        if self.type == "array":
            return [self._choice(part.strip()) for part in typed.split(",")]
        if self.choices:
            return self._choice(typed)
        if self.type == "boolean":
            if typed.lower() not in _YES_NO:
                raise ValueError(typed)
            return _YES_NO[typed.lower()]
        return {"integer": int, "number": float}.get(self.type, str)(typed)

    def _choice(self, typed: str) -> str:
        numbered = {str(number): value for number, value in enumerate(self.choices, 1)}
        named = {value.lower(): value for value in self.choices}
        if found := {**named, **numbered}.get(typed.lower()):
            return found
        if self.open_ended:
            return typed
        raise ValueError(typed)


@dataclass(frozen=True)
class Form:
    message: str
    fields: tuple[Field, ...]
