"""Comparisons with the names hidden, and their votes."""

import json
import pickle
import re

import pytest

import acp_magic as acp
from acp_magic.core.turn import Turn
from acp_magic.replies.anonymity import Anonymiser
from tests.support.answers import register
from tests.support.helpers import LOAD, SCRIPTED
from tests.support.kernel import Kernel

NAMES = "zebra", "yak"
PROMPT = """
me = os.environ["NAME"]
think(me); tool(title="Grep" + me, kind="search", status="completed"); time.sleep(0.3)
say(f"I am {me.title()}, number {len(me)}.", os.urandom(2).hex()); raw(spending(4321, 8765, 0.5))
"""
TELLS = r"(?i)zebra|yak|grep|4,321|8,765|\$0|\d s\b"
CELL = f"%%acp zebra,yak --blind --out race\n{PROMPT}"


@pytest.fixture(autouse=True)
def agents(client):
    client.set_custom_agents(acp.Agent(name, SCRIPTED, env={"NAME": name}) for name in NAMES)


def who(reply):
    return "zebra" if "number 5" in reply.text else "yak"


def test_nothing_gives_an_agent_away_until_the_vote(client):
    race = client.compare(NAMES, PROMPT, blind=True)
    shown = [race._repr_mimebundle_(), race["A"]._repr_mimebundle_(), repr(race), repr(race["B"])]
    shown += [repr(race.metrics), race.diff("A", "B"), pickle.loads(pickle.dumps(race))["A"]]
    assert list(race) == ["A", "B"]
    assert not re.search(TELLS, repr(shown))
    assert "I am [agent], number 5." in shown[0]["text/plain"]
    for peek in (race.plot, lambda: race.export("a.html"), lambda: race.ask("Who?")):
        with pytest.raises(acp.BadInput, match="Pick an answer first"):
            peek()
    with pytest.raises(KeyError):
        race["yak"]
    winner = who(race["B"])
    assert race.pick("b") is race
    assert (list(race)[1], race["B"]) == (winner, race[winner])
    assert re.match(rf"You picked B\..* B is {winner}\.", race._repr_mimebundle_()["text/plain"])


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "Claude here.\nCo-Authored-By: Claude <a@anthropic.com>",
            "[agent] here.\nCo-Authored-By: [agent] <a@[agent].com>",
        ),
        ("I'm GPT-5.1, made by OpenAI.", "I'm [agent], made by [agent]."),
        ("Claude Code cannot do that.", "[agent] cannot do that."),
        ("```\nx = 1  # claude-x-1 was here\n```", "```\nx = 1  # [agent] was here\n```"),
        ("Gemini follows Taurus.", None),
        ("```\nimport openai\nask(model='claude-x-1')\n```", None),
    ],
)
def test_who_speaks_is_taken_out_and_what_is_said_stays(said, shown):
    turn = Turn("claude", "Claude Code", "Follow CLAUDE.md", ".")
    turn.model = "claude-x-1"
    assert Anonymiser([turn])(said) == (shown or said)


def test_a_failure_gives_nothing_away(client):
    race = client.compare(
        NAMES, "os.environ['NAME'] == 'yak' and os._exit(1); say('x')", blind=True
    )
    assert not re.search(TELLS, repr(race._repr_mimebundle_()))


def test_the_order_is_random_and_a_race_has_one_vote(client):
    races = [client.compare(NAMES, "say(os.environ['NAME'])", blind=True) for _ in range(20)]
    firsts = [race["A"].text for race in races]
    assert set(firsts) == set(NAMES)
    for race in races:
        race.pick("A").pick("A")
    with pytest.warns(UserWarning, match="one vote"):
        race.pick("B")
    with pytest.raises(acp.BadInput, match="Pick one of A, B"):
        race.pick("yak")
    votes = acp.Client().votes()
    assert votes.wins.to_dict() == {name: firsts.count(name) for name in NAMES}
    assert votes.races.tolist() == [20, 20]
    assert ((votes.ci_low < votes.win_rate) & (votes.win_rate < votes.ci_high)).all()


def test_a_recording_keeps_the_order_and_the_vote(client):
    cards = set()
    for mode in ("auto", "auto", *["replay"] * 8):
        with client.recording("answers.jsonl", mode):
            race = client.compare(NAMES, PROMPT, blind=True)
        cards.add(race._repr_mimebundle_()["text/plain"])
        race.pick("A")
    assert (len(cards), client.votes().wins.sum()) == (1, 1)


def test_it_needs_several_agents(client, kernel):
    for call in (client.compare, client.ask):
        with pytest.raises(acp.BadInput, match="blind"):
            call("yak", "say('x')", blind=True)
    assert "several agents" in kernel.run("%acp demo --blind help").error


def test_a_button_votes_after_the_cell_has_ended(client, kernel):
    kernel.run(register(*NAMES))
    run = kernel.run(CELL, live=True)
    sent = json.dumps([m["content"] for m in run.messages if m["msg_type"] != "execute_input"])
    assert "Hidden until all have finished" in sent
    assert not re.search(TELLS, re.sub(r"<style.*?</style>", "", sent))
    run.click("Pick B")
    run.until(lambda message: "You picked B" in str(message["content"]))
    assert client.votes().wins[kernel.value("list(race)[1]")] == 1
    kernel.run("race.pick('B');", cell_id="pick")
    kernel.run(CELL)
    assert "No vote was counted" in kernel.run('race.pick("B");  # tidied', cell_id="pick").text
    assert client.votes().wins.sum() == 1


def test_a_pick_cell_that_runs_again_votes_for_nothing_unseen(client, folder, kernel):
    def run_all(kernel, pick="race.pick('A');"):
        kernel.run(register(*NAMES))
        kernel.run(CELL, cell_id="race")
        return kernel.run(pick, cell_id="pick").text

    assert not run_all(kernel)
    assert "No vote was counted" in run_all(kernel)
    restarted = Kernel(folder)
    try:
        restarted.run(LOAD)
        assert "No vote was counted" in run_all(restarted)
        assert restarted.value("list(race)") == ["A", "B"]
        assert client.votes().wins.sum() == 1
        assert not restarted.run("race.pick('A');", cell_id="new").text
    finally:
        restarted.close()
    assert client.votes().wins.sum() == 2
