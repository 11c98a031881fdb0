"""What is peculiar to one protocol. tests/faults has what holds for all of them."""

import sys

import pytest

import acp_magic as acp
from tests.support.helpers import SUPPORT
from tests.support.routes import scripted
from tests.support.schema import check_message


def test_an_agent_on_the_official_sdk_understands_us(client):
    script = SUPPORT / "sdk_agent.py"
    client.register_agent(acp.Agent("parrot", [sys.executable, str(script)]))
    session = client.manager.spawn("parrot")
    assert session.ask("こんにちは\nworld").text == "no: こんにちは\nworld"
    assert session.ask("again", allow_all=True).text == "yes: again"


@pytest.mark.parametrize(
    "params",
    [{"cwd": "/"}, {"cwd": 1, "mcpServers": []}, {"cwd": "/", "mcpServers": [], "stray": 1}],
)
def test_the_schema_check_can_fail(params):
    with pytest.raises((AssertionError, ValueError)):
        check_message({"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": params})


def test_unknown_kinds_and_fields_do_no_harm(session):
    reply = session.ask("""
update("hologram", depth=3)
update("agent_message_chunk", content={"type": "smell"})
update("plan", entries=7)
tool(kind="teleport", status="wobbly", content=[{"type": "new"}], locations=None, extra=1)
say(ask(options=[{"optionId": "m", "kind": "maybe"}, *OPTIONS]))
end("new_reason", usage="lots")
""")
    assert (reply.status, reply.text) == ("ok", "z")


def test_another_protocol_version_is_refused(client, fake):
    fake("HELLO['protocolVersion'] = 2")
    with pytest.raises(acp.AgentFailed, match="ACP version 2"):
        client.manager.spawn("fake")


def test_output_that_comes_in_pieces_is_whole_and_is_kept_once(session):
    reply = session.ask("""
for call in "ended", "open":
    for n in range(3000):
        tool(call, _meta={"terminal_output_delta": {"data": f"{n:99}\\n"}})
update("tool_call_update", toolCallId="ended", status="completed")
""")
    whole = "".join(f"{n:99}\n" for n in range(3000))
    assert [call.output == whole for call in reply.tool_calls] == [True, True]
    kept = sum(len(getattr(event, "changes", {}).get("output", "")) for event in reply.events)
    assert kept < 3 * len(whole)


def test_a_call_that_claude_cannot_describe_is_stopped_by_its_hook(client):
    client.register_agent(scripted("claude"))
    script = """
raw(control("h", subtype="hook_callback", input={"tool_name": "Read", "tool_input": 7}))
say(responses.get()["response"]["hookSpecificOutput"]["permissionDecision"])
"""
    assert client.ask("fake", script).text == "deny"


@pytest.mark.parametrize(
    ("sent", "command"),
    [
        (r"""/bin/bash -lc "echo \$HOME 'a'" """, "echo $HOME 'a'"),
        ("./bash -lc ls", "./bash -lc ls"),
        ("/bin/bash -lc ls;rm", "/bin/bash -lc ls;rm"),
    ],
)
def test_codexs_login_shell_is_taken_off_a_command(client, sent, command):
    client.register_agent(scripted("codex"))
    assert client.ask("fake", f"raw(call({sent!r}))").tool_calls[0].command == command
