"""Options and rules, on a scripted ACP agent."""

import json
import sys

import pytest

import acp_magic as acp

MODES = """
SESSION["modes"] = {"currentModeId": "auto", "availableModes": [
    {"id": name, "name": name} for name in ("auto", "default", "plan")]}
"""
EDIT = "say(ask(kind='edit', locations=[{'path': %r}]))"
STORED = """
HELLO["agentCapabilities"] = {"sessionCapabilities": {"list": {}, "resume": {}}}
def answer(message, usual=answer):
    params = message["params"]
    if message["method"] == "session/list":
        day = 2 if "cursor" in params else 1
        name = "s" if day == 2 else "old"
        listed = [{"sessionId": name, "cwd": params["cwd"], "updatedAt": str(day)},
                  {"sessionId": "elsewhere", "cwd": "/", "updatedAt": "9"}]
        page = {"sessions": listed, "nextCursor": "more" if day == 1 else None}
        return raw(frame(id=message["id"], result=page))
    if params.get("sessionId", "s") != "s":
        return raw(frame(id=message["id"], error={"code": -32002, "message": "No such session"}))
    usual(message)
"""


def sent(wire, method):
    return [message["params"] for message in wire() if message.get("method") == method]


def modes(wire):
    return [params["modeId"] for params in sent(wire, "session/set_mode")]


def test_rules_decide_and_the_table_says_which(client, session):
    rules = {"allow": ["shell(git:*)", "write(src/*.py)"], "deny": "write(src/secret.py)"}
    for script in ("run('git pull')", "run('gitea')", EDIT % "src/a.py", EDIT % "src/secret.py"):
        session.ask(script, **rules)
    session.ask(EDIT % "src/secret.py", allow_all=True, deny="write(secret.py)")
    session.ask("tool(kind='read', status='completed')")
    table = client.metrics(tools=True)
    assert table[["turn", "subject", "decision", "decided_by"]].fillna("").to_numpy().tolist() == [
        [1, "git pull", "allowed", "--allow shell(git:*)"],
        [2, "gitea", "denied", "nobody"],
        [3, "src/a.py", "allowed", "--allow write(src/*.py)"],
        [4, "src/secret.py", "denied", "--deny write(src/secret.py)"],
        [5, "src/secret.py", "denied", "--deny write(secret.py)"],
        [6, "", "unasked", ""],
    ]


def test_standing_rules_add_to_a_cells_own(kernel):
    kernel.run("%config AcpMagics.deny = ['write(.env)']")
    script = f"{EDIT % '.env'}; {EDIT % 'a b'}; {EDIT % 'c'}"
    kernel.run(f"%%acp fake --yolo --deny-tool write(a b) --out r\n{script}")
    assert kernel.value("r.text") == "zzy"
    assert "wirte" in kernel.run("%config AcpMagics.deny = ['wirte']").text
    assert "decided_by" in kernel.run("%acp_metrics --tools").text


def test_a_custom_agent_is_put_in_a_mode_that_asks_and_is_held_there(client, fake, wire):
    fake(MODES)
    session = client.manager.spawn("fake")
    session.ask("update('current_mode_update', currentModeId='auto'); say('a')")
    session.ask("say('b')")
    session.ask("say('c')")
    assert modes(wire) == ["default", "default"]


@pytest.mark.parametrize("offered", [MODES, ""], ids=["its own plan mode", "none"])
def test_plan_mode_denies_writes_for_one_turn(client, fake, offered):
    fake(offered)
    session = client.manager.spawn("fake")
    script = f"{EDIT % 'a'}; run('touch a', 'b'); run('ls', 'c')"
    planned = session.ask(script, mode="plan", allow_all=True, allow="shell(ls)")
    assert planned.text.split() == ["z", "denied", "allowed"]
    assert session.ask(script, allow_all=True).text.split() == ["y", "allowed", "allowed"]


def test_a_mode_that_may_not_ask_needs_allow_all(client, fake, wire):
    fake(MODES)
    with pytest.raises(acp.BadInput, match="needs --allow-all"):
        client.ask("fake", "say('a')", mode="auto")
    with pytest.raises(acp.BadInput, match="It offers: auto, default, plan"):
        client.ask("fake", "say('a')", mode="turbo", allow_all=True)
    assert client.ask("fake", "say('a')", mode="auto", allow_all=True).text == "a"
    assert modes(wire) == []


