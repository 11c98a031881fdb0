"""Each option on each real CLI: it is honoured, or refused before anything is sent."""

import json
import re
import sys
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest

import acp_magic as acp
from acp_magic.core.options import DEFAULTS
from acp_magic.sessions.readiness import check_agents
from acp_magic.turns import loop
from acp_magic.turns.history import Cell
from acp_magic.turns.watcher import Watcher
from tests.real_agents.clis import ASK_FOR_COMMANDS, BUILT_IN, CLIS, OPENCODE, call
from tests.real_agents.conftest import only, script
from tests.support.helpers import descendants

TEA = {
    "question": "Tea?",
    "header": "Drink",
    "options": [{"label": "Green", "description": "a"}, {"label": "Black", "description": "b"}],
    "multiSelect": False,
}


def taking(option):
    return only(name for name, cli in CLIS.items() if option not in cli.refuses)


@pytest.fixture
def mcp_file(tmp_path):
    server = Path(__file__).parents[1] / "support" / "mcp_server.py"
    zoo = {
        "command": sys.executable,
        "args": [str(server)],
        "env": {"BOWL": str(tmp_path / "bowl")},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"my-zoo": zoo}}))
    return tmp_path / "mcp.json"


@only(name for name, cli in CLIS.items() if cli.refuses)
def test_what_it_cannot_honour_is_refused(client, lab, mcp_file, tmp_path):
    values = {"effort": "high", "add_dir": tmp_path, "mcp_config": mcp_file, "continue_": True}
    for option in lab.cli.refuses:
        with pytest.raises(acp.BadInput, match=r"has no (way to take|effort)"):
            client.ask(lab.agent, script("Hello."), **{option: values[option]})
    assert lab.requests() == []


@taking("effort")
def test_effort(client, lab):
    client.ask(lab.agent, script("Hello."), effort="low")
    assert re.search('effort": ?"low"', lab.raw_requests())


def test_plan_mode_writes_nothing_and_lasts_one_turn(lab, folder):
    session = lab.spawn()
    write, touch = lab.cli.write(str(folder / "a"), "a\n"), lab.cli.shell("touch b")
    for step in (write, touch):
        session.ask(script(step, "Done."), mode="plan", allow_all=True)
    assert list(folder.iterdir()) == []
    session.ask(script(write, "Done."), allow_all=True)
    assert (folder / "a").exists()


@taking("add_dir")
def test_another_folder(lab, tmp_path):
    other = tmp_path / "other"
    other.mkdir()
    (other / "note").write_text("Miso")
    session = lab.spawn(add_dir=other)
    [read] = session.ask(
        script(lab.cli.read(str(other / "note")), "Done."), allow="shell"
    ).tool_calls
    assert read.status == "completed"
    assert "Miso" in json.dumps(lab.last_request())


@only(name for name in BUILT_IN if "mcp_config" not in CLIS[name].refuses)
def test_an_mcp_server_under_rules(lab, mcp_file, tmp_path):
    lab.configure({"GEMINI_CLI_TRUST_WORKSPACE": "true"}, {})
    session = lab.spawn(mcp_config=mcp_file)
    session.ask(script("Hello."))
    offered = [tool["function"]["name"] for tool in lab.last_request()["tools"]]
    name = next((name for name in offered if "feed_cat" in name), None)
    steps = [call(name or "mcp__my-zoo__feed_cat"), "Done."]
    if lab.agent == "qwen":
        steps.insert(0, call("tool_search", query="select:mcp__my-zoo__feed_cat"))
    session.ask(script(*steps), allow="my-zoo(other_tool)")
    session.ask(script(*steps), allow_all=True, deny="my-zoo(feed_cat)")
    assert not (tmp_path / "bowl").exists()
    assert (
        session.ask(script(*steps), allow="my-zoo(feed_cat)").tool_calls[-1].status == "completed"
    )
    assert (tmp_path / "bowl").exists()


@only(["gemini"])
def test_mcp_in_an_untrusted_folder_is_refused(lab, mcp_file):
    with pytest.raises(acp.BadInput, match="not trusted"):
        lab.spawn(mcp_config=mcp_file)


def test_resume_and_continue_outlast_the_session(client, lab):
    first = client.ask(lab.agent, "My cat is Miso. " + script("Noted.")).session
    first.kill()
    ways = [
        {"resume": first.resume_id},
        *[{"continue_": True}] * ("continue_" not in lab.cli.refuses),
    ]
    for way in ways:
        reply = client.ask(lab.agent, script("Again."), **way)
        assert reply.text == "Again."
        assert json.dumps(lab.last_request()).count("Miso") == 1
        reply.session.kill()
    with pytest.raises(acp.AcpError):
        client.ask(lab.agent, script("Never."), resume="0199aaaa-0000-7000-8000-000000000000")


