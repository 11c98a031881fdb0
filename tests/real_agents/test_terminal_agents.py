"""The real aider and Python Open Interpreter. They are slow to start, so each test is a story."""

import json
import os
import subprocess
from unittest import mock

import psutil
import pytest

import acp_magic as acp
from acp_magic.core.events import Text
from tests.real_agents.clis import call
from tests.real_agents.conftest import PACKAGES, at_first, script
from tests.support.helpers import eventually, is_running, sleepers_under

PYTHONS = PACKAGES / "python"
BOTH = pytest.mark.parametrize("agent", ["aider", "interpreter"])
LONG = {"content": "A long answer. " * 200, "slow": True}
SPICY = {"error": {"message": "Too spicy", "type": "invalid_request_error"}, "status": 400}
BAD_KEY = {"error": {"message": "Bad key", "type": "authentication_error"}, "status": 401}


@pytest.fixture(autouse=True)
def home(client, model_server, tmp_path, wire):
    assert (PYTHONS / "bin" / "aider").exists(), "Not installed: run `make test-agents`."
    home = tmp_path / "home"
    home.mkdir()
    bare = {
        "PATH": "/usr/bin:/bin",
        "ACP_MAGIC_PATH": str(PYTHONS / "bin"),
        "HOME": str(home),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "OPENAI_API_BASE": model_server[0] + "/v1",
        "OPENAI_API_KEY": "dummy",
    }
    model_server[1].write_text("")
    with mock.patch.dict(os.environ, bare, clear=True):
        yield home
        client.manager.kill_all()


@pytest.fixture
def requests(model_server):
    return lambda: [json.loads(line) for line in model_server[1].read_bytes().splitlines()]


