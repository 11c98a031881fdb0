"""The agents that cannot be installed for tests, played as their makers describe them."""

import json
import shlex
import sys

import pytest

import acp_magic as acp
from acp_magic.agents import builtin
from acp_magic.agents.transport import transport_class
from acp_magic.transports.acp.transport import AcpTransport
from tests.support.helpers import SCRIPTED, SUPPORT, make_program


def modes(current, *others):
    offered = [{"id": name, "name": name} for name in (current, *others)]
    return f"SESSION['modes'] = {{'currentModeId': {current!r}, 'availableModes': {offered}}}"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))

    def as_program(name, version, before=""):
        make_program(
            tmp_path / "bin" / name,
            f'[ "$*" = --version ] && exec echo {shlex.quote(version)}\n[ "$*" = acp ] || exit 2\n'
            f"BEFORE={shlex.quote(before)} exec {shlex.join(SCRIPTED)}",
        )

    return as_program


@pytest.fixture
def cursor(client, install):
    install("agent", "2026.07.20-8cc9c0b", modes("agent", "plan", "ask"))
    return client.manager.spawn("cursor-cli")


def settings_sent(wire):
    chosen = (m["params"] for m in wire() if m.get("method", "").startswith("session/set_"))
    return [params.get("modeId") or (params["configId"], params["value"]) for params in chosen]


def outcome(method, **params):
    return f"result = request({method!r}, toolCallId='c', **{params}); think(json.dumps(result))"


def outcome_of(reply):
    return json.loads(reply.turn.blocks[-1].text)["result"]["outcome"]


def test_cursor_edits_unasked_so_it_plans_unless_allowed(cursor, wire):
    cursor.ask("say('a')")
    assert settings_sent(wire) == ["plan"]
    cursor.ask("say('a')", allow_all=True)
    assert settings_sent(wire) == ["plan"]


def test_cursors_questions_are_answered(cursor):
    options = [{"id": "a", "label": "A"}, {"id": "b", "label": "B"}]
    script = "say('a'); " + outcome(
        "cursor/ask_question", questions=[{"id": "q", "prompt": "Which?", "options": options}]
    )
    assert outcome_of(cursor.ask(script)) == {"outcome": "skipped"}
    assert outcome_of(cursor.ask(script, on_question=lambda _: {"q": "b"})) == {
        "outcome": "answered",
        "answers": [{"questionId": "q", "selectedOptionIds": ["b"]}],
    }


def test_cursors_plan_is_shown_and_needs_consent(cursor):
    todos = [{"id": "1", "content": "Look", "status": "pending"}]
    script = outcome("cursor/create_plan", plan="1. Look around.", todos=todos)
    reply = cursor.ask(script)
    assert (reply.text.strip(), reply.plan) == ("1. Look around.", [("Look", "pending")])
    assert outcome_of(reply) == {"outcome": "rejected"}
    assert outcome_of(cursor.ask(script, allow_all=True)) == {"outcome": "accepted"}


@pytest.mark.parametrize("method", ["update_todos", "task", "generate_image"])
def test_no_cursor_request_is_left_waiting(cursor, method):
    reply = cursor.ask("say('a'); " + outcome(f"cursor/{method}", todos=[], merge=True))
    assert outcome_of(reply)["outcome"] in ("accepted", "completed", "rejected")


def test_kiros_autopilot_is_switched_off(client, install, wire):
    values = [{"value": value, "name": value} for value in ("on", "off")]
    option = {"id": "autopilot", "currentValue": "on", "options": values}
    install("q", "kiro-cli 2.16.2", f"SESSION['configOptions'] = [{option}]")
    assert client.ask("amazon-q", "run('ls')").text == "denied"
    assert settings_sent(wire)[0] == ("autopilot", "off")


def test_kiro_signed_out(client, install):
    install("kiro-cli", "kiro-cli 2.16.2", "sys.exit('error: You are not logged in')")
    with pytest.raises(acp.LoginRequired, match="kiro-cli login"):
        client.ask("amazon-q", "hi")


def test_the_rust_interpreter_is_taken_out_of_full_access(client, install, wire):
    offered = modes("full-access", "read-only", "workspace-write")
    install("interpreter", "interpreter 0.0.55", offered)
    client.ask("interpreter", "say('a')").session.ask("say('a')", mode="plan")
    assert settings_sent(wire) == ["workspace-write", "read-only"]


def test_openclaw_needs_allow_all_and_its_gateway(client, install):
    install("openclaw", "OpenClaw 2026.9.6", "sys.exit('ACP bridge failed: connect ECONNREFUSED')")
    with pytest.raises(acp.BadInput, match="--allow-all"):
        client.ask("openclaw", "hi")
    with pytest.raises(acp.LoginRequired, match=r"(?s)ECONNREFUSED.*openclaw onboard"):
        client.ask("openclaw", "hi", allow_all=True)


@pytest.fixture
def zcode(client, tmp_path, monkeypatch):
    stand_in = SUPPORT / "per_turn_agent.py"
    make_program(tmp_path / "bin" / "zcode", f'exec "{sys.executable}" -S "{stand_in}" zcode "$@"')
    monkeypatch.setenv("ACP_MAGIC_PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("STORE", str(tmp_path))
    return client.manager.spawn("zcode")


def tokens_of(reply):
    usage = reply.turn.usage
    return usage.input_tokens, usage.output_tokens, usage.cached_tokens


def test_zcode_reports_each_turns_own_tokens_and_no_zero_for_the_unknown(zcode):
    assert [tokens_of(zcode.ask("Go")) for _ in range(2)] == [(1000, 50, 700)] * 2
    for prompt in ("uncounted", "/goal Win", "/help"):
        assert tokens_of(zcode.ask(prompt)) == (None, None, None)


def test_zcode_with_background_work_gives_its_whole_answer_and_no_partial_count(zcode):
    reply = zcode.ask("delegate")
    assert reply.text == "I sent a helper.\n\nIt is done."
    assert tokens_of(reply) == (None, None, None)


def test_half_of_zcodes_result_is_no_answer(zcode):
    with pytest.raises(acp.AgentFailed, match="before its turn was over"):
        zcode.ask("cut")


@pytest.mark.parametrize(
    ("command", "quirks_of"),
    [
        (["/opt/bin/goose", "acp"], "goose"),
        (["npx", "@google/gemini-cli", "--acp"], "gemini"),
        (["cursor-agent", "acp"], "cursor-cli"),
        (["claude-agent-acp"], "claude"),
        (["mine", "--provider", "opencode"], None),
    ],
)
def test_a_built_in_program_keeps_its_quirks_under_a_custom_id(command, quirks_of):
    chosen = transport_class(acp.Agent("custom", command))
    assert chosen is (builtin.part(quirks_of, "Acp") if quirks_of else AcpTransport)


def test_each_built_in_file_is_named_for_its_agent():
    assert [builtin.definition(name).id for name in builtin.IDS] == list(builtin.IDS)