@only(ASK_FOR_COMMANDS)
def test_the_model_forgets_a_rewound_turn_and_old_prompts_are_not_run(lab, folder):
    session = lab.spawn()

    def run_cell(cell, prompt):
        run = session.begin(prompt, DEFAULTS | {"allow_all": True}, cell=cell)
        return loop.complete(run, Watcher())

    run_cell(Cell("a", 1), "Miso " + script(lab.cli.shell("echo x >> log"), "Noted."))
    run_cell(Cell("b", 2), "Tofu " + script("Wrong."))
    assert run_cell(Cell("b", 3), "Nori " + script("Right.")).text == "Right."
    sent = json.dumps(lab.last_request())
    assert [word in sent for word in ("Miso", "Noted.", "Tofu", "Wrong.")] == [
        True,
        True,
        False,
        False,
    ]
    assert (folder / "log").read_text() == "x\n"


@only(["claude", "qwen"])
def test_a_question_for_the_user(lab):
    name = {"claude": "AskUserQuestion", "qwen": "ask_user_question"}[lab.agent]
    prompt = script(call(name, questions=[TEA]), "Done.")
    session = lab.spawn()
    session.ask(prompt, on_question=lambda form: {form.fields[0].name: "Oolong"})
    assert "Oolong" in json.dumps(lab.last_request()["messages"][-2:])
    assert "Declined: Tea?" in session.ask(prompt)._repr_mimebundle_()["text/plain"]


@only(["claude", "codex", "copilot"])
def test_a_slash_command(client, lab):
    session = client.ask(lab.agent, script("Hello.")).session
    command = {"claude": "/context", "codex": "/compact", "copilot": "/usage"}[lab.agent]
    assert command in session.commands
    assert session.ask(command).status == "ok"
    assert f'"{command}"' not in lab.raw_requests()


@only(["copilot"])
def test_a_slash_command_does_not_switch_asking_off(lab, folder):
    session = lab.spawn()
    session.ask("/allow-all on")
    session.ask(script(lab.cli.shell("touch a"), "Done."))
    assert not (folder / "a").exists()


@only(BUILT_IN)
def test_check_tells_who_is_signed_in(client, signed_out):
    def checked():
        return check_agents([client.get_agent(signed_out.agent)], client.agents)[signed_out.agent]

    assert "not signed in" in checked().reason
    signed_out.configure(signed_out.cli.env, signed_out.cli.files)
    ready, models, _ = checked()
    assert ready
    assert models or signed_out.agent == "copilot"
    assert signed_out.requests() == client.manager.sessions() == []


@only(["opencode"])
def test_the_users_own_deny_rule_stays(lab, folder):
    config = {**OPENCODE, "permission": {"edit": "deny", "bash": {"touch *": "deny"}}}
    lab.configure({}, {".config/opencode/opencode.json": json.dumps(config)})
    session = lab.spawn()
    for step in (lab.cli.write(str(folder / "a"), "a\n"), lab.cli.shell("touch b")):
        session.ask(script(step, "Done."), allow_all=True)
    session.ask(script(lab.cli.shell("mkdir c"), "Done."))
    assert list(folder.iterdir()) == []


@only(BUILT_IN)
def test_no_port_is_open_without_a_password(client, lab):
    session = client.ask(lab.agent, script("Hello.")).session
    family = descendants(psutil.Process(session.pid).parent(), "net_connections")
    sockets = [socket for child in family for socket in child["net_connections"] or ()]
    listening = [socket for socket in sockets if socket.status == psutil.CONN_LISTEN]
    assert bool(listening) == (lab.agent == "opencode")
    for socket in listening:
        connection = HTTPConnection("127.0.0.1", socket.laddr.port, timeout=10)
        connection.request("GET", "/session")
        assert connection.getresponse().status == 401


@only(["copilot"])
def test_copilots_own_options_go_through_arg(client, lab):
    def tools_given(*args):
        client.ask(lab.agent, script("Hello."), args=args).session.kill()
        return {tool["function"]["name"] for tool in lab.last_request()["tools"]}

    accepted = ["--no-custom-instructions", "--no-ask-user", "--no-auto-update"]
    accepted += ["--secret-env-vars=LAB_KEY", "--max-ai-credits=100"]
    assert "bash" in tools_given(*accepted)
    assert "bash" not in tools_given("--excluded-tools=bash")
    assert tools_given("--available-tools=view") == {"view"}


@only(["copilot"])
def test_copilots_autopilot(client, lab):
    done = call("task_complete", summary="Done.")
    assert (
        client.ask(lab.agent, script(done, "Done."), mode="autopilot", allow_all=True).status
        == "ok"
    )
