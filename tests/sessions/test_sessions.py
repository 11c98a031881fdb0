"""The manager, and conversations that outlive a process."""

import json

import pytest

import acp_magic as acp
from tests.support.helpers import eventually, is_running

RESUMES = "HELLO['agentCapabilities'] = {'loadSession': True}\n"
MODELS = """
SESSION["configOptions"] = [{"id": "m", "category": "model", "currentValue": "small", "options": [
    {"group": "g", "options": [{"value": "small", "name": "S"}, {"value": "large", "name": "L"}]}]}]
"""


def test_spawn_list_get_and_kill(client, fake):
    first, second, demo = map(client.manager.spawn, ["fake", "FAKE", "demo"])
    assert client.manager.sessions() == [first, second, demo]
    assert client.manager.get(first.id) is first
    assert first.alive
    assert first.created_at <= second.created_at
    client.manager.kill(first.id)
    assert not is_running(first.pid)
    assert client.manager.kill("fake") == [second]
    assert client.manager.kill_all() == [demo]
    assert not any(is_running(session.pid) for session in (second, demo))


def test_a_killed_session_stays_dead(session):
    running = session.submit("say('a'); time.sleep(60)")
    waiting = session.submit("say('b')")
    eventually(lambda: session.conversation.history.stored_as is None and session.busy)
    session.kill()
    for attempt in (running.result, waiting.result, lambda: session.ask("say('c')")):
        with pytest.raises(acp.AgentExited, match=r"was killed\. Start another"):
            attempt()


def test_events(client, fake):
    heard = []
    stops = [
        client.manager.on(name, lambda session, value, name=name: heard.append((name, value)))
        for name in ("stdout", "stderr", "exit", "error")
    ]
    stops.append(client.manager.on("stdout", lambda *_: 1 / 0))
    script = "say('hi'); print('oops', file=sys.stderr); os._exit(3)"
    reply = client.ask("fake", script, no_raise_error=True)
    eventually(lambda: ("exit", 3) in heard)
    assert '"hi"' in "".join(value for name, value in heard if name == "stdout")
    assert "".join(value for name, value in heard if name == "stderr") == "oops\n"
    assert ("error", reply.error) in heard
    for stop in stops:
        stop()
    heard.clear()
    client.ask("fake", "say('a')")
    assert heard == []


def test_environment_arguments_and_folder_stay_with_the_session(client, fake, folder, monkeypatch):
    fake(drop_env=["NESTED"])
    (folder / "my data").mkdir()
    for name, value in {"INHERITED": "a", "NESTED": "1", "HOME": str(folder)}.items():
        monkeypatch.setenv(name, value)
    session = client.manager.spawn("fake", cwd="~/my data", env={"EXTRA": "b c"}, args=["-x", "$y"])
    session.close()
    script = "say(json.dumps([os.getcwd(), sys.argv[1:], dict(os.environ)]))"
    cwd, arguments, env = json.loads(session.ask(script).text)
    assert (cwd, arguments) == (str(folder / "my data"), ["-x", "$y"])
    assert (env["INHERITED"], env["EXTRA"], env.get("NESTED")) == ("a", "b c", None)


def test_ask_is_fresh_unless_named(client, fake):
    count = "say(str(len(received)))"
    assert client.ask("fake", count).text == client.ask("fake", count).text
    first, second = (client.ask("fake", count, session="work") for _ in range(2))
    assert first.session is second.session
    assert int(second.text) == int(first.text) + 1
    assert client.ask("fake", count, session="work", new=True).text == first.text
    assert first.session.killed


def test_a_session_does_not_follow_or_ignore_a_change_of_folder(client, fake, folder, monkeypatch):
    client.ask("fake", "say('a')", session="s")
    monkeypatch.chdir(folder.parent)
    with pytest.raises(acp.BadInput, match="has moved"):
        client.ask("fake", "say('a')", session="s")
    with pytest.raises(acp.BadInput, match="--new"):
        client.ask("fake", "say('a')", session="s", cwd=".")
    client.ask("fake", "say('a')", session="s", cwd=folder)
    assert client.ask("fake", "say(os.getcwd())", session="s").text == str(folder)


def test_after_a_crash_the_next_prompt_carries_a_transcript_once(session):
    session.ask("say('first answer')")
    with pytest.raises(acp.AgentExited):
        session.ask("say('half'); os._exit(1)")
    revived = session.ask("say(heard)")
    assert '"assistant": "first answer"' in revived.text
    assert '"assistant": "half", "status": "failed"' in revived.text
    assert "from a transcript" in revived._repr_mimebundle_()["text/plain"]
    assert session.ask("say(heard)").text == "say(heard)"