def test_an_agent_that_cannot_ask_needs_allow_all_on_every_turn(client, fake):
    fake(consent="unasked")
    session = client.manager.spawn("fake")
    assert session.ask("say('a')", allow_all=True).text == "a"
    for options in ({}, {"allow": "write"}, {"mode": "plan", "allow_all": True}):
        with pytest.raises(acp.BadInput):
            session.ask("say('a')", **options)


def test_one_with_a_read_only_mode_runs_in_it(client, fake, wire):
    fake(MODES, consent="read-only", usual_mode="default")
    reply = client.ask("fake", "say('a')")
    assert "runs read-only" in reply._repr_mimebundle_()["text/plain"]
    reply.session.ask("say('a')", allow_all=True)
    assert modes(wire) == ["plan", "default"]
    fake(consent="read-only")
    with pytest.raises(acp.BadInput, match="--mode"):
        client.ask("fake", "say('a')")


def test_folders_and_servers_reach_an_agent_that_takes_them(client, fake, folder, wire):
    fake("""
HELLO["agentCapabilities"] = {
    "mcpCapabilities": {"http": True}, "sessionCapabilities": {"additionalDirectories": {}}}
""")
    servers = {
        "near": {"command": sys.executable, "env": {"A": "b"}},
        "far": {"url": "http://127.0.0.1:9/", "headers": {"C": "d"}},
    }
    (folder / "m.json").write_text(json.dumps({"servers": servers}))
    client.ask("fake", "say('a')", add_dir="..", mcp_config="m.json")
    [opened] = sent(wire, "session/new")
    assert opened["additionalDirectories"] == [str(folder.parent)]
    near, far = opened["mcpServers"]
    assert (near["env"], far["headers"]) == (
        [{"name": "A", "value": "b"}],
        [{"name": "C", "value": "d"}],
    )


@pytest.mark.parametrize(
    "option",
    [{"effort": "high"}, {"add_dir": "."}, {"resume": "x"}, {"continue_": True}],
    ids=str,
)
def test_no_option_is_silently_ignored(client, fake, wire, option):
    with pytest.raises(acp.BadInput, match=r"no way to take --.*--arg"):
        client.ask("fake", "say('a')", **option)
    assert sent(wire, "session/prompt") == client.manager.sessions() == []


def test_continue_takes_the_latest_in_this_folder(client, fake, wire):
    fake(STORED)
    session = client.ask("fake", "say('a')", continue_=True).session
    session.ask("os._exit(1)", no_raise_error=True)
    assert session.ask("say(heard)").text == "say(heard)"
    assert [params["sessionId"] for params in sent(wire, "session/resume")] == ["s", "s"]


def test_a_failed_resume_leaves_the_conversation_as_it_was(client, fake):
    fake(STORED)
    first = client.ask("fake", "say('a')", session="work").session
    with pytest.raises(acp.AgentFailed, match="No such session"):
        client.ask("fake", "say('a')", session="work", resume="typo")
    assert client.ask("fake", "say('b')", session="work").session is first


def test_the_first_installed_of_several(client, fake):
    assert client.ask("claude | FAKE|demo:brief", "say('a')").metrics["agent"] == "fake"
    with pytest.raises(acp.AgentNotFound, match="None of claude, codex is installed"):
        client.ask("claude|codex", "hi")


def test_slash_commands_are_listed(session):
    commands = [{"name": "tidy", "description": "Tidy up"}]
    session.ask(f"update('available_commands_update', availableCommands={commands}); say('a')")
    assert session.commands == {"/tidy": "Tidy up"}


def test_check(kernel):
    kernel.run("""
acp.register_agent(acp.Agent("crash", ["/bin/sh", "-c", "echo broken; exit 2"]))
table = %acp_agents --check
""")
    rows = kernel.value("table[['ready', 'models', 'reason']].T.to_dict('list')")
    assert rows["demo"] == [True, ["thorough", "brief"], ""]
    assert rows["crash"] == [False, [], "crash exited with code 2. It printed: broken"]
    assert rows["claude"] == [False, [], "not installed"]
    assert kernel.value("acp.manager.sessions()") == []
