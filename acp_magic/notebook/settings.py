"""What `%config AcpMagics` and ipython_config.py can set."""

from typing import Any

from IPython.core.magic import Magics
from traitlets import Any as AnyValue
from traitlets import Bool, Bunch, List, Unicode, observe, validate

from acp_magic.core import options
lazy from acp_magic.agents.registry import as_agent, replace_agents
lazy from acp_magic.recordings.redaction import named_secrets
lazy from acp_magic.rules import parse_rules
lazy from acp_magic.sessions.manager import manager

_STANDING = [name for name, spec in options.SPECS.items() if spec.standing]


class _Settings(Magics):
    agents: List[Any] = List(
        help="Custom agents: each an acp_magic.Agent, or a dict of its fields."
    ).tag(config=True)
    default_agent = Unicode(
        help="The target of a cell that names none. If empty, the first installed of "
        "claude, codex, copilot, gemini and qwen."
    ).tag(config=True)

    secret_env = List(
        Unicode(), help="More variables whose values must never reach a recording or an export."
    ).tag(config=True)

    telemetry = Bool(help="Report each live turn to OpenTelemetry.").tag(config=True)

    @observe("telemetry")
    def _switch_telemetry(self, change: Bunch) -> None:
        manager.telemetry = change.new

    @observe("secret_env")
    def _name_secrets(self, change: Bunch) -> None:
        named_secrets[:] = change.new

    @validate("agents")
    def _check_agents(self, proposal: Bunch) -> Any:
        return [as_agent(agent) for agent in proposal.value]

    @observe("agents")
    def _register_agents(self, change: Bunch) -> None:
        replace_agents(change.old if isinstance(change.old, list) else [], change.new)

    @observe("default_agent")
    def _set_default_agent(self, change: Bunch) -> None:
        manager.default_agent = change.new or None

    @validate(*_STANDING)
    def _check_standing(self, proposal: Bunch) -> Any:
        name = proposal.trait.name
        value = options.checked(name, proposal.value, f"AcpMagics.{name}")
        if name in ("allow", "deny"):
            parse_rules(value)
        return value

    @observe(*_STANDING)
    def _set_standing(self, change: Bunch) -> None:
        options.standing[change.name] = change.new


class _Standing(AnyValue):
    def default(self, obj: Any = None) -> Any:
        """The value in force, which outlasts a reload of the extension."""
        return getattr(options.Options.from_flags({}), self.name or "")


Settings: Any = type(
    "Settings",
    (_Settings,),
    {name: _Standing(help=options.SPECS[name].help).tag(config=True) for name in _STANDING},
)
