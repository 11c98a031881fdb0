import json
import shlex

import pytest

import acp_magic as acp
from acp_magic.agents import registry, search
from tests.support.helpers import SCRIPTED, eventually, is_running, make_program


@pytest.fixture
def bin_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def test_only_the_demo_needs_no_installing(client):
    assert [agent.id for agent in client.available_agents()] == ["demo"]


def test_a_missing_agent_says_how_to_get_it(client):
    with pytest.raises(acp.AgentNotFound, match=r"(?s)npm install.*codex login.*%%acp demo"):
        client.ask("codex", "hi")


def test_an_unknown_agent_suggests_the_nearest(client):
    with pytest.raises(acp.AgentNotFound, match="Did you mean claude"):
        client.get_agent("cluade")


def test_the_cache_lasts_a_minute_or_until_dropped(client, bin_folder, monkeypatch):
    def install(version):
        make_program(bin_folder / "codex", f"echo codex-cli {version}")

    install("1.0.0")
    assert client.get_agent("codex").version == "1.0.0"
    install("2.0.0")
    assert client.get_agent("Codex").version == "1.0.0"
    client.detect_agents(refresh=True)
    assert client.get_agent("codex").version == "2.0.0"
    install("3.0.0")
    client.register_agent(acp.Agent("mine", ["mine"]))
    assert client.get_agent("codex").version == "3.0.0"
    install("4.0.0")
    later = registry.time.monotonic() + 61
    monkeypatch.setattr(registry, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert client.get_agent("codex").version == "4.0.0"


def test_an_agent_installed_a_moment_ago_is_found(client, bin_folder):
    client.register_agent(acp.Agent("mine", ["mine"]))
    assert not client.get_agent("mine").installed
    make_program(bin_folder / "mine", f"exec {shlex.join(SCRIPTED)}")
    assert client.ask("mine", "say('here')").text == "here"


def test_a_packaged_version_is_read_without_running_anything(client, bin_folder):
    package = bin_folder.parent / "lib/node_modules/@google/gemini-cli"
    program = make_program(package / "bundle/gemini.js", "echo 9.9.9")
    (package / "package.json").write_text(json.dumps({"version": "0.72.0"}))
    bin_folder.mkdir()
    (bin_folder / "gemini").symlink_to(program)
    assert client.get_agent("gemini").version == "0.72.0"


def test_a_script_under_nvm_is_found_and_gets_its_node(client, tmp_path, monkeypatch):
    usual = [folder for folder in search._USUAL_FOLDERS if folder.startswith("~")]
    monkeypatch.setattr(search, "_USUAL_FOLDERS", usual)
    monkeypatch.delenv("ACP_MAGIC_PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    for version in ("v9.0.0", "v24.1.0"):
        nvm = tmp_path / ".nvm/versions/node" / version / "bin"
        make_program(nvm / "node", f"NODE={version} exec {shlex.join(SCRIPTED)}")
        make_program(nvm / "mine", "").write_text("#!/usr/bin/env node\n")
    client.register_agent(acp.Agent("mine", ["mine"]))
    assert client.ask("mine", "say(os.environ['NODE'])").text == "v24.1.0"


def test_custom_agents_are_added_and_replaced(client):
    client.register_agent(acp.Agent("a", SCRIPTED))
    client.register_agent({"id": "b", "command": SCRIPTED})
    assert [a.id for a in client.available_agents() if a.custom] == ["a", "b"]
    client.set_custom_agents([acp.Agent("c", SCRIPTED)])
    with pytest.raises(acp.BadInput):
        client.set_custom_agents([{"id": "d"}])
    assert [a.id for a in client.detect_agents() if a.custom] == ["c"]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"id": "a b"}, "id"),
        ({"id": "all"}, "id"),
        ({"command": "mine --acp"}, "command"),
        ({"command": []}, "command"),
        ({"transport": "carrier pigeon"}, "transport"),
        ({"comand": ["x"]}, "comand"),
        ({"env": {"A": 1}}, "env"),
        ({"version_pattern": "("}, "version_pattern"),
        ({"version_command": "rm --version"}, "version_command"),
        *(({"version_command": f"mine -v {c} x"}, "version_command") for c in ";&|<>`$\n"),
    ],
)
def test_a_bad_definition_names_its_field(client, fields, named):
    with pytest.raises(acp.BadInput, match=f"`{named}`"):
        client.register_agent({"id": "mine", "command": ["mine"], **fields})


def test_all_sixteen_are_listed_with_a_way_to_get_them(client):
    sixteen = (
        "codex claude goose openclaw aider opencode cline qwen forge amazon-q interpreter "
        "cursor-cli warp gemini zcode copilot"
    )
    agents = client.detect_agents()
    assert {agent.id for agent in agents} == {*sixteen.split(), "demo"}
    assert all(agent.hint for agent in agents)


@pytest.mark.parametrize(
    ("agent", "program", "impostor", "genuine"),
    [
        ("goose", "goose", "goose version: v3.24.1", " 1.50.0"),
        ("amazon-q", "q", "q version 3.1.6", "kiro-cli 2.16.2"),
        ("cursor-cli", "agent", "agent 3.22.7", "2026.07.20-8cc9c0b"),
        ("copilot", "copilot", "copilot version: v1.34.0", "GitHub Copilot CLI 1.0.102."),
        ("forge", "forge", "forge Version: 1.5.1-stable", "forge 2.1.0\n--conversation-id"),
        ("forge", "forge", "forge 0.2.0", "forge 2.1.0\n--conversation-id"),
        ("warp", "oz", "oz 0.18.1", "Oz v0.2026.10.07.08.29.stable_00"),
    ],
)
def test_a_look_alike_is_passed_over(
    client, bin_folder, monkeypatch, agent, program, impostor, genuine
):
    make_program(bin_folder / program, f"echo '{impostor}'")
    with pytest.raises(acp.AgentNotFound):
        client.ask(agent, "hi", allow_all=True)
    real = make_program(bin_folder.parent / "later" / program, f"echo '{genuine}'")
    monkeypatch.setenv("ACP_MAGIC_PATH", f"{bin_folder}:{real.parent}")
    assert client.get_agent(agent).path == str(real)


@pytest.mark.parametrize(
    ("printed", "transport"),
    [("interpreter 0.0.55", "acp"), ("Open Interpreter 0.4.3 Developer Preview", "pty")],
)
def test_the_two_interpreters_are_told_apart(client, bin_folder, printed, transport):
    make_program(bin_folder / "interpreter", f"echo {printed}")
    assert client.get_agent("interpreter").transport == transport


def test_a_hanging_program_holds_up_nothing_and_is_ended(client, bin_folder, monkeypatch):
    monkeypatch.setattr("acp_magic.agents.detection.VERSION_TIMEOUT_S", 1.5)
    make_program(bin_folder / "codex", f"echo $$ > {bin_folder}/pid; exec sleep 600")
    make_program(bin_folder / "gemini", "echo 0.72.0")
    found = {agent.id: agent.version for agent in client.available_agents()}
    assert (found["codex"], found["gemini"]) == (None, "0.72.0")
    eventually(lambda: not is_running(int((bin_folder / "pid").read_text())))
