import json
import sys

import pytest

import acp_magic as acp
from acp_magic.core.events import Notice, Text, Thought
from tests.support.helpers import SUPPORT, eventually, is_running, make_program

STAND_IN = SUPPORT / "per_turn_agent.py"
BUILT_IN = pytest.mark.parametrize("agent", ["forge", "warp", "zcode"])


def once(client, code, *arguments):
    command = [sys.executable, "-S", "-c", f"import os, sys, time\n{code}", *arguments]
    client.register_agent(acp.Agent("once", command, transport="exec"))
    return client.manager.spawn("once")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Installs the stand-ins. They keep their conversations here."""
    for name in ("forge", "oz", "zcode"):
        make_program(
            tmp_path / "bin" / name, f'exec "{sys.executable}" -S "{STAND_IN}" {name} "$@"'
        )
    (tmp_path / "store").mkdir()
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("STORE", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.mark.parametrize("prompt", ['$(touch ran) "a"\n{scratch} {prompt} 日本', "!touch ran; `x`"])
def test_the_prompt_is_one_argument_and_the_input_is_closed(client, prompt, folder):
    session = once(client, "print(ascii([*sys.argv[1:], sys.stdin.read()]))", "-p", "{prompt}")
    assert session.ask(prompt).text == ascii(["-p", prompt, ""])
    assert list(folder.iterdir()) == []


def test_the_prompt_is_never_a_flag(client):
    session = once(client, "print(sys.argv[1:])", "{prompt}", "--text={prompt}")
    assert session.ask("--yolo").text == "[' --yolo', '--text=--yolo']"


def test_with_no_conversation_id_it_is_given_a_transcript(client):
    session = once(client, "print('Miso' in sys.argv[1], sys.argv[1][-4:])", "{prompt}")
    assert session.ask("My cat is Miso.").text == "True iso."
    assert [session.ask("Who?").text for _ in range(2)] == ["True Who?"] * 2


def test_the_answer_is_cleaned_and_a_silence_is_no_stall(client):
    code = r"time.sleep(1); os.write(1, b'\n50%\r\x1b[K\x1b[1mOne\x1b[0m\r\n\n  two \xff')"
    assert once(client, code).ask("Go", stall_timeout=0.5).text == "One\n\n  two \ufffd"


def test_failures(client):
    with pytest.raises(acp.AgentExited, match=r"(?s)code 1.*Broken") as caught:
        once(client, "print('Half', flush=True); sys.exit('Broken')").ask("Go")
    assert (caught.value.exit_code, caught.value.reply.text) == (1, "Half")
    with pytest.raises(acp.AgentFailed, match=r"(?s)without an answer.*No credit"):
        once(client, "sys.stderr.write('No credit')").ask("Go")
    with pytest.raises(acp.AgentTimeout):
        once(client, "time.sleep(100)").ask("Go", timeout=0.3)


def test_cancel_and_kill_end_the_turns_process(client):
    session = once(client, "print(os.getpid(), flush=True); time.sleep(100)")
    reply = session.ask("Go", on_event=lambda e: isinstance(e, Text) and session.cancel())
    assert (reply.status, is_running(int(reply.text))) == ("cancelled", False)
    events = []
    running = session.submit("Go", on_event=events.append)
    [said] = eventually(lambda: [event for event in events if isinstance(event, Text)])
    assert session.pid == int(said.text)
    session.kill()
    assert not is_running(int(said.text))
    with pytest.raises(acp.AgentExited, match="killed"):
        running.result()


@BUILT_IN
def test_a_conversation_continues_by_id_and_outlives_errors(client, agent, store):
    session = client.manager.spawn(agent)
    assert json.loads(session.ask("One\n{x}", allow_all=True).text) == ["One\n{x}"]
    with pytest.raises(acp.AcpError, match="Too spicy") as caught:
        session.ask("fail", allow_all=True)
    assert caught.value.reply.text == ""
    for prompt, reason in (("x" * 3_000_000, "too many"), ("a\0b", "NUL")):
        with pytest.raises(acp.BadInput, match=reason):
            session.ask(prompt, allow_all=True)
    prompts = json.loads(session.ask("--help", allow_all=True).text)
    assert [prompt.strip() for prompt in prompts] == ["One\n{x}", "--help"]

    [stored] = store.iterdir()
    reply = client.ask(agent, "Three", resume=stored.name, allow_all=True)
    assert json.loads(reply.text) == [*prompts, "Three"]


@pytest.mark.parametrize("agent", ["forge", "warp"])
def test_those_that_cannot_ask_need_consent_and_show_their_tools(client, agent, store):
    with pytest.raises(acp.AcpError, match="--allow-all"):
        client.ask(agent, "Go")
    assert list(store.iterdir()) == []
    command, edit = client.ask(agent, "Go", allow_all=True).tool_calls
    assert (command.kind, command.command, command.status) == ("execute", "ls -l", "completed")
    assert (edit.kind, edit.paths, edit.decision) == ("edit", ["a.py"], "unasked")
    with pytest.raises(acp.LoginRequired, match="login"):
        client.ask(agent, "Go", allow_all=True, env={"SIGNED_OUT": "1"})


def test_forge_tells_of_an_id_that_it_does_not_know(client, store):
    reply = client.ask("forge", "Go", resume="unknown", allow_all=True)
    assert any(isinstance(event, Notice) and "new one" in event.text for event in reply.events)


def test_warp_takes_a_model(client, store):
    reply = client.ask("warp:big", "Go", allow_all=True)
    assert Thought("I am big.") in reply.events


def test_zcode_is_read_only_without_consent(client, store, folder):
    session = client.manager.spawn("zcode")
    session.ask("write")
    assert not (folder / "written").exists()
    assert json.loads(session.ask("write", allow_all=True).text) == ["write", "write"]
    assert (folder / "written").exists()
    assert session.ask("/help").text == "Commands: /help"