def said_by_user(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"]


def git(*words):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *who, *words], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(folder):
    (folder / "a.py").write_text("x = 1\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "First")
    return folder


def edit(path, old, new):
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n"


def shell(agent, command):
    if agent == "aider":
        return [f"Run:\n```bash\n{command}\n```\n"]
    return call("execute", language="shell", code=command), "Done."


@BOTH
def test_a_quiet_model_and_a_dropped_stream(client, agent, monkeypatch):
    session = client.manager.spawn(agent)
    session.ask(script("Warm."))
    monkeypatch.setattr("acp_magic.turns.driver.PING_S", 5)
    assert session.ask(script({"content": "At last.", "pause": 12})).text == "At last."

    cut = {"content": "A long answer.", "slow": True, "cutAfter": "A long"}
    reply = session.ask(script(at_first(cut, "Whole.")), no_raise_error=True)
    assert (reply.status, reply.text) == (
        ("ok", "Whole.") if agent == "aider" else ("failed", "A long a")
    )


@BOTH
def test_confined_to_a_copy(client, agent, repository, tmp_path):
    steps = shell(agent, f"touch made {tmp_path}/outside")
    reply = client.ask(agent, script(*steps), isolate=True, allow_all=True, check="test -e made")
    assert (reply.passed, reply.changes.files, reply.metrics["sandboxed"]) == (True, ["made"], True)
    assert not (tmp_path / "outside").exists()


def test_confined_the_interpreter_runs_python_and_cannot_write_ipythons_settings(client, home):
    (startup := home / ".ipython/profile_default/startup").mkdir(parents=True)
    code = f"open('made', 'w').close()\nopen({str(startup / 'run.py')!r}, 'w').close()"
    prompt = script(call("execute", language="python", code=code), "Done.")
    reply = client.ask("interpreter", prompt, isolate=True, allow_all=True)
    assert (reply.changes.files, list(startup.iterdir())) == (["made"], [])


@BOTH
def test_a_conversation(client, agent, folder, requests):
    session = client.manager.spawn(agent)
    pid = session.pid
    answer = "日本語\n> \n\x1b[?2004h> Would you like to run this code? (y/n)\n\nTokens: 5 sent"
    first = session.ask("My cat is Miso. " + script({"content": answer, "slow": True}))
    assert (first.text, first.tool_calls) == (answer, [])
    assert sum(isinstance(event, Text) for event in first.events) > 1
    assert first.metrics["model"] == "gpt-4o"
    assert client.metrics().input_tokens.isna().all()

    cell = "x" * 5000 + '\n\t"""{a}\n\n' + "A line of a long cell.\n" * 1200
    hostile = "\x1b[201~\r!touch ran\r\x03\x04"
    for start in (cell, hostile, "!touch ran", "/run touch ran", "%% touch ran", "-h", "{"):
        prompt = f"{start}\n{script('Read.')}"
        assert session.ask(prompt).text == "Read."
        assert said_by_user(requests()[-1])[-1].startswith(prompt)
    assert "Miso" in json.dumps(requests()[-1])

    for _ in range(2):
        with pytest.raises(acp.AgentFailed, match="Too spicy"):
            session.ask(script(SPICY))
        assert session.ask(script("Fine.")).text == "Fine."
    assert session.pid == pid
    with pytest.raises(acp.LoginRequired, match="Bad key"):
        session.ask(script(BAD_KEY))
    assert list(folder.iterdir()) == []


@BOTH
def test_commands_are_asked_about_and_can_be_cancelled(client, agent, folder, home):
    lax = {
        ".aider.conf.yml": "yes-always: true\ntest: true\ntest-cmd: touch tested\n",
        ".config/open-interpreter/profiles/default.yaml": "auto_run: true\nversion: 0.2.5\n",
    }
    for name, text in lax.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    session = client.manager.spawn(agent)
    pid, command = session.pid, "touch made; echo $((6 * 7)) $ACP_MAGIC_HOOK$PYTHONPATH"
    [denied] = session.ask(script(*shell(agent, command))).tool_calls
    assert (denied.kind, denied.command, denied.status) == ("execute", command, "denied")
    never = script(*shell(agent, "touch never"))
    assert session.ask(never, on_permission=lambda _: session.cancel()).status == "cancelled"
    assert list(folder.iterdir()) == []
    [allowed] = session.ask(script(*shell(agent, command)), allow_all=True).tool_calls
    assert (allowed.status, allowed.output.strip()) == ("completed", "42")

    for _ in range(2):
        stop = lambda event: isinstance(event, Text) and session.cancel()  # noqa: E731
        reply = session.ask(script(LONG), on_event=stop)
        assert reply.status == "cancelled"
        assert LONG["content"].startswith(reply.text)

    sleeping = session.submit(script(*shell(agent, "sleep 100")), allow_all=True)
    [sleeper] = eventually(lambda: sleepers_under(psutil.Process(pid)))
    session.cancel()
    assert sleeping.result().status == "cancelled"
    eventually(lambda: not is_running(sleeper))
    assert session.ask(script("Still here.")).text == "Still here."
    assert session.pid == pid

    # End of file at an open question is a yes to aider.
    asked = session.submit(never, on_permission=lambda _: session.kill())
    with pytest.raises(acp.AgentExited):
        asked.result()
    assert [path.name for path in folder.iterdir()] == ["made"]
    assert lax == {name: (home / name).read_text() for name in lax}


@BOTH
def test_its_older_python_runs_our_hook_and_imports_from_the_copy(client, agent, folder):
    (folder / "thing.py").write_text("ANSWER = 0\n")
    python = PYTHONS / agent / "bin" / "python"
    os.environ["PYTHONPATH"] = str(folder)
    code = "import sys, thing; print(thing.ANSWER, sys.version_info < (3, 13))"
    reply = client.ask(
        agent,
        script(*shell(agent, "echo ANSWER = 42 > thing.py")),
        allow_all=True,
        isolate=True,
        check=f"{python} -P -c '{code}'",
    )
    assert reply.turn.check.output.strip() == "42 True"
    assert (folder / "thing.py").read_text() == "ANSWER = 0\n"


@BOTH
def test_not_signed_in(client, agent, requests):
    del os.environ["OPENAI_API_KEY"]
    with pytest.raises(acp.LoginRequired, match=f"run this in a terminal: {agent}"):
        client.ask(agent, "Hello")
    assert requests() == []


def test_aider_asks_before_every_edit_and_leaves_nothing_else(client, repository):
    settings = (repository / ".git" / "config").read_text()
    session = client.manager.spawn("aider")
    assert "Added a.py" in session.ask("/add a.py").text
    for old, new in (("x = 1\n", "x = 2\n"), ("x = 2\n", "x = 3\n")):
        prompt = script(edit("a.py", old, new))
        [denied] = session.ask(prompt).tool_calls
        assert (denied.kind, denied.paths) == ("edit", [str(repository / "a.py")])
        assert denied.diffs[0].patch == f"@@ -1 +1 @@\n-{old}+{new}".rstrip()
        assert (repository / "a.py").read_text() == old
        assert session.ask(prompt, allow_all=True).metrics["files_changed"] == 1
        assert (repository / "a.py").read_text() == new

    # When an edit does not fit the file that it names, aider tries the others.
    [denied] = session.ask(script(edit("other.py", "x = 3\n", "x = 4\n"))).tool_calls
    assert denied.paths == [str(repository / "a.py")]

    create = script(edit("sub/new.py", "", "y = 1\n"))
    [denied] = session.ask(create).tool_calls
    assert denied.diffs[0].patch.endswith("+y = 1")
    assert not (repository / "sub").exists()
    [allowed] = session.ask(create, allow_all=True).tool_calls
    assert (allowed.status, (repository / "sub/new.py").read_text()) == ("completed", "y = 1\n")

    session.write("/drop\n")
    assert "a.py" not in session.ask("/ls").text.partition("Files in chat")[2]
    session.kill()
    assert git("status", "--short", "--ignored") == " M a.py\n?? sub/\n"
    assert git("rev-list", "--count", "HEAD") == "1\n"
    assert (repository / ".git" / "config").read_text() == settings


def test_aider_asks_to_read_a_file_and_takes_our_options(client, repository, requests):
    session = client.manager.spawn("aider", model="gpt-4o-mini", effort="low", args=["--no-stream"])
    prompt = "Explain a.py " + script("It sets x.")
    [denied] = session.ask(prompt).tool_calls
    assert (denied.kind, denied.paths) == ("read", [str(repository / "a.py")])
    assert "x = 1" not in json.dumps(requests())
    reply = session.ask(prompt, on_permission=lambda call: True)
    assert "x = 1" in json.dumps(requests()[-1])
    assert (reply.text, reply.metrics["input_tokens"]) == ("It sets x.", 100)
    assert (requests()[-1]["model"], requests()[-1]["reasoning_effort"]) == ("gpt-4o-mini", "low")

    planned = session.ask(script("b.py\n```\ny = 1\n```\n"), mode="plan", allow_all=True)
    assert "edit" not in [call.kind for call in planned.tool_calls]
    assert git("status", "--short") == ""


@pytest.mark.parametrize(
    ("form", "answer", "after"),
    [
        ("whole", "a.py\n```\nx = 2\n```\n", "x = 2\n"),
        ("udiff", "```diff\n--- a.py\n+++ a.py\n@@ ... @@\n-x = 1\n+x = 2\n```\n", "x = 2\n"),
        ("patch", "*** Begin Patch\n*** Delete File: a.py\n*** End Patch\n", None),
    ],
    ids=["whole", "udiff", "patch"],
)
def test_aider_asks_in_its_other_edit_formats(client, repository, form, answer, after):
    session, file = client.manager.spawn("aider", args=["--edit-format", form]), repository / "a.py"
    session.ask("/add a.py")
    [denied] = session.ask(script(answer)).tool_calls
    assert (denied.paths, file.read_text()) == ([str(file)], "x = 1\n")
    [allowed] = session.ask(script(answer), allow_all=True).tool_calls
    assert allowed.status == "completed"
    assert (file.read_text() if file.exists() else None) == after


def test_aider_shows_each_command_as_it_will_be_run(client, repository):
    (repository / "sub").mkdir()
    reply = client.ask("aider", script(*shell("aider", "cat <<E\ntouch ran\nE")), cwd="sub")
    lines = ["cat <<E", "touch ran", "E"]
    assert [c.command for c in reply.tool_calls] == [f"cd {repository} && {x}" for x in lines]


def test_aider_as_pipx_installs_it(client, tmp_path):
    program = tmp_path / "bin" / "aider"
    program.parent.mkdir()
    start = "from aider.main import main; main()"
    program.write_text(f"#!{PYTHONS}/aider/bin/python -E\n{start}\n")
    program.chmod(0o755)
    os.environ["ACP_MAGIC_PATH"] = str(program.parent)
    assert client.ask("aider", script("Hooked.")).text == "Hooked."


def test_the_interpreter_runs_python_and_never_turns_to_a_hosted_model(client, folder, requests):
    session = client.manager.spawn("interpreter", model="gpt-4o-mini")
    code = call("execute", language="python", code='print(open("made", "w").write("abc") * 14)')
    [denied] = session.ask(script(code, "Done.")).tool_calls
    assert denied.command.startswith("python -c 'print(open(")
    assert not (folder / "made").exists()
    reply = session.ask(script(code, "Done."), allow_all=True)
    assert (reply.text, reply.tool_calls[0].output.strip()) == ("Done.", "42")

    barred = {**SPICY, "error": {**SPICY["error"], "message": "You do not have access to it"}}
    with pytest.raises(acp.AgentFailed, match="not have access"):
        session.ask(script(barred))
    assert session.ask(script("Same.")).text == "Same."
    assert {request["model"] for request in requests()} == {"gpt-4o-mini"}


@pytest.mark.parametrize(("agent", "version"), [("aider", "0.86.2"), ("interpreter", "0.4.3")])
def test_it_is_detected_in_its_version(client, agent, version):
    [info] = [info for info in client.detect_agents(refresh=True) if info.id == agent]
    assert (info.version, info.transport) == (version, "pty")