def test_an_idle_session_is_resumed_without_its_replayed_answers(client, fake, wire):
    fake(f"""{RESUMES}
def answer(message, usual=answer):
    if message["method"] == "session/load":
        say("old answer")
    usual(message)
""")
    session = client.ask("fake", "say('old answer')").session
    session.close()
    assert session.ask("say(heard)").text == "say(heard)"
    assert "session/load" in [message["method"] for message in wire()]


def test_a_resume_that_fails_falls_back_on_a_transcript(client, fake):
    fake(f"""{RESUMES}
def answer(message, usual=answer):
    if message["method"] == "session/load":
        return raw(frame(id=message["id"], error={{"code": -32002, "message": "gone"}}))
    usual(message)
""")
    session = client.ask("fake", "say('old answer')").session
    session.close()
    assert "old answer" in session.ask("say(heard)").text


def test_at_most_eight_sit_idle(client, fake):
    sessions = [client.ask("fake", f"say('answer {n}')").session for n in range(10)]
    assert [session.alive for session in sessions] == [False] * 2 + [True] * 8
    assert "answer 0" in sessions[0].ask("say(heard)").text


def test_choosing_a_model(client, fake, wire):
    fake(MODELS)
    session = client.manager.spawn("fake")
    assert session.ask("say('a')").metrics["model"] == "small"
    with pytest.raises(acp.BadInput, match=r"no model 'larg'\. Did you mean large"):
        session.ask("say('a')", model="larg")
    assert session.ask("say('a')").metrics["model"] == "small"
    session.ask("say('a')", model="large")
    assert session.ask("say('a')").metrics["model"] == "large"
    assert [m["params"]["value"] for m in wire() if "config" in m["method"]] == ["large"]


def test_a_model_that_cannot_be_honoured_is_refused_before_the_prompt(client, fake, wire):
    with pytest.raises(acp.BadInput, match="no way to take --model"):
        client.ask("fake:large", "say('a')")
    assert "session/prompt" not in [message["method"] for message in wire()]


def test_sign_in(client, fake, folder):
    fake(
        """
HELLO["authMethods"] = [{"id": "web", "name": "Web"}]
def answer(message, usual=answer):
    if message["method"] == "session/new" and not os.path.exists("signed-in"):
        return raw(frame(id=message["id"], error={"code": -32000, "message": "Who are you?"}))
    usual(message)
""",
        login="fake login",
    )
    with pytest.raises(acp.LoginRequired, match=r"Who are you\?\n.*: fake login"):
        client.ask("fake", "say('a')", session="s")
    (folder / "signed-in").touch()
    assert client.ask("fake", "say(heard)", session="s").text == "say(heard)"


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        (" \n", {}, "prompt is empty"),
        (None, {}, "must be a string"),
        pytest.param("x" * 10_000_001, {}, "limit is 10,000,000", id="huge"),
        ("hi", {"cwd": "nowhere"}, "nowhere is not one"),
        ("hi", {"timout": 1}, "Did you mean timeout"),
        ("hi", {"timeout": -1}, "above 0"),
        ("hi", {"allow_all": "no"}, "True or False"),
        ("hi", {"args": "--flag"}, "list of strings"),
        ("hi", {"env": ["NOVALUE"]}, "NAME=VALUE"),
    ],
)
def test_bad_input_starts_nothing(client, fake, prompt, options, message):
    with pytest.raises(acp.BadInput, match=message):
        client.ask("fake", prompt, **options)
    assert client.manager.sessions() == []


def test_limits_given_to_spawn_hold_for_its_prompts(client, fake):
    session = client.manager.spawn("fake", timeout=2)
    with pytest.raises(acp.AgentTimeout, match="after 2 s"):
        session.ask("cancelled.wait()")


def test_a_prompt_from_inside_its_own_turn_is_refused_unless_it_can_wait(session):
    later = []

    def on_permission(_):
        later.append(session.submit("say('later')"))
        with pytest.raises(acp.BadInput, match="wait for ever"):
            session.ask("say('never')")
        return True

    assert session.ask("run('ls')", on_permission=on_permission).text == "allowed"
    assert later[0].result().text == "later"


def test_a_secret_is_in_no_error(client, fake):
    with pytest.raises(acp.AgentExited, match=r"bad \[redacted:MY_KEY\]"):
        client.ask(
            "fake",
            "os.write(2, b'bad ' + os.environb[b'MY_KEY']); os._exit(1)",
            env={"MY_KEY": "sk-123456"},
        )
