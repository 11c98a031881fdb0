"""A launch: an agent with the options that are fixed when its process starts."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from acp_magic.core.agent import Agent
from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
lazy from acp_magic.processes.sandbox import Sandbox

type _Sandbox = Sandbox

#: In place of a conversation's id: the latest one in the folder.
LATEST = "<latest>"


class Extras(NamedTuple):
    """Additions to the command line and environment. `files` are written in `{scratch}`."""

    args: Sequence[str] = ()
    env: Mapping[str, str] = frozendict()
    files: Mapping[str, str] = frozendict()
    #: The command of the hook that these set up. No prompt is sent unless it is seen to load.
    hook: str = ""

    def __repr__(self) -> str:
        return f"Extras({self.args})"  # The rest may hold secrets.


def merged_env(workspace: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """The user's search paths go behind the copy's own, which lead Python to the copy's code."""
    joined = {
        name: os.pathsep.join([workspace[name].split(os.pathsep)[0], given[name]])
        for name in ("PATH", "PYTHONPATH")
        if name in workspace and name in given
    }
    return {**workspace, **given, **joined}


class Launch(NamedTuple):
    """A turn that needs a different launch gets a new process."""

    agent: Agent
    program: str
    cwd: str
    env: Mapping[str, str] = frozendict()
    args: Sequence[str] = ()
    model: str | None = None
    effort: str | None = None
    #: In the agent's own words; None for its usual mode.
    mode: str | None = None
    add_dirs: Sequence[str] = ()
    mcp_servers: Mapping[str, Mapping[str, Any]] = frozendict()
    #: The names of our own tools, if one of the servers is ours.
    tools: tuple[str, ...] = ()
    #: The top of its private copy, under --isolate, and the variables that go with that.
    workspace: str | None = None
    workspace_env: Mapping[str, str] = frozendict()
    #: What `--sandbox` or `--no-sandbox` said, and the copy's sandbox if it has one.
    wants_sandbox: bool | None = None
    sandbox: _Sandbox | None = None
    #: The variables in `env` that a `Target` gave. All targets must face the same check.
    agent_only: frozenset[str] = frozenset()
    #: The turn's deny rules, in the form that the agent takes them.
    restrictions: Extras = Extras()

    def __repr__(self) -> str:
        return f"<Launch of {self.agent.id} in {self.cwd}>"  # The rest may hold secrets.

    @property
    def added_env(self) -> dict[str, str]:
        return merged_env(self.workspace_env, self.env)

    @property
    def check_env(self) -> dict[str, str]:
        return {name: value for name, value in self.env.items() if name not in self.agent_only}

    @property
    def settings_env(self) -> dict[str, str]:
        """The variables by which the agent will find its own settings."""
        return {**os.environ, **self.agent.env, **self.added_env}

    def refuse(self, flag: str) -> BadInput:
        return BadInput(
            f"{self.agent.name} has no way to take {flag}. Leave it out, or if you know of a "
            "flag of the agent's own, pass that with --arg."
        )

    def hook_not_loaded(self) -> BadInput:
        return BadInput(
            f"--deny is unenforceable on {self.agent.name}: it did not load the hook that applies "
            "the rules, so nothing was sent. Upgrade it, turn its hooks on, or leave the rules out."
        )

    def nothing_to_continue(self) -> BadInput:
        return BadInput(f"{self.agent.name} has no conversation to continue in {self.cwd}.")

    def unknown(self, noun: str, wanted: str, offered: Collection[str]) -> BadInput:
        return BadInput(
            f"{self.agent.name} has no {noun} {wanted!r}.{suggestion(wanted, offered)}\n"
            f"It offers: {', '.join(list(offered)[:30])}"
        )

    def check(self, resume: str | None, by_protocol: Collection[str]) -> None:
        """Refuse an option that would otherwise be ignored."""
        agent = self.agent
        for server in self.mcp_servers.values():
            if "problem" in server:
                raise BadInput(server["problem"])
        for name, wanted, template in (
            ("model", self.model, agent.model_args),
            ("effort", self.effort, agent.effort_args),
            ("mode", self.mode, agent.mode_args),
            # It widens a sandbox, whether or not the agent can be told.
            ("add-dir", self.add_dirs and not self.sandbox, agent.add_dir_args),
            ("mcp-config", self.mcp_servers, agent.mcp_args),
            ("resume", resume not in (None, LATEST), agent.resume_args),
            ("continue", resume == LATEST, agent.continue_args),
        ):
            if wanted and not (template or (name in by_protocol and name not in agent.ignores)):
                raise self.refuse(
                    "--kernel or --tool" if self.tools and name == "mcp-config" else f"--{name}"
                )
