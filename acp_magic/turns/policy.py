"""A turn's rules and mode: how they change its launch, and which tool calls they decide."""

import os
from collections.abc import Sequence
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.core.events import Decision
from acp_magic.core.options import Options
from acp_magic.core.turn import WRITING_KINDS, ToolCall
from acp_magic.processes.launch import Launch
lazy from acp_magic.agents.restrictions import restrictions
lazy from acp_magic.rules import Rule, allowing, denying, parse_rules


def _parsed(texts: Sequence[str]) -> tuple[Rule, ...]:
    """Most first turns have no rule, and need not wait for the language to be imported."""
    if not texts:
        return ()
    return parse_rules(texts)


def within(call: ToolCall, folders: Sequence[str], cwd: str) -> bool:
    """Whether all that it touches is in these folders, once links are followed."""
    try:
        paths = [Path(cwd, os.path.expanduser(path)).resolve() for path in call.files]
    except OSError, ValueError:  # It is no path at all.
        return False
    return bool(paths) and all(any(map(path.is_relative_to, folders)) for path in paths)


def _is_private(call: ToolCall, launch: Launch) -> bool:
    """Whether it edits only the private copy.

    Hidden folders do not count, as a file in .git or .claude can make commands run unasked.
    """
    if launch.workspace is None or not within(call, [launch.workspace], launch.cwd):
        return False
    paths = (Path(launch.cwd, path).resolve().relative_to(launch.workspace) for path in call.files)
    return not any(p.name == ".git" or any(f[0] == "." for f in p.parts[:-1]) for p in paths)


class Policy:
    """The rules of one turn."""

    def __init__(self, options: Options, *, shares_folder: bool = False) -> None:
        self._options = options
        self._allowed = _parsed(options["allow"])
        self._denied = _parsed(options["deny"])
        self._planning = options["mode"] == "plan"
        #: Other agents work in the same folder at the same time.
        self.shares_folder = shares_folder

    def applied_to(self, launch: Launch) -> Launch:
        """The launch under which these rules hold. Refuses if there is none."""
        launch = launch._replace(mode=self._mode(launch))
        if not self._denied:
            return launch
        env = launch.settings_env
        return launch._replace(
            restrictions=restrictions(launch.agent, self._denied, launch.cwd, env)
        )

    def note(self, launch: Launch) -> str | None:
        if launch.agent.consent == "read-only" and not (
            self._options["allow_all"] or self._planning
        ):
            return (
                f"{launch.agent.name} cannot ask, so it runs read-only. --allow-all lets it edit."
            )
        return None

    def _mode(self, launch: Launch) -> str | None:
        agent, options = launch.agent, self._options
        if (
            agent.consent in ("read-only", "unasked")
            and options["has_own_allow"]
            and not options["allow_all"]
        ):
            raise BadInput(
                f"{agent.name} cannot ask, so it cannot be held to --allow. Use --allow-all."
            )
        if agent.consent == "unasked" and self._planning:
            raise BadInput(f"{agent.name} has no read-only mode, so it cannot take --mode plan.")
        if agent.consent == "unasked" and not options["allow_all"]:
            raise BadInput(
                f"{agent.name} writes files and runs commands without asking, and cannot be made "
                "to ask. To accept that for this turn, add --allow-all."
            )
        if options["mode"] not in (None, "plan", agent.usual_mode):
            if self._denied or not options["allow_all"]:
                raise BadInput(
                    f"In --mode {options['mode']}, {agent.name} may act without asking. "
                    "So that mode needs --allow-all, and cannot go with --deny."
                )
            return options["mode"]
        read_only = self._planning or (agent.consent == "read-only" and not options["allow_all"])
        return agent.plan_mode if read_only else None

    def denial(self, call: ToolCall, launch: Launch) -> Decision | None:
        if rule := denying(self._denied, call, launch.cwd):
            return Decision(call.id, False, f"--deny {rule}")
        if self._read_only(launch) and call.kind in (*WRITING_KINDS, "switch_mode"):
            return Decision(call.id, False, "--mode plan" if self._planning else "read-only mode")
        return None

    def decision(self, call: ToolCall, launch: Launch, granted: list[Rule]) -> Decision | None:
        """None leaves it to the user."""
        if denial := self.denial(call, launch):
            return denial
        # A command may write. In plan mode only a rule that names it, or the user, lets it run.
        if self._options["allow_all"] and not (self._planning and call.runs_code):
            return Decision(call.id, True, "--allow-all")
        if call.kind in ("read", "search") and within(call, launch.add_dirs, launch.cwd):
            return Decision(call.id, True, "--add-dir")
        if call.kind in WRITING_KINDS and _is_private(call, launch):
            return Decision(call.id, True, "--isolate")
        rules = (*self._allowed, *granted)
        if self._planning:
            rules = tuple(r for r in rules if r.kind != "write" and str(r) != "shell")
        if rule := allowing(rules, call, launch.cwd):
            return Decision(
                call.id, True, f"--allow {rule}" if rule in self._allowed else str(rule)
            )
        if self.shares_folder and call.kind in WRITING_KINDS:
            return Decision(call.id, False, "comparison")
        return None

    def _read_only(self, launch: Launch) -> bool:
        return self._planning or launch.mode == launch.agent.plan_mode
