"""What follows `%%acp`: an agent, perhaps with a model, perhaps with others to fall back on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from acp_magic.agents.builtin import DEFAULT_ORDER
from acp_magic.agents.registry import Registry
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.options import FLAGS, Options, folder_of
from acp_magic.core.platforms import require_posix
from acp_magic.core.settings import Settings
from acp_magic.recordings.recorder import Recorder
lazy from acp_magic.processes.launch import Launch
lazy from acp_magic.turns.policy import Policy


class _Settings(NamedTuple):
    agent: str
    model: str | None
    effort: str | None
    args: tuple[str, ...]
    env: Mapping[str, str]
    #: What results call it, if a mapping gave it a name.
    label: str | None


class Target(_Settings):
    """An agent with settings of its own, to compare with other settings or other agents."""

    __slots__ = ()

    def __new__(
        cls,
        agent: str,
        model: str | None = None,
        effort: str | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] = frozendict(),
        label: str | None = None,
    ) -> Self:
        def checked(name: str, value: object) -> Any:
            return None if value is None else FLAGS[name].checked(value, f"A target's {name}=")

        if not isinstance(agent, str):
            raise BadInput(f"Name the agent with a string such as 'claude', not {agent!r}.")
        settings = checked("model", model), checked("effort", effort), checked("args", args) or ()
        return super().__new__(cls, agent, *settings, frozendict(checked("env", env) or {}), label)

    def __str__(self) -> str:
        """Without its arguments and the values of its variables, which may be secret."""
        own = [self.effort, "args" * bool(self.args), *self.env]
        settings = f" ({', '.join(filter(None, own))})" * any(own)
        return self.label or f"{self.agent}{f':{self.model}' * bool(self.model)}{settings}"

    def __repr__(self) -> str:
        return f"<Target {self}>"

    def refuse_clash(self, options: Options) -> None:
        if self.model and options["model"] not in (None, self.model):
            raise BadInput(f"Two models are named: {self} and --model {options['model']}.")
        clashes = {
            "effort": self.effort and options["effort"] not in (None, self.effort),
            "args": self.args and options["args"] is not None,
            "env": self.env.keys() & options["env"].keys(),
        }
        if name := next(filter(clashes.get, clashes), None):
            raise BadInput(f"{name}= is set both for {self} and for all. Keep one.")


type Agents = str | Target | Iterable[str | Target] | Mapping[str, str | Target]


def names_several(text: str) -> bool:
    return "," in text or text.strip().lower() == "all"


class TargetParser:
    def __init__(self, settings: Settings, agents: Registry, recorder: Recorder) -> None:
        self._settings, self._agents, self._recorder = settings, agents, recorder

    def default(self) -> Target:
        return self.one(self._settings.default_agent or self._first_of("default", DEFAULT_ORDER))

    def one(self, text: object) -> Target:
        """Of `a|b`, the first that is installed."""
        if isinstance(text, Target):
            found = self.one(text.agent)
            if found.model and text.model:
                raise BadInput(f"Two models are named: {found} and model={text.model!r}.")
            return text._replace(agent=found.agent, model=text.model or found.model)
        if not isinstance(text, str):
            raise BadInput(f"Name the agent with a string such as 'claude', not {text!r}.")
        if names_several(text):
            raise BadInput(f"{text} names several agents. To ask them all, use acp.compare().")
        choices = [self._named(part) for part in text.split("|")]
        if len(choices) == 1:
            return choices[0]
        ids = [choice.agent for choice in choices]
        first = self._first_of("|".join(ids), ids)
        if first not in ids:
            raise BadInput(f"The recording answers {text} with {first!r}. Delete that line of it.")
        return choices[ids.index(first)]

    def several(self, given: Agents, options: Options) -> list[Target]:
        """`a,b:model`, `all`, a list, or a mapping that names each."""
        targets: list[Target] = []
        for item in self._listed(given):
            if isinstance(item, str) and item.lower() == "all":
                rules = {"allow_all": options["allow_all"], "deny": sorted(options["deny"])}
                everyone = self._as_recorded("all", lambda: self._everyone(options), **rules)
                targets += [Target(agent) for agent in everyone if Target(agent) not in targets]
                continue
            target = self.one(item)
            if any(other._replace(label=target.label) == target for other in targets):
                twice = target._replace(label=None)
                raise BadInput(f"{twice} is named twice. To repeat it, use -n or repeats=.")
            if str(target) in map(str, targets):
                raise BadInput(f"Two targets would be called {target}. Name them in a dict.")
            targets.append(target)
        return targets

    def _listed(self, given: Agents) -> list[str | Target]:
        if isinstance(given, Mapping):
            if not all(isinstance(label, str) and label.strip() for label in given):
                raise BadInput("Name each target with some text, as in {'low': acp.Target(...)}.")
            given = [self.one(one)._replace(label=label) for label, one in given.items()]
        is_one = isinstance(given, str | Target) or not isinstance(given, Iterable)
        listed: list[str | Target] = []
        for item in [given] if is_one else given:
            if not isinstance(item, str | Target):
                raise BadInput("Name the agents with strings, such as ['claude', 'codex'].")
            listed += [item] if isinstance(item, Target) else map(str.strip, item.split(","))
        if not listed or not all(listed):
            raise BadInput("An agent's name is missing. Write them as claude,codex")
        return listed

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
