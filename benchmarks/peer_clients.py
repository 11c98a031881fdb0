"""The other ways to reach an agent from a notebook: installing each, and asking through it."""

import contextlib
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from benchmarks.floor import AGENT
from tests.support.helpers import eventually, find_python, make_program
from tests.support.kernel import Kernel

ROOT = Path(__file__).parents[1]
INSTALLED = ROOT / ".cache" / "peers"
NPM_PACKAGES = ("acpx@0.28.0",)
THREE = ("a", "b", "c")


@dataclass(frozen=True)
class Client:
    name: str
    load: str
    #: A cell, with {} for the prompt.
    cell: str
    #: For an environment of its own.
    packages: tuple[str, ...] = ()
    #: The newest Python that those install on, if it is older than ours.
    python_version: str | None = None
    kernel_module: str = "ipykernel_launcher"
    #: It only draws a button, and answers into a display update once that is clicked.
    needs_click: bool = False
    #: Its agents are run by a Jupyter server.
    needs_server: bool = False

    @property
    def python(self):
        return str(INSTALLED / self.name / "bin/python") if self.packages else sys.executable


FLOOR = Client("floor", "%load_ext benchmarks.floor", "%%floor\n{}")
OURS = Client(
    "acp-magic",
    "%load_ext acp_magic\nimport acp_magic as acp\n"
    f"acp.set_custom_agents(acp.Agent(name, {AGENT}) for name in {THREE})",
    "%%acp a\n{}",
)
ACPX = Client("acpx", "pass", "%%bash\nacpx a exec {}")
PEERS = [
    Client(
        "jupyter-ai",
        "%load_ext jupyter_ai_magic_commands",
        "%%ai @Claude\n{}",
        ("jupyter-ai==3.2.0", "jupyter-ai-magic-commands==0.0.4", "ipykernel"),
        python_version="3.14",
        needs_server=True,
    ),
    Client(
        "hermes",
        "%load_ext jupyter_ai_hermes_magics",
        "%%hermes\n{}",
        (
            *("jupyter-ai-hermes-magics==0.5.2", "agent-client-protocol==1.2.0"),
            *("ipykernel", "ipywidgets"),
        ),
        needs_click=True,
    ),
    Client(
        "agent-client-kernel",
        "",
        "{}",
        ("agent-client-kernel==0.2.0", "agent-client-protocol==0.6.3", "metakernel==1.0.7"),
        kernel_module="agent_client_kernel",
    ),
    ACPX,
]


def _base_python(version):
    return find_python(version, INSTALLED / f"python{version}") if version else sys.executable


def install():
    def once(folder, wanted, *commands):
        stamp = folder / "installed"
        if not stamp.exists() or stamp.read_text() != str(wanted):
            for command in commands:
                subprocess.run(command, check=True)
            stamp.write_text(str(wanted))

    for peer in (peer for peer in PEERS if peer.packages):
        folder = INSTALLED / peer.name
        pip = [peer.python, "-m", "pip", "install", "--quiet", *peer.packages]
        venv = [_base_python(peer.python_version), "-m", "venv", "--clear", folder]
        once(folder, (peer.packages, peer.python_version), venv, pip)
    quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
    folder = INSTALLED / ACPX.name
    once(folder, NPM_PACKAGES, ["npm", "install", "--prefix", folder, *quiet, *NPM_PACKAGES])


def _environment(home):
    """Every client finds the instant agent under the name that it looks for, and no other."""
    tools = home / "bin"
    wrapper = make_program(tools / "claude-agent-acp", f"exec {shlex.join(AGENT)}")
    for program in ("bash", "node"):
        (tools / program).symlink_to(shutil.which(program))
    agents = {name: {"argv": AGENT} for name in THREE}
    (home / ".acpxrc.json").write_text(json.dumps({"agents": agents}))
    return {
        "HOME": str(home),
        "PATH": f"{tools}{os.pathsep}{INSTALLED / ACPX.name / 'node_modules/.bin'}",
        "PYTHONPATH": str(ROOT),
        "ACP_MAGIC_PATH": "",
        "HERMES_BIN_PATH": str(wrapper),
        "ACP_AGENT_COMMAND": str(wrapper),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
    }


@contextlib.contextmanager
def _server(client, home, env, log):
    command = [client.python, "-m", "jupyter_server", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    env = {**env, "JUPYTER_TOKEN": secrets.token_hex(16)}
    with subprocess.Popen(command, cwd=home, env=env, stdout=log, stderr=log) as server:
        try:
            eventually((home / f"runtime/jpserver-{server.pid}.json").exists, 120)
            yield
        finally:
            server.terminate()


class ClientKernel(Kernel):
    def __init__(self, client, home, env, log):
        self._client = client
        self.manager = KernelManager()
        argv = [client.python, "-m", client.kernel_module, "-f", "{connection_file}"]
        self.manager._kernel_spec = KernelSpec(argv=argv)
        self.manager.start_kernel(cwd=str(home), env=env, stdout=log, stderr=log)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(60)

    def ask(self, prompt):
        """All that the front end is sent, up to the whole answer."""
        run = self.run(self._client.cell.format(prompt), live=True)
        assert not run.error, run.error
        if self._client.needs_click:
            button = run.widget(_model_name="ButtonModel")
            self.tell(button, {"method": "custom", "content": {"event": "click"}})
            while run.messages[-1]["msg_type"] != "update_display_data":
                run.messages.append(self.client.get_iopub_msg(timeout=60))
        return run


@contextlib.contextmanager
def started(client, home):
    env = _environment(home)
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((home / "log").open("w"))
        if client.needs_server:
            stack.enter_context(_server(client, home, env, log))
        kernel = ClientKernel(client, home, env, log)
        stack.callback(kernel.close)
        yield kernel


if __name__ == "__main__":
    install()
