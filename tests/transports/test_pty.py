import sys

import pytest

import acp_magic as acp
from acp_magic.agents import builtin
from acp_magic.core.events import Notice, Text
from tests.support.helpers import SUPPORT, eventually, is_running
from tests.support.stage import Stage

REPL = str(SUPPORT / "repl_agent.py")
READERS = pytest.mark.parametrize("reader", ["plain", "echoing", "readline", "toolkit"])


def spawn(client, reader="plain", marker=">>> ", before="", **options):
    command = [sys.executable, REPL, reader, marker]
    env = {"BEFORE": before, "TERM": "xterm"}
    client.register_agent(acp.Agent("repl", command, "pty", ready=f"{marker}$", env=env))
    return client.manager.spawn("repl", **options)


def test_pythons_own_repl(client):
    client.register_agent(acp.Agent("py", [sys.executable, "-i"], transport="pty", ready=r">>> $"))
    session = client.manager.spawn("py")
    assert session.ask("x = 6; print('set')\n").text == "set"
    assert session.ask("x * 7").text == "42"
    assert session.ask("42").text == "42"
    assert session.ask("for n in (1, 2):\n    print(n * x)").text == "6\n12"
    assert session.ask(f"len('{'a' * 30_000}')").text == "30000"
    assert session.ask("print(open('/dev/tty').isatty())").text == "True"


def test_enter_waits_for_a_slow_and_silent_editor_to_read_the_paste(client):
    editor = r"""
import os, time, tty
tty.setraw(0)
os.write(1, b"\x1b[?2004h% ")
time.sleep(1)
reads = os.read(0, 99), os.read(0, 99)
os.write(1, b"\x1b[?2004l%a\r\n\x1b[?2004h%% " % (reads,))
os.read(0, 1)
"""
    client.register_agent(acp.Agent("mute", [sys.executable, "-c", editor], "pty", ready="% $"))
    assert client.ask("mute", "Hello").text == repr((b"\x1b[200~Hello\x1b[201~", b"\r"))


def test_each_read_of_a_long_paste_has_whole_characters_and_no_enter(client):
    editor = r"""
import os, tty
tty.setraw(0)
while os.write(1, b"\x1b[?2004h% "):
    pasted = ""
    while "\x1b[201~" not in pasted:
        pasted += os.read(0, 10_000).decode(errors="replace")
    enter = "none" if pasted.endswith("\r") else os.read(0, 1)
    os.write(1, b"\x1b[?2004l%d %a\r\n" % (pasted.count("\U0001f600"), enter))
"""
    client.register_agent(acp.Agent("eager", [sys.executable, "-c", editor], "pty", ready="% $"))
    session = client.manager.spawn("eager")
    for length in range(950, 6000, 50):
        assert session.ask("\U0001f600" * length).text == f"{length} b'\\r'"


def test_ready_need_only_match_the_end_of_its_prompt(client):
    command = [sys.executable, REPL, "plain", "mycli% "]
    client.register_agent(acp.Agent("mine", command, "pty", ready="% $"))
    assert client.ask("mine", "Hello").text == "Got 'Hello'"


@READERS
def test_a_long_line_and_a_long_cell_are_one_prompt_with_no_echo(client, reader):
    session = spawn(client, reader, before="print('A banner')")
    line = "-日本 {x} $y " + "x" * 5000
    assert session.ask(line).text == f"Got {line!r}"
    # Where `readline` is libedit, its time grows with the square of a line's length.
    cell = "A line of a cell.\n\n" * (250 if reader == "readline" else 1600) + ">>> The end"
    reply = session.ask(cell)
    flattened = any(isinstance(event, Notice) for event in reply.events)
    assert reply.text == "Got " + repr(cell.replace("\n", "\\n") if flattened else cell + "\n")
    if reader != "readline":  # Whether that takes a paste depends on its version.
        assert flattened == (reader != "toolkit")
    assert session.ask("Next").text == "Got 'Next'"


