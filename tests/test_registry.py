import json
import shlex

import pytest

import acp_magic as acp
from acp_magic.agents import registry, search
from tests.support.helpers import SCRIPTED, make_program


@pytest.fixture
def bin_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))
    return tmp_path / "bin"


def test_only_the_demo_needs_no_installing():
    assert [agent.id for agent in acp.available_agents()] == ["demo"]


def test_a_missing_agent_says_how_to_get_it():
    with pytest.raises(acp.AgentNotFound, match=r"(?s)npm install.*codex login.*%%acp demo"):
        acp.ask("codex", "hi")


def test_an_unknown_agent_suggests_the_nearest():
    with pytest.raises(acp.AgentNotFound, match="Did you mean claude"):
        acp.get_agent("cluade")


def test_the_cache_lasts_a_minute_or_until_dropped(bin_folder, monkeypatch):
    def install(version):
        make_program(bin_folder / "codex", f"echo codex-cli {version}")

    install("1.0.0")
    assert acp.get_agent("codex").version == "1.0.0"
    install("2.0.0")
    assert acp.get_agent("Codex").version == "1.0.0"
    acp.detect_agents(refresh=True)
    assert acp.get_agent("codex").version == "2.0.0"
    install("3.0.0")
    acp.register_agent(acp.Agent("mine", ["mine"]))
    assert acp.get_agent("codex").version == "3.0.0"
    install("4.0.0")
    later = registry.time.monotonic() + 61
    monkeypatch.setattr(registry, "time", type("Clock", (), {"monotonic": lambda: later}))
    assert acp.get_agent("codex").version == "4.0.0"


def test_an_agent_installed_a_moment_ago_is_found(bin_folder):
    acp.register_agent(acp.Agent("mine", ["mine"]))
    assert not acp.get_agent("mine").installed
    make_program(bin_folder / "mine", f"exec {shlex.join(SCRIPTED)}")
    assert acp.ask("mine", "say('here')").text == "here"


def test_a_packaged_version_is_read_without_running_anything(bin_folder):
    package = bin_folder.parent / "lib/node_modules/@google/gemini-cli"
    program = make_program(package / "bundle/gemini.js", "echo 9.9.9")
    (package / "package.json").write_text(json.dumps({"version": "0.72.0"}))
    bin_folder.mkdir()
    (bin_folder / "gemini").symlink_to(program)
    assert acp.get_agent("gemini").version == "0.72.0"


def test_a_script_under_nvm_is_found_and_gets_its_node(tmp_path, monkeypatch):
    usual = [folder for folder in search._USUAL_FOLDERS if folder.startswith("~")]
    monkeypatch.setattr(search, "_USUAL_FOLDERS", usual)
    monkeypatch.delenv("ACP_MAGIC_PATH")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    for version in ("v9.0.0", "v24.1.0"):
        nvm = tmp_path / ".nvm/versions/node" / version / "bin"
        make_program(nvm / "node", f"NODE={version} exec {shlex.join(SCRIPTED)}")
        make_program(nvm / "mine", "").write_text("#!/usr/bin/env node\n")
    acp.register_agent(acp.Agent("mine", ["mine"]))
    assert acp.ask("mine", "say(os.environ['NODE'])").text == "v24.1.0"


def test_custom_agents_are_added_and_replaced():
    acp.register_agent(acp.Agent("a", SCRIPTED))
    acp.register_agent({"id": "b", "command": SCRIPTED})
    assert [a.id for a in acp.available_agents() if a.custom] == ["a", "b"]
    acp.set_custom_agents([acp.Agent("c", SCRIPTED)])
    with pytest.raises(acp.BadInput):
        acp.set_custom_agents([{"id": "d"}])
    assert [a.id for a in acp.detect_agents() if a.custom] == ["c"]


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
def test_a_bad_definition_names_its_field(fields, named):
    with pytest.raises(acp.BadInput, match=f"`{named}`"):
        acp.register_agent({"id": "mine", "command": ["mine"], **fields})
