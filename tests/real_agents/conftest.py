"""Each test gets a real CLI with an empty environment, its own HOME and a scripted model."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from tests.real_agents.clis import CLIS

PACKAGES = Path(__file__).parents[2] / ".cache" / "agents"
BIN = PACKAGES / "node_modules" / ".bin"
# One call's tokens, in the words of each provider.
USAGE = {
    **dict.fromkeys(("prompt_tokens", "input_tokens", "promptTokenCount"), 100),
    **dict.fromkeys(("completion_tokens", "output_tokens", "candidatesTokenCount"), 7),
    **dict.fromkeys(("total_tokens", "totalTokenCount"), 107),
}


def script(*steps):
    """A prompt that has the model take these steps; a string is an answer."""
    responses = [{"content": step} if isinstance(step, str) else step for step in steps]
    counted = [step if "error" in step else {**step, "usage": USAGE} for step in responses]
    return f"Follow script<{json.dumps(counted).encode().hex()}>"


def at_first(attempt, then):
    """A step that goes one way at the first attempt, and another way after that."""
    return {"content": then, "first": attempt, "id": os.urandom(4).hex()}


def only(agents):
    """Limits a scenario to the agents that have its feature."""
    return pytest.mark.parametrize("signed_out", list(agents), indirect=True)


class Lab:
    def __init__(self, client, agent, url, log, home):
        self.client = client
        self.cli, self.url, self.home, self._log = CLIS[agent], url, home, log
        self.agent = self.cli.variant_of or agent

    def configure(self, env, files):
        os.environ.update({name: self._filled(value) for name, value in env.items()})
        for name, text in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(self._filled(text))

    def _filled(self, text):
        return re.sub(r"\bURL\b", self.url, text)

    def spawn(self, **options):
        return self.client.manager.spawn(self.agent, **options)

    def raw_requests(self):
        return self._log.with_suffix(".jsonl.raw").read_text(errors="replace")

    def requests(self):
        return [json.loads(line) for line in self._whole_lines()]

    def model_calls(self):
        """Side calls aside. A line that is still being written does not count."""
        return sum(bool(json.loads(line).get("tools")) for line in self._whole_lines())

    def _whole_lines(self):
        return self._log.read_bytes().split(b"\n")[:-1]

    def last_request(self):
        """The latest model call that had tools, and so was no side call for a title."""
        return next(request for request in reversed(self.requests()) if request.get("tools"))


@contextlib.contextmanager
def serving_model(folder):
    assert (BIN / "node").exists(), "The agents are not installed: run `make test-agents`."
    log = folder / "requests.jsonl"
    command = [BIN / "node", Path(__file__).with_name("model_server.mjs"), PACKAGES, log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={}) as server:
        try:
            yield server.stdout.readline().strip(), log
        finally:
            server.terminate()


def bare_environment(folder):
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    bare = {
        "PATH": f"{BIN}:/usr/bin:/bin",
        "ACP_MAGIC_PATH": str(BIN),
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
    }
    return mock.patch.dict(os.environ, bare, clear=True)


@pytest.fixture(scope="session")
def model_server(tmp_path_factory):
    with serving_model(tmp_path_factory.mktemp("model")) as server:
        yield server


@pytest.fixture(params=CLIS)
def signed_out(client, request, model_server, tmp_path, wire):
    agent = request.param
    for suffix in (".jsonl", ".jsonl.raw"):
        model_server[1].with_suffix(suffix).write_text("")
    with bare_environment(tmp_path):
        if command := CLIS[agent].command:
            client.register_agent({"id": agent, "command": [command], **CLIS[agent].quirks})
        yield Lab(client, agent, *model_server, tmp_path / "home")
        client.manager.kill_all()


@pytest.fixture
def lab(signed_out):
    signed_out.configure(signed_out.cli.env, signed_out.cli.files)
    return signed_out
