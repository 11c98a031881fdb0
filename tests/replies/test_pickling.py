"""Replies, comparisons and batches are plain data."""

import pickle
import subprocess
import sys

import pytest

import acp_magic as acp
from tests.support.helpers import SCRIPTED

pytestmark = pytest.mark.usefixtures("fake")
WRITE = "open('made', 'w').write('x'); tool(); say('Done')"


def again(value):
    return pickle.loads(pickle.dumps(value))


def test_a_reply_keeps_all_that_it_shows_and_finds_its_session(client):
    reply = client.ask("fake", WRITE, isolate=True, attach={"n": 1}, check=lambda _: True)
    copy = again(reply)
    assert (copy.metrics, copy.events, copy.changes) == (reply.metrics, reply.events, reply.changes)
    assert copy._repr_mimebundle_() == reply._repr_mimebundle_()
    assert copy.session.ask("say(open('made').read())").text == "x"


def test_a_reply_that_a_cell_drew_can_be_pickled(kernel):
    kernel.run("import pickle\n%acp fake --out reply say('a')")
    assert kernel.value("pickle.loads(pickle.dumps(reply)).text") == "a"


def test_an_error_keeps_its_reply(client):
    with pytest.raises(acp.AgentExited) as caught:
        client.ask("fake", "say('half'); os._exit(3)")
    error = again(caught.value)
    assert (error.exit_code, error.reply.text, error.reply.error) == (3, "half", error)


def test_results_work_in_another_process(client, folder):
    race = client.compare(["fake", "demo:brief"], WRITE, isolate=True)
    batch = client.batch({"t": "say('a')"}, "fake", repeats=2, check=lambda r: r.text == "a")
    (folder / "saved").write_bytes(pickle.dumps((race, batch)))
    code = """
import pickle
race, batch = pickle.load(open("saved", "rb"))
print(race["fake"].apply(), len(race.metrics), batch.summary().pass_rate.tolist())
race.export("race.html"), batch.export("batch.md")
race.ask("More")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "['made'] 2 [1.0]\n", done.stderr
    assert "Done" in (folder / "race.html").read_text()
    assert "session fake-1 belongs to another process" in done.stderr


def test_a_pickle_holds_no_secret_but_those_in_the_turn_and_its_export_holds_none(client):
    client.register_agent(acp.Agent("keyed", SCRIPTED, env={"OWN_KEY": "never-said-1"}))
    env = {"SAID_KEY": "was-said-123", "OTHER_KEY": "never-said-2"}
    reply = client.ask("keyed", "say(os.environ['SAID_KEY'])", env=env, args=["never-said-3"])
    assert b"never-said" not in pickle.dumps(reply)
    exported = again(again(reply)).export("out.md").read_text()
    assert ("[redacted:SAID_KEY]" in exported, "was-said" in exported) == (True, False)
