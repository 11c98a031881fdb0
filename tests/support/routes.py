"""The two ways in, behind one method, so that a test is written once for both."""

import builtins
import contextlib
import re
import shlex
import sys
from types import SimpleNamespace

import acp_magic as acp
from acp_magic.agents import builtin
from tests.support.dialects import DIALECTS, MARKER
from tests.support.helpers import SCRIPTED

TRANSPORTS = tuple(DIALECTS)
#: Those whose output is JSON, and those whose output is the answer itself.
FRAMED = ("acp", "claude", "codex", "hooked")
PLAIN = ("pty", "stdio", "exec")


def scripted(transport, name="fake", before="", command=SCRIPTED, **fields):
    """The scripted agent, on this transport. `python -S` loads no hook, so it plays that too."""
    if transport == "hooked":
        fields |= {"dialect": builtin.definition("aider").dialect, "consent": "asks"}
    elif transport in ("pty", "stdio"):
        fields.setdefault("ready", re.escape(MARKER) + "$")
    env = {"DIALECT": transport, "BEFORE": before}
    return acp.Agent(name, command, transport.replace("hooked", "pty"), env=env, **fields)


class Route:
    def ask(self, script, **options):
        """Continues one conversation with `fake`. Some transports take only one line."""
        line = f"exec({script!r}, {{**globals(), **locals()}})" if "\n" in script else script
        return self.send(line, **options)


class Python(Route):
    def __init__(self, client):
        self.client = client

    def send(self, prompt, agent="fake", quiet=False, **options):
        return self.client.ask(agent, prompt, session="talk", **options)

    def shown(self, reply):
        return reply._repr_mimebundle_()

    def kill(self):
        self.client.manager.kill_all()


class Magic(Route):
    """Cells in an IPython shell in this process, shown as in a notebook that runs unattended."""

    def __init__(self, shell):
        self.shell = shell
        #: By display id, what the notebook would show.
        self.outputs = {}
        self._places = {}
        shell.kernel = SimpleNamespace(get_parent=dict)
        shell.display_pub.publish = self._publish

    def _publish(self, data, transient, **_):
        self.outputs[transient["display_id"]] = data

    def run(self, cell):
        self.shell.run_cell(cell).raise_error()

    def send(self, prompt, agent="fake", **options):
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f" {shlex.quote(str(value))}")
            for name, value in options.items()
        ]
        self.run(f"%%acp {agent} --out reply {' '.join(flags)}\n{prompt}")
        reply = self.shell.user_ns["reply"]
        self._places[reply] = next(reversed(self.outputs), None)
        return reply

    def shown(self, reply):
        return self.outputs[self._places[reply]]

    def kill(self):
        self.run("%acp_kill --all")


@contextlib.contextmanager
def magic_route(client):
    """IPython makes itself at home in the process, so what it changes is put back."""
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    before = {module: set(vars(module)) for module in (builtins, sys)}
    main, path = sys.modules["__main__"], list(sys.path)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    try:
        route = Magic(shell)
        client.load_magics(shell)
        yield route
    finally:
        client.unload_magics(shell)
        InteractiveShell.clear_instance()
        sys.modules["__main__"], sys.path[:] = main, path
        for module, names in before.items():
            for name in set(vars(module)) - names:
                delattr(module, name)
