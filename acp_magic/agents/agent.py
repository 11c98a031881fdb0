"""What to launch. An agent is data: each of its quirks is a field here."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NoReturn

from acp_magic.core.errors import BadInput
from acp_magic.core.options import environment, words

TRANSPORTS = ("acp", "claude", "codex")
_SHELL_SYNTAX = re.compile(r"[;&|<>`$\r\n]")
_ARGUMENT_LISTS = ("command", "aliases", "packages", "drop_env", "model_args", "resume_args")
_PATTERNS = ("version_pattern", "status_pattern", "error_pattern")


@dataclass(frozen=True)
class Agent:
    """A coding-agent CLI. Only `id` and `command` are needed for one that speaks ACP."""

    #: What follows `%%acp`.
    id: str
    #: The program and its arguments. No shell ever sees them.
    command: Sequence[str]
    transport: str = "acp"
    _: KW_ONLY
    name: str = ""
    #: Commands for a person to run, quoted in errors.
    install: str = ""
    login: str = ""

    #: Other names that the program goes by.
    aliases: Sequence[str] = ()
    #: The npm or PyPI packages that ship it, whose version can be read without running anything.
    packages: Sequence[str] = ()
    version_command: Sequence[str] | str | None = None
    #: Finds the version, as group 1, in what `version_command` prints.
    version_pattern: str = r"(\d+(?:\.\d+)+[\w.+-]*\w|\d+\.\d+)"
    #: Unrelated programs have its name, so it counts only if `version_pattern` matches.
    has_lookalikes: bool = False

    env: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    #: Inherited variables that would stop it starting, or stop it asking.
    drop_env: Sequence[str] = ()
    #: Arguments that choose `{model}`. Without them the protocol is used.
    model_args: Sequence[str] = ()
    #: Arguments that reopen the conversation `{id}`. Without them the protocol is used.
    resume_args: Sequence[str] = ()

    #: Its token counts run on from turn to turn.
    cumulative_tokens: bool = False
    #: The title of a shell tool call is exactly its command, which it gives nowhere else.
    command_in_title: bool = False
    #: A chunk of answer text that matches is the program's remark, not the model's.
    status_pattern: str | None = None
    #: A last chunk of answer text that matches is a failure.
    error_pattern: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", self.id):
            self._refuse("id", "must be letters, digits, dots, dashes and underscores")
        self._set("id", self.id.lower())
        if self.id == "all":
            self._refuse("id", "must not be 'all', which names every agent")
        self._set("name", self.name or self.id)
        for name in _ARGUMENT_LISTS:
            self._convert(name, words)
        self._convert("env", environment)
        if not self.command or not self.command[0]:
            self._refuse("command", "must name a program")
        if self.transport not in TRANSPORTS:
            self._refuse("transport", f"must be one of {', '.join(TRANSPORTS)}")
        for name in _PATTERNS:
            if getattr(self, name) is not None:
                self._convert(name, lambda pattern: re.compile(pattern).pattern)
        if self.version_command is not None:
            self._convert("version_command", self._version_words)

    def _version_words(self, given: Sequence[str] | str) -> tuple[str, ...]:
        if isinstance(given, str):
            if syntax := _SHELL_SYNTAX.search(given):
                raise ValueError(f"must not hold {syntax[0]!r}, as no shell runs it")
            given = shlex.split(given)
            program = self.command[0]
            if given and given[0] not in (program, os.path.basename(program)):
                raise ValueError(f"must run {program}, not {given[0]}")
            given[:1] = given and [program]
        if not given:
            raise ValueError("must name a program")
        return words(given)

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _convert(self, name: str, convert: Any) -> None:
        try:
            self._set(name, convert(getattr(self, name)))
        except (TypeError, ValueError) as problem:
            self._refuse(name, str(problem))
        except re.error as problem:
            self._refuse(name, f"must be a regular expression: {problem}")

    def _refuse(self, name: str, problem: str) -> NoReturn:
        raise BadInput(f"Agent {self.id!r}: `{name}` {problem}.") from None

    @property
    def login_advice(self) -> str:
        if self.login:
            return f"To sign in, run this in a terminal: {self.login}"
        return f"To sign in, run {os.path.basename(self.command[0])} in a terminal."
