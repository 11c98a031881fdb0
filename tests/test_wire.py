"""What real agents put on the wire, and what must come of it."""

import sys
from pathlib import Path

import pytest

import acp_magic as acp
from acp_magic.transports import limits
from tests.support.schema import check_message


def test_an_agent_on_the_official_sdk_understands_us():
    script = Path(__file__).parent / "support" / "sdk_agent.py"
    acp.register_agent(acp.Agent("parrot", [sys.executable, str(script)]))
    session = acp.manager.spawn("parrot")
    assert session.ask("こんにちは\nworld").text == "no: こんにちは\nworld"
    assert session.ask("again", allow_all=True).text == "yes: again"


@pytest.mark.parametrize(
    "params",
    [{"cwd": "/"}, {"cwd": 1, "mcpServers": []}, {"cwd": "/", "mcpServers": [], "stray": 1}],
)
def test_the_schema_check_can_fail(params):
    with pytest.raises((AssertionError, ValueError)):
        check_message({"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": params})


def test_huge_messages_cross_in_both_directions_at_once(fake):
    fake("""
def answer(message, usual=answer):
    usual(message)
    if message["method"] == "session/new":
        raw("x" * 5_000_000 + "\\n")
""")
    reply = acp.ask("fake", "say(heard) #" + "é" * 5_000_000)
    assert reply.text == "say(heard) #" + "é" * 5_000_000


def test_a_line_without_end_is_refused(session, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE", 1_000_000)
    with pytest.raises(acp.AgentFailed, match="over 1,000,000 characters") as caught:
        session.ask("say('so far')\nwhile True: raw('x' * 100_000)")
    assert caught.value.reply.text == "so far"
    assert not session.alive


def test_an_answer_without_end_is_stopped(session, monkeypatch):
    monkeypatch.setattr("acp_magic.transports.limits.MAX_ANSWER", 1_000_000)
    with pytest.raises(acp.AgentFailed, match="over 1,000,000") as caught:
        session.ask("while True: say('x' * 10_000)")
    assert 500_000 < len(caught.value.reply.text) <= 1_000_000


@pytest.mark.parametrize(
    "noise", ["", "42", "[1]", "INFO starting", "{not json", '{"level": "info"}', "log: {chunk}"]
)
def test_noise_between_frames_is_skipped(session, noise):
    line = f"{noise!r}.replace('{{chunk}}', chunk('logged').strip())"
    assert session.ask(f"say('a'); raw({line} + '\\n'); say('b')").text == "ab"


def test_a_frame_behind_an_escape_sequence_is_read(session):
    script = r"raw('\x1b]0;title\x07' + chunk('a') + '\x1b[?25h' + ending().replace('\n', '\r\n'))"
    assert session.ask(script).text == "a"


def test_characters_survive_being_cut_anywhere(session):
    reply = session.ask("""
data = json.dumps(json.loads(chunk("日本\\u2028😀")), ensure_ascii=False).encode() + b"\\n"
for byte in data:
    raw(bytes([byte]))
say("\\ud83d"); time.sleep(0.02); say("\\ude00")
""")
    assert reply.text == "日本\u2028😀😀"


def test_broken_characters_are_replaced(session):
    reply = session.ask(r"raw(chunk('a@').encode().replace(b'@', b'\xff')); say('\ud800b')")
    assert reply.text == "a\ufffd\ufffdb"
    assert all(text.encode() for text in reply._repr_mimebundle_().values())


@pytest.mark.parametrize("request_id", ["'abc'", "0", "agent.pending"])
def test_a_request_is_answered_whatever_its_id(session, request_id):
    assert session.ask(f"say(ask(request_id={request_id}))", allow_all=True).text == "y"


def test_unknown_and_malformed_requests_get_errors(session):
    reply = session.ask("""
say(str(request("fs/read_text_file", path="/etc/hostname")["error"]["code"]))
say(str(request("session/request_permission")["error"]["code"]))
""")
    assert reply.text == "-32601-32602"


def test_a_flood_on_stderr_is_drained_and_its_tail_kept(session):
    reply = session.ask("sys.stderr.write('e' * 50_000_000 + 'END'); sys.stderr.flush(); say('ok')")
    acp.manager.kill(session.id)
    assert reply.text == "ok"
    assert session.stderr.endswith("END")
    assert len(session.stderr) < 100_000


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


def test_the_last_chunk_and_the_response_in_one_write(session):
    assert session.ask("raw(chunk('last') + ending())").text == "last"


def test_an_error_that_is_only_a_string(session):
    with pytest.raises(acp.AgentFailed, match="out of cheese"):
        session.ask("fail('out of cheese')")


def test_another_protocol_version_is_refused(fake):
    fake("HELLO['protocolVersion'] = 2")
    with pytest.raises(acp.AgentFailed, match="ACP version 2"):
        acp.manager.spawn("fake")
