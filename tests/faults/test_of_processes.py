"""Agents that do not start, do not finish or do not go away."""

import gc
import json
import os
import shlex
import signal
import threading
import tracemalloc

import psutil
import pytest

import acp_magic as acp
from acp_magic.agents import builtin, search
from tests.support.helpers import SCRIPTED, eventually, is_running, make_program
from tests.support.routes import FRAMED, TRANSPORTS

on = pytest.mark.on

# It outlives its input, and starts a child, a child in its own session, and a daemon.
FAMILY = """
os.environ["AFTER"] = "time.sleep(120)"
child = subprocess.Popen(["sleep", "120"])
detached = subprocess.Popen(["sleep", "120"], start_new_session=True)
orphan = "sleep 120 >/dev/null & echo $!"
daemon = subprocess.check_output(orphan, shell=True, start_new_session=True)
family = json.dumps([os.getpid(), child.pid, detached.pid, int(daemon)])
"""
SOURCE = os.path.join(*acp.__path__, "*")
#: Each is kept, for the metrics.
MOST_BYTES_OF_A_REPLY = 10_000
STUBBORN = "signal.signal(signal.SIGTERM, signal.SIG_IGN)"
REFUSALS = {
    "acp": "fail({'code': -32000, 'message': 'Who are you?'})",
    "claude": "end(is_error=True, result='Who are you?', api_error_status=401)",
    "codex": "end('failed', error={'message': 'Who are you?', 'codexErrorInfo': 'unauthorized'})",
    "hooked": "raw(tell(failed='Who are you?', signed_out=True)); cancelled.wait()",
}


def test_an_exit_is_reported_at_once_although_a_grandchild_holds_its_output(route):
    script = "subprocess.Popen(['sleep', '600'], start_new_session=True)"
    with pytest.raises(acp.AgentExited, match="code 7") as caught:
        route.ask(rf"{script}; say('half\n'); os.write(2, b'boom'); os._exit(7)")
    error = caught.value
    assert (error.exit_code, error.reply.text.split()[0]) == (7, "half")
    assert "boom" in str(error)
    assert route.ask("say('again')").text == "again"


def test_an_exit_during_start_up(route, fake, folder):
    fake("os.path.exists('mended') or sys.exit('bad config')")
    with pytest.raises(acp.AgentExited, match=r"(?s)code 1.*bad config"):
        route.ask("say('a')")
    (folder / "mended").touch()
    assert route.ask("say('a')").text == "a"


# The other two have no handshake.
@on(*FRAMED, "pty")
def test_an_agent_that_waits_for_a_login_code_meets_a_deadline(route, fake):
    fake("raw('Paste the code: '); time.sleep(120)", login="fake login")
    for seconds in (0.3, 1, 3, 10, 30):  # Until it has had the time to print.
        with pytest.raises(acp.AgentTimeout, match=r"(?s)did not start.*fake login") as caught:
            route.ask("say('a')", stall_timeout=seconds)
        if "Paste the code:" in str(caught.value):
            return
    pytest.fail("what it printed is not shown")


def test_only_a_real_refusal_asks_for_a_sign_in(route, fake, transport):
    offers = "HELLO['authMethods'] = [{'id': 'web', 'name': 'Web'}]" * (transport == "acp")
    fake(offers, login="fake login", signed_out_pattern=None if transport in FRAMED else "Who are")
    assert route.ask("say('Sign in if you like')").status == "ok"
    with pytest.raises(acp.LoginRequired, match=r"(?s)Who are you\?.*fake login"):
        route.ask(REFUSALS.get(transport, "os.write(2, b'Who are you?'); os._exit(1)"))
    assert route.ask("say('back')").text == "back"


