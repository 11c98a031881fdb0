import sys

import pytest

import acp_magic as acp
from acp_magic.core.events import Notice
from tests.support.helpers import eventually
from tests.support.stage import Stage
from tests.transports.test_pty import REPL


@pytest.fixture
def session(client, monkeypatch):
    monkeypatch.setattr("acp_magic.transports.text.stdio.SILENCE_S", 60)
    command = [sys.executable, "-S", REPL, "plain", "? "]
    client.register_agent(acp.Agent("plain", command, "stdio", ready=r"\? $"))
    return client.manager.spawn("plain")


def test_with_no_marker_the_turn_ends_on_silence_once_it_has_spoken():
    with Stage("stdio", {"ready": None}) as stage:
        stage.agent.greet = lambda: stage.print("A banner\n")
        stage.begin().clock.advance(2)
        stage.begin()
        for pause, text in ((60, "One, "), (1.9, "two")):
            stage.clock.advance(pause)
            stage.print(text)
        stage.clock.advance(2)
        stage.step()
        assert (stage.reply.status, stage.reply.text) == ("ok", "One, two")


def test_a_program_with_no_marker_at_all(client):
    client.register_agent(acp.Agent("cat", ["/bin/cat"], "stdio"))
    assert client.ask("cat", "Hello").text == "Hello"


@pytest.mark.parametrize(("marker", "ready"), [("? ", r"\? $"), ("END\n", "^END$")])
def test_with_a_marker_a_pause_ends_nothing(marker, ready):
    with Stage("stdio", {"ready": ready}) as stage:
        stage.agent.greet = lambda: stage.print(marker)
        stage.begin().print("One\n")
        stage.clock.advance(60)
        stage.print(f"two\n{marker}")
        assert stage.finish().text == "One\ntwo"


def test_line_breaks_are_spelt_out_and_the_reply_says_so(session):
    reply = session.ask("a\tb\nc\n")
    assert reply.text == "Got " + repr("a\tb\\nc")
    assert any(isinstance(event, Notice) for event in reply.events)


def test_a_marker_that_comes_only_after_answers(client):
    code = "import sys\nfor line in sys.stdin: print(line.upper() + 'END', flush=True)"
    client.register_agent(acp.Agent("up", [sys.executable, "-c", code], "stdio", ready="END\n"))
    session = client.manager.spawn("up")
    assert [session.ask(word).text for word in ("one", "two")] == ["ONE", "TWO"]


def test_a_slow_start_is_not_taken_for_an_answer():
    with Stage("stdio") as stage:
        stage.step()
        stage.clock.advance(2)
        stage.step()
        assert stage.run.sent
        stage.listen()
        stage.clock.advance(1)
        stage.print(stage.agent.chunk("Here") + stage.agent.ending())
        assert stage.finish().text == "Here"


def test_raw_input_and_late_text_amend_the_last_reply(session):
    first = session.ask("One")
    session.write("Raw\n")
    eventually(lambda: first.text == "Got 'One'\nGot 'Raw'")