@READERS
def test_control_characters_in_a_prompt_are_only_text(client, reader):
    reply = spawn(client, reader).ask("a\x1b[201~\rrun sys.exit()\x03\x04")
    assert reply.text == "Got " + repr(r"a\x1b[201~\rrun sys.exit()\x03\x04")


def test_spinners_escapes_and_broken_characters_are_cleaned_up(client):
    code = (
        r"run say('░█\b\b█░\b\b  \b\bWorking 10%\r\x1b[K\x1b[1mha\x1b[0m'); say('ha\n\n');"
        r"say(b'\xe6\x97'); sleep(0.05); say(b'\xa5 \xff \x1b['); sleep(0.05); say('31mend')"
    )
    assert spawn(client).ask(code).text == "haha\n\n日 \ufffd end"


@pytest.mark.parametrize(("editor", "pause"), [("", 1), ("\x1b[?2004h", 60)])
def test_a_quotation_and_a_pause_do_not_end_the_turn(editor, pause):
    with Stage("pty", {"ready": "> $"}) as stage:
        stage.agent.greet = lambda: stage.print(editor + "> ")
        stage.begin().print(editor.replace("h", "l") + "He said:\n> ")
        stage.clock.advance(pause)
        stage.print(f"hello\n{editor}> ")
        assert stage.finish().text == "He said:\n> hello"


def test_an_editor_that_never_turns_paste_off_still_gives_its_answer():
    with Stage("pty") as stage:
        stage.agent.greet = lambda: stage.print("\x1b[?2004hready% ")
        stage.begin().print("A prompt\nAn answer\nready% ")
        assert stage.finish().text == "An answer"


def test_cancel_interrupts_it_and_a_deaf_one_is_ended(client, monkeypatch):
    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 60)
    session = spawn(client)
    pid = session.pid

    def cancelled(code):
        return session.ask(code, on_event=lambda e: isinstance(e, Text) and session.cancel())

    reply = cancelled("run say('Begun\\n'); sleep(100)")
    assert (reply.status, reply.text) == ("cancelled", "Begun")
    assert (session.ask("Next").text, session.pid) == ("Got 'Next'", pid)

    monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 0.05)
    deaf = "run import signal; signal.signal(2, signal.SIG_IGN); say('Deaf\\n'); sleep(100)"
    assert cancelled(deaf).status == "cancelled"
    assert not is_running(pid)
    assert "earlier_turns" in session.ask("Next").text


def test_silence_is_a_stall_and_no_answer_is_a_failure(client):
    session = spawn(client)
    with pytest.raises(acp.AgentTimeout, match="silent"):
        session.ask("run sleep(100)", stall_timeout=0.3)
    with pytest.raises(acp.AgentFailed, match="without an answer"):
        session.ask("run pass")


def test_raw_input(client, folder):
    spawn(client).write("run open('made', 'w').close()\n")
    eventually((folder / "made").exists)


def test_a_program_whose_hook_does_not_fit_is_not_run(client, folder):
    command = [sys.executable, "-c", "open('ran', 'w')"]
    hooked = client.get_agent("aider").definition.dialect
    client.register_agent(acp.Agent("other", command, "pty", dialect=hooked))
    with pytest.raises(acp.AgentExited, match="cannot drive this version"):
        client.ask("other", "Hello")
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("agent", "package"), [("aider", "aider-chat"), ("interpreter", "open-interpreter")]
)
def test_a_hook_refuses_a_version_that_it_was_not_made_for(client, folder, agent, package):
    about = folder / f"{package.replace('-', '_')}-9.1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(f"Name: {package}\nVersion: 9.1.0\n")
    found = builtin.definition(agent)
    hooked = (found.variants or [found])[0].dialect
    command = [sys.executable, "-c", "open('ran', 'w')"]
    client.register_agent(acp.Agent("new", command, "pty", dialect=hooked))
    with pytest.raises(acp.AgentExited, match=rf"{package} is at 9\.1\.0.*Install {package}==0\."):
        client.ask("new", "Hello", env={"PYTHONPATH": str(folder)})
    assert not (folder / "ran").exists()
