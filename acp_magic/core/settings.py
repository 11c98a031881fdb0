"""A client's settings, and the options that they give a call."""

import os
from collections.abc import Callable, Mapping
from typing import Any, cast

from acp_magic.core.errors import BadInput
from acp_magic.core.options import (
    DEFAULTS,
    FLAGS,
    AskKeywords,
    BatchKeywords,
    CompareKeywords,
    Options,
)
from acp_magic.core.text import suggestion


class Settings:
    def __init__(self) -> None:
        #: Defaults for options. They hold for Python calls too, so that no call escapes a rule.
        self.standing: dict[str, Any] = {}
        #: The target of a prompt that names none.
        self.default_agent: str | None = None
        #: More variables whose values are secret. Replies share this list, so change it in place.
        self.secret_env: list[str] = []
        self.telemetry = os.environ.get("ACP_MAGIC_OTEL", "").lower() in ("1", "true")
        #: Finished turns are kept in the user's state folder.
        self.history = os.environ.get("ACP_MAGIC_HISTORY", "").lower() not in ("0", "false", "off")
        #: The notebook's variables, and what runs code among them. None in a plain script.
        self.namespace: Mapping[str, Any] | None = None
        self.execute: Callable[[str], Any] | None = None
        #: Where the kernel began, which is where Jupyter follows a link from.
        self.notebook_folder: str | None = None

    def link_to(self, folder: str) -> str:
        """From the notebook's folder."""
        if self.notebook_folder in (None, folder):
            return "."
        try:
            return os.path.relpath(folder, self.notebook_folder).replace(os.sep, "/")
        except ValueError:  # It is on another drive.
            return "."

    def from_flags(self, given: Mapping[str, Any]) -> Options:
        return self._options(
            {name: FLAGS[name].checked(v, FLAGS[name].spellings[0]) for name, v in given.items()}
        )

    def from_keywords(self, given: Mapping[str, Any], accepted: Any) -> Options:
        """`accepted` is the class of keywords that the called function takes."""
        for name in given:
            if name not in accepted.__optional_keys__:
                _refuse(name, given[name], accepted)
        return self._options(
            {name: FLAGS[name].checked(v, f"{name}=") for name, v in given.items() if v is not None}
        )

    def _options(self, values: dict[str, Any]) -> Options:
        """Standing rules are added to; other standing values are replaced."""
        if values.get("resume") and values.get("continue_"):
            raise BadInput("--resume and --continue each choose a conversation: give only one.")
        values["mcp_servers"] = values.pop("mcp_config", None)
        values["has_own_allow"] = bool(
            {*values.get("allow", ())} - {*self.standing.get("allow", ())}
        )
        values["has_own_sandbox"] = bool(values.get("sandbox"))
        for name in {"allow", "deny"} & self.standing.keys():
            values[name] = (*self.standing[name], *values.get(name, ()))
        return cast(Options, {**DEFAULTS, **self.standing, **values})


def _refuse(name: str, value: object, accepted: Any) -> None:
    """Another function's keyword is let through if it is switched off."""
    functions: dict[Any, str] = {
        AskKeywords: "ask",
        CompareKeywords: "compare",
        BatchKeywords: "batch",
    }
    for keywords, function in functions.items():
        if name in keywords.__optional_keys__:
            if value:
                raise BadInput(f"{name}= has no meaning in this call. It is for acp.{function}().")
            return
    raise BadInput(f"There is no option {name}=.{suggestion(name, accepted.__optional_keys__)}")
