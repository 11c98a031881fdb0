"""What `%config AcpMagics` and ipython_config.py can set."""

from typing import Any

from IPython.core.magic import Magics
from traitlets import Any as AnyValue
from traitlets import Bool, Bunch, List, Unicode, observe, validate

from acp_magic.agents.registry import as_agent
from acp_magic.core.options import DEFAULTS, FLAGS
from acp_magic.sessions.store import SessionStore
lazy from acp_magic.rules import parse_rules

_STANDING = [name for name, flag in FLAGS.items() if flag.standing]


class _Settings(Magics):
    store: SessionStore

    agents: List[Any] = List(
        help="Custom agents: each an acp_magic.Agent, or a dict of its fields."
    ).tag(config=True)
    default_agent = Unicode(
        help="The target of a cell that names none. If empty, the first installed of "
        "claude, codex, copilot, gemini and qwen."
    ).tag(config=True)

    secret_env = List(
        Unicode(), help="More variables whose values must never be saved or sent on."
    ).tag(config=True)

    # With no fixed default, traitlets tells of any value, whatever the environment had set.
    telemetry = Bool(None, help="Report each live turn to OpenTelemetry.").tag(config=True)
    history = Bool(None, help="Keep each finished turn in a private history.").tag(config=True)

    def _telemetry_default(self) -> bool:
        return self.store.settings.telemetry

    def _history_default(self) -> bool:
        return self.store.settings.history

    @observe("telemetry", "default_agent", "history")
    def _pass_on(self, change: Bunch) -> None:
        setattr(self.store.settings, change.name, change.new)

    @observe("secret_env")
    def _name_secrets(self, change: Bunch) -> None:
        self.store.settings.secret_env[:] = change.new

    @validate("agents")
    def _check_agents(self, proposal: Bunch) -> Any:
        return [as_agent(agent) for agent in proposal.value]

    @observe("agents")
    def _register_agents(self, change: Bunch) -> None:
        old, agents = change.old if isinstance(change.old, list) else [], self.store.agents
        agents.set_custom([*(one for one in agents.custom.values() if one not in old), *change.new])

    @validate(*_STANDING)
    def _check_standing(self, proposal: Bunch) -> Any:
        name = proposal.trait.name
        if proposal.value is None and FLAGS[name].off:
            return None
        value = FLAGS[name].checked(proposal.value, f"AcpMagics.{name}")
        if name in ("allow", "deny"):
            parse_rules(value)
        return value

    @observe(*_STANDING)
    def _set_standing(self, change: Bunch) -> None:
        self.store.settings.standing[change.name] = change.new


class _Standing(AnyValue):
    def default(self, obj: Any = None) -> Any:
        """The value in force, which outlasts a reload of the extension."""
        return {**DEFAULTS, **obj.store.settings.standing}[self.name or ""]


Settings: Any = type(
    "Settings",
    (_Settings,),
    {name: _Standing(help=FLAGS[name].help).tag(config=True) for name in _STANDING},
)
