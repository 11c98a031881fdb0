"""Open Interpreter: the current program speaks ACP, and the Python one has only a terminal."""

from pathlib import Path

from acp_magic.core.agent import Agent
from acp_magic.transports.hooked.transport import HookedTransport


class _Hooked(HookedTransport):
    hook = Path(__file__).with_name("hook.py")


_PYTHON = Agent(
    "interpreter",
    ["interpreter", "--plain", "--disable_telemetry"],
    "pty",
    name="Open Interpreter (Python)",
    install="uv tool install --python 3.11 open-interpreter --with 'setuptools<81'",
    login="interpreter",
    packages=["open-interpreter"],
    state=["$XDG_CONFIG_HOME/open-interpreter"],
    version_command="interpreter --version",
    version_pattern=r"Open Interpreter (\d+(?:\.\d+)+) \w",
    has_lookalikes=True,
    model_args=["--model", "{model}"],
    consent="asks",
    dialect=_Hooked,
)

AGENT = Agent(
    "interpreter",
    ["interpreter", "acp"],
    name="Open Interpreter",
    install="curl -fsSL https://www.openinterpreter.com/install | sh",
    login="interpreter",
    version_command="interpreter --version",
    version_pattern=r"^interpreter (\d\S+)",
    has_lookalikes=True,
    state=["~/.openinterpreter", "$INTERPRETER_HOME"],
    variants=[_PYTHON],
    usual_mode="workspace-write",
    plan_mode="read-only",
)
