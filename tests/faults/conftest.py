"""Each test here runs on every transport that it is marked for, through the magics and Python."""

from pathlib import Path

import pytest

from tests.support.routes import TRANSPORTS, Python, magic_route, scripted


def pytest_generate_tests(metafunc):
    if "transport" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("on")
        metafunc.parametrize("transport", only.args if only else TRANSPORTS)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine, neither a start nor the answer to a cancel may be taken for silence."""
    monkeypatch.setattr("acp_magic.transports.text.stdio.SILENCE_S", 60)
    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 60)


@pytest.fixture
def fake(client, transport):
    """Registers the scripted agent as `fake`. Call it to do so again with start-up code."""

    def register(before="", **fields):
        client.register_agent(scripted(transport, before=before, **fields))

    register()
    return register


@pytest.fixture(params=["python", "magic"])
def route(client, request, fake):
    if request.param == "python":
        yield Python(client)
    else:
        with magic_route(client) as cells:
            yield cells


@pytest.fixture
def everyone(kernel):
    """Gives a real kernel, with agents `on-acp`, `on-pty` and so on that run this start-up code."""

    def register(before=""):
        assert not kernel.run(f"""
import sys
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.support.routes import TRANSPORTS, scripted
from acp_magic.transports.text import stdio
stdio.SILENCE_S = 60
acp.set_custom_agents([scripted(name, "on-" + name, {before!r}) for name in TRANSPORTS])
""").error
        return kernel

    return register


@pytest.fixture
def cancel_when_it_speaks(client):
    """As the Stop button would, the first time that the agent prints `begun`."""
    printed = []

    def listen(session, text):
        printed.append(text)
        if "begun" in "".join(printed):
            unsubscribe()
            session.cancel()

    unsubscribe = client.manager.on("stdout", listen)
    yield
    unsubscribe()
