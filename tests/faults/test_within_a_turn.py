"""What agents do between a prompt and the next, and what the reply must then be."""

import pandas as pd
import pytest

import acp_magic as acp
from tests.support.helpers import eventually, is_running
from tests.support.routes import FRAMED, PLAIN

on = pytest.mark.on

# Before and behind each answer of its handshake, in the same write.
REPLAYS = """
HELLO = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
agent.HELLO = HELLO
def answer(message, usual=answer):
    old = chunk("old answer") + call("old command") + outcome()
    if DIALECT == "claude":
        old = event(type="message_start", message={"id": "old"}) + old + ending()
    written = []
    agent.raw = written.append
    usual(message)
    agent.raw = raw
    raw(written[0] if message.get("method") == "turn/start" else old + written[0] + old)
"""


# A program that runs once has ended by then.
@on(*FRAMED, "pty", "stdio")
def test_late_text_amends_its_own_reply_output_and_recording(client, route, folder):
    script = r"say('early\n'); end(); wait_for('go'); say('late\n'); wait_for('on'); say('later\n')"
    with client.recording("answers.jsonl"):
        first = route.ask(script)
        assert first.text.split() == ["early"]
        for signal, word in (("go", "late"), ("on", "later")):
            (folder / signal).touch()
            eventually(lambda word=word: word in route.shown(first)["text/plain"].split())
        assert route.ask("say('next')").text == "next"
    with client.recording("answers.jsonl"):
        again = route.ask(script, new=True)
    assert first.text.split() == again.text.split() == ["early", "late", "later"]
    assert again.replayed


@on("codex")
def test_text_that_names_an_earlier_turn_is_not_in_the_next_answer(route):
    route.ask("say('a'); globals()['stray'] = chunk('stray')")
    assert route.ask("raw(stray); say('b')").text == "b"


@on(*FRAMED)
def test_a_request_between_turns_is_denied(route, folder):
    reply = route.ask("say('a'); end(); wait_for('go'); run('ls')", allow_all=True)
    (folder / "go").touch()
    assert eventually(lambda: reply.text.split()[1:]) == ["denied"]


def test_equal_chunks_are_both_kept(route):
    assert route.ask("say('ha'); say('ha')").text == "haha"


@on(*FRAMED)
def test_speech_around_a_tool_call_is_two_paragraphs(route):
    reply = route.ask("say('Looking.'); run('ls'); say(' it.')", allow_all=True)
    assert reply.text == "Looking.\n\nallowed it."
    assert "Looking.allowed" not in "".join(route.shown(reply).values())


@pytest.mark.usefixtures("cancel_when_it_speaks")
def test_a_cancel_answered_with_an_ordinary_ending_is_still_cancelled(route, transport):
    reply = route.ask(r"say('begun\n'); cancelled.wait(); end()")
    assert (reply.status, reply.text.strip()) == ("cancelled", "begun")
    assert "Stopped after" in route.shown(reply)["text/plain"]
    # Over bare pipes, the only way to interrupt is to end the process.
    assert reply.session.alive == (transport not in ("stdio", "exec"))
    assert route.ask("say('on')").text == "on"


@pytest.mark.usefixtures("cancel_when_it_speaks")
def test_an_agent_that_ignores_cancel_is_ended(route, monkeypatch):
    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 0.05)
    reply = route.ask("while True: say(f'{os.getpid()} begun\\n'); time.sleep(0.01)")
    assert reply.status == "cancelled"
    assert not is_running(int(reply.text.split()[0]))
    assert route.ask("say('clean')").text == "clean"


def test_an_ending_with_no_answer_is_a_failure_and_is_not_recorded(client, route, folder):
    with client.recording("answers.jsonl"), pytest.raises(acp.AgentFailed) as caught:
        route.ask(r"say(' \n')")
    assert "without an answer" in str(caught.value)
    assert caught.value.reply.status == "failed"
    assert not (folder / "answers.jsonl").exists()


@on(*FRAMED)
def test_a_model_error_is_a_failure_even_when_it_comes_as_text(
    client, route, fake, folder, transport
):
    fake(error_pattern="Error: ")
    scripts = ["fail('400 too spicy')", *["say('Error: 400 too spicy')"] * (transport == "acp")]
    with client.recording("answers.jsonl"):
        for script in scripts:
            reply = route.ask(script, no_raise_error=True)
            assert (reply.status, reply.text) == ("failed", "")
            assert "AgentFailed: fake failed: 400 too spicy" in route.shown(reply)["text/plain"]
    assert not (folder / "answers.jsonl").exists()


def test_figures_are_per_turn_and_unknown_is_not_zero(client, route, transport):
    for figures in ((5, 2, 0.10), (7, 3, 0.25)):
        route.ask("say('a')" + f"; raw(spending{figures})" * (transport in FRAMED))
    route.ask("say('a')")
    table, unknown = client.metrics(), [pd.NA] * 3
    has_cost = transport in ("acp", "claude")
    assert table.cost_usd.tolist() == ([0.10, 0.15, pd.NA] if has_cost else unknown)
    assert table.input_tokens.tolist() == (unknown if transport in PLAIN else [5, 7, pd.NA])


@on("acp", "claude", "codex")
def test_what_it_replays_while_loading_is_not_in_the_answer(route, fake, transport):
    fake(REPLAYS, resume_args=["--resume", "{id}"] * (transport == "claude"))
    reply = route.ask("say('new')", resume="s")
    assert (reply.text, reply.tool_calls) == ("new", [])


@on(*FRAMED)
def test_consent_is_given_once_and_with_nobody_to_ask_is_refused(route):
    assert route.ask("run('ls')", allow_all=True).text == "allowed"
    reply = route.ask("run('ls')")
    assert reply.text == "denied"
    assert all("--allow-all" in form for form in route.shown(reply).values())


# The other protocols have fixed answers.
@on("acp")
def test_an_option_is_chosen_by_its_kind_or_else_the_request_is_cancelled(route):
    novel = "say(ask(options=[{'optionId': 'm', 'kind': 'maybe'}, *OPTIONS]))"
    assert [route.ask(novel, allow_all=True).text, route.ask(novel).text] == ["y", "z"]
    for options in ({"allow_all": True}, {}):
        reply = route.ask("say(ask(options=OPTIONS[:1]))", **options)
        assert (reply.text, reply.tool_calls[0].decision) == ("cancelled", "denied")


# A hook reports only calls that it has asked about, and plain text reports none.
@on("acp", "claude", "codex")
def test_an_edit_made_without_asking_is_marked(client, route):
    reply = route.ask("raw(edit('/a.py', 'new') + outcome())")
    assert "unasked" in route.shown(reply)["text/html"]
    assert client.metrics(tools=True).decision.tolist() == ["unasked"]
    assert reply.metrics["files_changed"] == 1
