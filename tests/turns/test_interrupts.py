"""An interrupt strands nothing, even while a turn is set up or a session is cleared away."""

import os
import signal
from concurrent.futures import Future

import psutil
import pytest

from acp_magic.turns.conversation import Conversation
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
    interrupt_after(monkeypatch, Conversation, "join_line")
    with pytest.raises(KeyboardInterrupt):
        session.ask("open('sent', 'w'); say('a')")
    assert not session.busy
    assert session.ask("say(str(os.path.exists('sent')))").text == "False"


@pytest.mark.parametrize("ask", ["ask", "compare"])
def test_a_copy_that_has_just_been_begun_is_removed(client, ask, monkeypatch):
    before = set(psutil.Process().children())
    interrupt_after(monkeypatch, Storage, "_open")
    with pytest.raises(KeyboardInterrupt):
        getattr(client, ask)("fake", "say('a')", isolate=True)
    assert client.manager.sessions() == []
    eventually(lambda: set(psutil.Process().children()) <= before)


def test_a_copy_goes_although_the_wait_for_it_is_interrupted(client, monkeypatch):
    session = client.ask("fake", "say('a')", isolate=True).session
    monkeypatch.setattr(Future, "result", lambda _: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        session.kill()
    eventually(lambda: not os.path.exists(session.cwd))


def test_through_the_magic(kernel):
    kernel.run("%acp fake say('a')")
    kernel.run(
        "import signal; c = acp.manager.sessions()[0].conversation\n"
        "c.join_line = lambda m: (vars(c).pop('join_line'), c.join_line(m), signal.raise_signal(2))"
    )
    assert "Interrupted" in kernel.run("%acp fake say('b')").error
    assert kernel.run("%acp fake say('c')").text.startswith("c\n")
