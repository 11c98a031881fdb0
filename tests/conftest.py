import json
import os
from pathlib import Path

import pytest

import acp_magic as acp
from tests.support.helpers import LOAD, SCRIPTED
from tests.support.kernel import Kernel
from tests.support.schema import check_message


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every test starts in an empty folder."""
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    return work


@pytest.fixture
def client(folder, wire):
    with acp.Client() as made:
        yield made


@pytest.fixture(autouse=True)
def wire(monkeypatch):
    """All that any test sends to the scripted agent must fit the official schema."""
    # Where a confined agent may write too.
    log = Path.home() / f".cache/wire/{os.urandom(8).hex()}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch()
    monkeypatch.setenv("WIRE_LOG", str(log))

    def messages():
        return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]]

    yield messages
    for message in messages():
        check_message(message)
    log.unlink()


@pytest.fixture
def fake(client):
    """Registers the scripted agent as `fake`. Call it to do so again with start-up code."""

    def register(before="", **fields):
        client.register_agent(acp.Agent("fake", SCRIPTED, env={"BEFORE": before}, **fields))

    register()
    return register


@pytest.fixture
def session(client, fake):
    return client.manager.spawn("fake")


@pytest.fixture
def kernel(folder, wire):
    started = Kernel(folder)
    try:
        assert not started.run(LOAD).error
        yield started
    finally:
        started.close()


def pytest_configure(config):
    config.addinivalue_line("markers", "on(*transports): in tests/faults, where a fault can occur")
