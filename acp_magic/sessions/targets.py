"""What follows `%%acp`: an agent, perhaps with a model, perhaps with others to fall back on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from acp_magic.agents.builtin import DEFAULT_ORDER
from acp_magic.agents.registry import Registry
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.options import FLAGS, Options, folder_of
from acp_magic.core.platforms import require_posix
from acp_magic.core.settings import Settings
from acp_magic.recordings.recorder import Recorder
lazy from acp_magic.processes.launch import Launch
lazy from acp_magic.turns.policy import Policy


class Target(NamedTuple):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent


def names_several(text: str) -> bool:
    return "," in text or text.strip().lower() == "all"


class TargetParser:
    def __init__(self, settings: Settings, agents: Registry, recorder: Recorder) -> None:
        self._settings, self._agents, self._recorder = settings, agents, recorder

    def default(self) -> Target:
        return self.one(self._settings.default_agent or self._first_of("default", DEFAULT_ORDER))

    def one(self, text: object) -> Target:
        """Of `a|b`, the first that is installed."""
        if not isinstance(text, str):
            raise BadInput(f"Name the agent with a string such as 'claude', not {text!r}.")
        if names_several(text):
            raise BadInput(f"{text} names several agents. To ask them all, use acp.compare().")
        choices = [self._named(part) for part in text.split("|")]
        if len(choices) == 1:
            return choices[0]
        ids = [choice.agent for choice in choices]
        found = self._first_of("|".join(ids), ids)
        if found not in ids:
            raise BadInput(f"The recording answers {text} with {found!r}. Delete that line of it.")
        return choices[ids.index(found)]

    def several(self, given: str | Iterable[str], options: Options) -> list[Target]:
        """`a,b:model`, a list, or `all`."""
        listed = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not all(isinstance(item, str) for item in listed):
            raise BadInput("Name the agents with strings, such as ['claude', 'codex'].")
        names = [name.strip() for item in listed for name in item.split(",")]
        if not names or not all(names):
            raise BadInput("An agent's name is missing. Write them as claude,codex")
        targets: list[Target] = []
        for name in names:
            if name.lower() == "all":
                rules = {"allow_all": options["allow_all"], "deny": sorted(options["deny"])}
                everyone = self._as_recorded("all", lambda: self._everyone(options), **rules)
                targets += [Target(agent) for agent in everyone if Target(agent) not in targets]
            elif (target := self.one(name)) in targets:
                raise BadInput(f"{target} is named twice. To repeat it, use -n or repeats=.")
            else:
                targets.append(target)
        return targets

    def _everyone(self, options: Options) -> list[str]:
        require_posix()
        policy, able = Policy(options), []
        for info in self._agents.available():
            try:
                policy.applied_to(Launch(info.definition, info.path or "", folder_of(options)))
            except BadInput:
                continue
            if not info.is_demo:
                able.append(info.id)
        if not able:
            raise AgentNotFound(
                "No agent that may run under these rules is installed; %acp_agents says how to "
                "get one.\nTo try a comparison with nothing installed, use demo:brief,demo:thorough"
            )
        return able

    def _named(self, text: str) -> Target:
        name, colon, model = text.strip().partition(":")
        # A recording may hold the answers of an agent that this kernel has never heard of.
        agent = self._agents.definition(name, or_stand_in=bool(self._recorder.current))
        chosen = FLAGS["model"].checked(model, f"The model after {name}:") if colon else None
        return Target(agent.id, chosen)

    def _first_of(self, question: str, ids: Iterable[str]) -> Any:
        return self._as_recorded(question, lambda: self._agents.first_installed(ids).id)

    def _as_recorded(self, question: str, find_out: Callable[[], Any], **given: object) -> Any:
        """Who is installed differs from machine to machine, so a recording keeps the answer."""
        return self._recorder.fact({"target": question, **given}, find_out)
