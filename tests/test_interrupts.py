"""An interrupt strands nothing, even while a turn is set up or a session is cleared away."""

import os
import signal

import psutil
import pytest

import acp_magic as acp
from acp_magic.sessions.connection import Connection
from acp_magic.sessions.session import Session
from acp_magic.workspaces.storage import Storage
from tests.support.helpers import eventually

pytestmark = pytest.mark.usefixtures("fake")


def interrupt_after(monkeypatch, owner, name):
    original = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, original)
        original(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(owner, name, once)


def test_a_turn_that_has_just_joined_the_line_leaves_it(session, monkeypatch):
    interrupt_after(monkeypatch, Session, "enqueue")
    with pytest.raises(KeyboardInterrupt):
        session.ask("open('sent', 'w'); say('a')")
    assert not session.busy
    assert session.ask("say(str(os.path.exists('sent')))").text == "False"


@pytest.mark.parametrize("ask", [acp.ask, acp.compare])
def test_a_copy_that_has_just_been_begun_is_removed(ask, monkeypatch):
    before = set(psutil.Process().children())
    interrupt_after(monkeypatch, Storage, "__init__")
    with pytest.raises(KeyboardInterrupt):
        ask("fake", "say('a')", isolate=True)
    assert acp.manager.sessions() == []
    eventually(lambda: set(psutil.Process().children()) <= before)


def test_a_copy_goes_although_the_wait_for_it_is_interrupted(monkeypatch):
    session = acp.ask("fake", "say('a')", isolate=True).session
    interrupt_after(monkeypatch, Connection, "wait_closed")
    with pytest.raises(KeyboardInterrupt):
        session.kill()
    eventually(lambda: not os.path.exists(session.cwd))


def test_through_the_magic(kernel):
    kernel.run("%acp fake say('a')")
    kernel.run(
        "import signal; [s] = acp.manager.sessions()\n"
        "s.enqueue = lambda turn: (vars(s).pop('enqueue'), s.enqueue(turn), signal.raise_signal(2))"
    )
    assert "Interrupted" in kernel.run("%acp fake say('b')").error
    assert kernel.run("%acp fake say('c')").text.startswith("c\n")
