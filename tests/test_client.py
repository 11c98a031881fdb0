"""Clients share nothing, and their functions show their keywords to editors."""

import inspect

import pytest

import acp_magic as acp
from tests.support.helpers import SCRIPTED, is_running


def test_two_clients_share_no_agent_setting_session_or_recording(client, fake, folder):
    client.settings.standing["allow_all"] = True
    with acp.Client() as other, client.recording("answers.jsonl"):
        with pytest.raises(acp.AgentNotFound):
            other.ask("fake", "say('a')")
        other.register_agent(acp.Agent("fake", SCRIPTED))
        theirs = other.ask("fake", "run('ls')")
        assert not (folder / "answers.jsonl").exists()
        ours = client.ask("fake", "run('ls')")
    assert (ours.text, theirs.text) == ("allowed", "denied")
    assert client.manager.sessions() == [ours.session]
    assert (ours.session.alive, is_running(theirs.session.pid)) == (True, False)


def test_a_signature_lists_the_keywords_that_its_function_takes(client, session):
    def keywords(function):
        return inspect.signature(function).parameters

    assert keywords(acp.ask)["timeout"].default == 3600
    assert keywords(acp.compare)["isolate"].annotation is bool
    functions = [acp.ask, acp.batch, session.submit, client.manager.spawn]
    assert ["session" in keywords(f) for f in functions] == [True, False, False, False]
    assert ["repeats" in keywords(f) for f in functions] == [False, True, False, False]
    assert ["check" in keywords(f) for f in functions] == [True, True, True, False]


def test_a_keyword_of_another_function_says_where_it_belongs(client, session):
    with pytest.raises(acp.BadInput, match=r"repeats= .* for acp\.batch"):
        client.ask("fake", "say('a')", repeats=2)
    with pytest.raises(acp.BadInput, match=r"new= .* for acp\.ask"):
        session.ask("say('a')", new=True)
    assert session.ask("say('a')", new=False).text == "a"


def test_a_notebook_completes_the_keywords(kernel):
    for typed, whole in (
        ("acp.ask('a', 'b', isol", "isolate="),
        ("acp.batch(max_c", "max_cost_usd="),
    ):
        matches = kernel.client.complete(typed, reply=True, timeout=30)["content"]["matches"]
        assert whole in matches
