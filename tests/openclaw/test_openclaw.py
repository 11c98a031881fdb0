"""The real OpenClaw, with a gateway of its own: `make test-openclaw`. It needs 2 GB of memory."""

import json
import os
import socket
import subprocess

import psutil
import pytest

import acp_magic as acp
from acp_magic.core.events import Text
from tests.real_agents.conftest import BIN, PACKAGES, bare_environment, script, serving_model
from tests.support.helpers import eventually

OPENCLAW = PACKAGES.parent / "openclaw" / "node_modules" / ".bin"
pytestmark = pytest.mark.timeout(400)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def configure(home, url, port):
    model = {"id": "fake-model", "name": "Fake", "contextWindow": 200_000, "maxTokens": 8192}
    lab = {
        "baseUrl": f"{url}/v1",
        "apiKey": "dummy",
        "api": "openai-completions",
        "models": [model],
    }
    settings = {
        "gateway": {
            "mode": "local",
            "port": port,
            "auth": {"mode": "token", "token": "dummy-token"},
        },
        "agents": {"defaults": {"model": {"primary": "lab/fake-model"}}},
        "models": {"providers": {"lab": lab}},
        "update": {"checkOnStart": False},
    }
    (home / ".openclaw").mkdir()
    (home / ".openclaw" / "openclaw.json").write_text(json.dumps(settings))


def test_a_conversation_through_the_gateway(client, tmp_path):
    port = free_port()
    with serving_model(tmp_path) as (url, log), bare_environment(tmp_path):
        os.environ.update(ACP_MAGIC_PATH=str(OPENCLAW), PATH=f"{BIN}:/usr/bin:/bin")
        configure(tmp_path / "home", url, port)
        assert client.get_agent("openclaw").version == "2026.9.6"
        with pytest.raises(acp.BadInput, match="--allow-all"):
            client.ask("openclaw", "Hello")
        with pytest.raises(acp.LoginRequired):
            client.ask("openclaw", "Hello", allow_all=True)

        gateway = psutil.Popen([OPENCLAW / "openclaw", "gateway"], stdin=subprocess.DEVNULL)
        try:
            eventually(lambda: is_open(port), 180)
            first = client.ask("openclaw", "My cat is Miso. " + script("Noted."), allow_all=True)
            session = first.session
            assert first.text == "Noted."
            assert session.ask(script("Again."), allow_all=True).text == "Again."
            assert b"Miso" in log.read_bytes().splitlines()[-1]
            cancelled = session.ask(
                script({"content": "A long answer. " * 200, "slow": True}),
                allow_all=True,
                on_event=lambda event: isinstance(event, Text) and session.cancel(),
            )
            assert cancelled.status == "cancelled"
        finally:
            client.manager.kill_all()
            for process in (*gateway.children(recursive=True), gateway):
                process.kill()