def test_a_script_under_nvm_is_found_and_gets_its_node(route, fake, tmp_path, monkeypatch):
    in_home = [folder for folder in search._USUAL_FOLDERS if folder.startswith("~")]
    monkeypatch.setattr(search, "_USUAL_FOLDERS", in_home)
    monkeypatch.delenv("ACP_MAGIC_PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    nvm = tmp_path / ".nvm/versions/node/v24.1.0/bin"
    make_program(nvm / "node", f"exec {shlex.join(SCRIPTED)}")
    make_program(nvm / "mine", "").write_text("#!/usr/bin/env node\n")
    fake(command=["mine"])
    assert route.ask("say('found')").text == "found"


def test_kill_ends_every_descendant(route, transport):
    pids = json.loads(route.ask(FAMILY + "say(family)").text)
    if transport != "exec":  # Its family went with its turn.
        assert all(map(is_running, pids))
    route.kill()
    assert not any(map(is_running, pids))


@pytest.mark.parametrize("ending", ["shutdown", "restart", "sigkill", "sigkill with a worker"])
def test_nothing_outlives_the_kernel(everyone, folder, ending):
    """One agent on each transport, all in mid-turn."""
    kernel = everyone(FAMILY + STUBBORN * (ending == "sigkill"))
    script = "open(DIALECT, 'w').write(family); time.sleep(120)"
    (temporary := folder / "temporary").mkdir()
    kernel.run(f"import tempfile; tempfile.tempdir = {str(temporary)!r}")
    kernel.run("for agent in acp.available_agents(): agent.definition.env['S'] = '{scratch}'")
    for name in TRANSPORTS:
        assert not kernel.run(f"%acp on-{name} --bg {script}").error
    pids = []
    for file in (folder / name for name in TRANSPORTS):
        pids += json.loads(eventually(lambda file=file: file.exists() and file.read_text(), 50))
    kernel.run("import os, time, warnings; warnings.filterwarnings('ignore', '.*use of fork')")
    worker = "worker" in ending and kernel.value("os.fork() or time.sleep(120) or os._exit(0)")
    assert all(map(is_running, pids))
    assert len(os.listdir(temporary)) == len(TRANSPORTS)
    try:
        if ending == "shutdown":
            kernel.manager.shutdown_kernel()
        elif ending == "restart":
            kernel.manager.restart_kernel(now=True)
        else:
            os.kill(kernel.value("os.getpid()"), signal.SIGKILL)
        eventually(lambda: not any(map(is_running, pids)) and not os.listdir(temporary), 50)
    finally:
        if worker:
            os.kill(worker, signal.SIGKILL)


def test_a_variable_that_would_stop_it_is_not_inherited(route, fake, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    fake("assert 'CLAUDECODE' not in os.environ", drop_env=builtin.definition("claude").drop_env)
    assert route.ask("say('started')").text == "started"


def test_timeouts_and_crashes_leak_nothing(route, transport, monkeypatch):
    me = psutil.Process()

    def held():
        return threading.active_count(), me.num_fds(), len(me.children())

    def time_out(times):
        for _ in range(times):
            reply = route.ask("cancelled.wait()", timeout=0.001, no_raise_error=True, quiet=True)
            assert reply.status == "timeout"

    before = held()
    if transport == "pty":  # Ctrl-C may come before the prompt has been read.
        monkeypatch.setattr("acp_magic.turns.driver.CANCEL_GRACE_S", 0.05)
    route.ask("say('started')")
    time_out(1)
    # Without a protocol, a timeout may cost a process.
    times = 200 if transport in FRAMED else 8
    tracemalloc.start()
    try:
        time_out(times)
        gc.collect()
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, SOURCE)])
    finally:
        tracemalloc.stop()
    assert 0 < sum(trace.size for trace in ours.traces) < times * MOST_BYTES_OF_A_REPLY
    assert route.ask("os._exit(1)", no_raise_error=True).status == "failed"
    route.kill()
    eventually(lambda: all(now <= then for now, then in zip(held(), before, strict=True)))


def test_it_works_only_in_the_folder_that_was_meant(route, folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (spaced := folder / "a b").mkdir()
    where = "say(os.getcwd())"
    with pytest.raises(acp.BadInput, match="nowhere is not one"):
        route.ask(where, cwd="nowhere")
    assert route.ask(where, cwd="a b").text == route.ask(where, cwd="~/a b").text == str(spaced)
    assert route.ask(where, new=True, cwd=".").text == str(folder)
    route.ask(where, new=True)
    monkeypatch.chdir(spaced)
    with pytest.raises(acp.BadInput, match="has moved"):
        route.ask(where)


# Detection comes before any transport.
@on("acp")
def test_an_unrelated_program_of_the_same_name_is_sent_no_prompt(route, folder, monkeypatch):
    monkeypatch.setenv("ACP_MAGIC_PATH", str(folder / "bin"))
    for program, agent in {"forge": "forge", "q": "amazon-q", "goose": "goose"}.items():
        make_program(folder / "bin" / program, f'echo "$@" >> {folder}/calls; echo "A tool 1.2"')
        with pytest.raises(acp.AgentNotFound):
            route.send("private words", agent, allow_all=True)
    assert set((folder / "calls").read_text().split()) <= {"--version", "--help"}
