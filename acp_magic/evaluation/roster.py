"""Who takes part: `a,b:model`, a list, or `all`."""

from collections.abc import Iterable

from acp_magic.agents import registry
from acp_magic.core.errors import AgentNotFound, BadInput
from acp_magic.core.options import Options
from acp_magic.core.platforms import require_posix
from acp_magic.processes.launch import Launch
from acp_magic.sessions.permissions import Policy
from acp_magic.sessions.targets import Target, as_recorded, parse_target


def _everyone(options: Options, folder: str) -> list[str]:
    require_posix()
    policy, able = Policy(options), []
    for info in registry.available_agents():
        try:
            policy.shape(Launch(info.definition, info.path or "", folder))
        except BadInput:
            continue
        if not info.is_demo:
            able.append(info.id)
    if not able:
        raise AgentNotFound(
            "No agent that may run under these rules is installed; %acp_agents says how to get "
            "one.\nTo try a comparison with nothing installed, use demo:brief,demo:thorough"
        )
    return able


def parse_roster(given: str | Iterable[str], options: Options, folder: str) -> list[Target]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(item, str) for item in listed):
        raise BadInput("Name the agents with strings, such as ['claude', 'codex'].")
    names = [name.strip() for item in listed for name in item.split(",")]
    if not names or not all(names):
        raise BadInput("An agent's name is missing. Write them as claude,codex")
    targets: list[Target] = []
    for name in names:
        if name.lower() == "all":
            rules = {"allow_all": options.allow_all, "deny": sorted(options.deny or ())}
            everyone = as_recorded("all", lambda: _everyone(options, folder), **rules)
            targets += [Target(agent) for agent in everyone if Target(agent) not in targets]
        elif (target := parse_target(name)) in targets:
            raise BadInput(f"{target} is named twice. To run it several times, use -n or repeats=.")
        else:
            targets.append(target)
    return targets
