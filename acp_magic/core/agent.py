"""What to launch. An agent is data: each of its quirks is a field here."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, NoReturn

from acp_magic.core.errors import AcpError, AgentFailed, BadInput, LoginRequired
from acp_magic.core.flags import environment, words

TRANSPORTS = ("acp", "claude", "codex", "pty", "exec", "stdio")
CONSENTS = ("asks", "read-only", "unasked")
_SHELL_SYNTAX = r"[;&|<>`$\r\n]"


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
    #: Where even the version does not tell: what its `--help` must match.
    help_pattern: str | None = None
    #: Other programs that go by this id, each driven in its own way.
    variants: Sequence[Agent] = field(default=(), repr=False)

    env: Mapping[str, str] = field(default=frozendict(), hash=False, repr=False)
    #: More variables, for when it is given MCP servers.
    mcp_env: Mapping[str, str] = field(default=frozendict(), hash=False, repr=False)
    #: Inherited variables that would stop it starting, or stop it asking.
    drop_env: Sequence[str] = ()
    #: Variables set to a fresh random secret, to lock a port that it would leave open.
    password_env: Sequence[str] = ()
    #: Its own folders and files, which it may write when it is confined. They may hold `~`, a
    #: `$VARIABLE` or a glob. A missing one is made as a folder, unless it has a suffix.
    state: Sequence[str] = ()
    #: Its tools run in a process that we do not start, and so cannot confine.
    acts_elsewhere: bool = False

    # How options reach it. Without such arguments the protocol is used, if it has a way.
    # In any argument or variable, `{scratch}` is a private folder that goes with the process.
    #: Choose `{model}`.
    model_args: Sequence[str] = ()
    #: Choose `{effort}`.
    effort_args: Sequence[str] = ()
    #: Choose `{mode}`.
    mode_args: Sequence[str] = ()
    #: Add `{folder}`; repeated for each.
    add_dir_args: Sequence[str] = ()
    #: Load the MCP servers in the JSON `{file}`.
    mcp_args: Sequence[str] = ()
    #: Reopen the conversation `{id}`.
    resume_args: Sequence[str] = ()
    #: Reopen the latest conversation in the folder.
    continue_args: Sequence[str] = ()
    #: What it would accept and then ignore: "images", or an option such as "mcp-config".
    ignores: Sequence[str] = ()

    #: "asks": it asks before it writes. "read-only": it cannot ask, so it runs in `plan_mode`
    #: unless the turn has --allow-all. "unasked": it has no such mode, so it needs --allow-all.
    #: None, for a custom program with no protocol to ask in: it is run as it was defined.
    consent: str | None = None
    #: Its name for the mode that it normally runs in, if that has to be chosen.
    usual_mode: str | None = None
    #: Its name for the mode in which it changes nothing.
    plan_mode: str = "plan"
    #: ACP config options that keep it asking, set if it offers them.
    asking_config: Mapping[str, str] = field(default=frozendict(), hash=False)
    #: The ACP sign-in method to choose when it asks for one and offers several.
    auth_method: str | None = None
    #: Its own ACP extensions that we speak, as `_meta` of the client's capabilities.
    extensions: Mapping[str, Any] = field(default=frozendict(), hash=False)
    #: Arguments that print its settings, and what turns those into variables that make it ask.
    settings_args: Sequence[str] = ()
    asking_env: Callable[[str, Mapping[str, str], Iterable[str]], Mapping[str, str]] | None = None
    #: Given its environment, the variables and files that its process needs.
    extras: Callable[[Mapping[str, str]], Any] | None = None
    #: How deny rules reach what it does without asking: the id of the built-in agent whose method
    #: it shares, or "requests" if it asks about every tool call.
    deny_format: str | None = None

    #: For pty and stdio: matches the end of its output when it waits for the next prompt.
    ready: str | None = None
    #: A subclass of its transport, for quirks that these fields cannot describe.
    dialect: Any = field(default=None, repr=False)

    #: What its token counts cover: the "turn", the whole "session", or only the "last call".
    tokens_cover: str = "turn"
    #: Its count of output tokens leaves out its thoughts, and its total does not show that.
    thoughts_apart: bool = False
    #: Whether it says what a turn cost; None if that is not known beforehand.
    reports_cost: bool | None = None
    #: False if it is known to count no tokens, from which a cost could be estimated.
    reports_tokens: bool = True
    #: The kinds of its tools, by name, where it does not say.
    tool_kinds: Mapping[str, str] = field(default=frozendict(), hash=False)
    #: An error that matches means that it is not signed in.
    signed_out_pattern: str | None = None
    #: A default model that matches is a hosted one that the user did not choose.
    fallback_model_pattern: str | None = None
    #: A mode that it refuses in a folder that it does not trust, where it ignores MCP servers.
    trusted_mode: str | None = None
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
        for declared in fields(self):
            name = declared.name
            if declared.type == Sequence[str]:
                self._convert(name, words)
            elif name.endswith(("_pattern", "ready")) and getattr(self, name) is not None:
                self._convert(name, lambda pattern: re.compile(pattern).pattern)
        self._convert("env", environment)
        if not self.command or not self.command[0]:
            self._refuse("command", "must name a program")
        if self.transport not in TRANSPORTS:
            self._refuse("transport", f"must be one of {', '.join(TRANSPORTS)}")
        if self.consent is None and self.transport in ("acp", "claude", "codex"):
            self._set("consent", "asks")
        if self.consent not in (None, *CONSENTS):
            self._refuse("consent", f"must be one of {', '.join(CONSENTS)}")
        if self.transport == "pty" and self.ready is None and self.dialect is None:
            self._refuse("ready", "must match the program's prompt, which ends each turn")
        if self.version_command is not None:
            self._convert("version_command", self._version_words)

    def _version_words(self, given: Sequence[str] | str) -> tuple[str, ...]:
        if isinstance(given, str):
            if syntax := re.search(_SHELL_SYNTAX, given):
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

    def failure(self, reason: str, *, signed_out: bool = False) -> AcpError:
        """The error for a failure that the agent reported."""
        reason = reason.strip()[:2000]
        if signed_out or self.sounds_signed_out(reason):
            return LoginRequired(f"{self.name} is not signed in: {reason}\n{self.login_advice}")
        return AgentFailed(f"{self.name} failed: {reason}")

    def sounds_signed_out(self, text: str) -> bool:
        return bool(self.signed_out_pattern and re.search(self.signed_out_pattern, text))

    @property
    def login_advice(self) -> str:
        if self.login:
            return f"To sign in, run this in a terminal: {self.login}"
        return f"To sign in, run {os.path.basename(self.command[0])} in a terminal."
