"""What real agents put on the wire, and what must come of it."""

import pytest

import acp_magic as acp
from acp_magic.transports.outbox import Outbox
from tests.support.helpers import in_runs
from tests.support.routes import FRAMED, PLAIN

on = pytest.mark.on

# It stops reading in the middle of a long prompt, until all that it has to print has been taken.
TALKS_WHILE_LISTENING = """
class Input:
    def __init__(self, real):
        self.buffer, self.real = self, real
    def read(self):
        start = self.real.readline(100_000)
        if len(start) < 100_000:
            return start
        raw("x" * 5_000_000 + "\\n")
        return start + self.real.readline()
    def __iter__(self):
        return iter(self.read, b"")
sys.stdin = Input(sys.stdin.buffer)
"""
NOISE = ["", "42", "[1]", "INFO starting", "{not json", '{"level": "info"}', "\0\x1b[2J"]


def test_huge_messages_cross_in_both_directions_at_once(route, fake, transport):
    fake(TALKS_WHILE_LISTENING)
    prompt = "say(heard) #" + "x" * 4_900_000 + "é" * 100_000
    printed = "x" * 5_000_000 + "\n" if transport in PLAIN else ""
    assert (route.ask(prompt, quiet=True).text == printed + prompt) is True  # No 5 MB diff.


@on(*FRAMED)
def test_noise_between_frames_is_skipped_and_kept_for_diagnosis(route):
    reply = route.ask(f"""
for noise in [*{NOISE}, "log: " + chunk("logged").strip(), json.dumps(dict(id=agent.pending))]:
    say("a")
    raw(noise + "\\n")
say("b")
""")
    assert (reply.status, reply.text) == ("ok", "a" * (len(NOISE) + 2) + "b")
    with pytest.raises(acp.AgentExited, match="disk is full"):
        route.ask(r"raw('WARN disk is full\n'); os._exit(1)")


def test_escape_sequences_glued_to_what_it_sends_hide_nothing(route):
    script = r"""
raw("\x1b]0;in {braces}\x07" + chunk("a") + "\x1b[?25h\x1b[0m" + chunk("b"))
raw("\x1b[K" + ending().replace("\n", "\r\n"))
"""
    assert route.ask(script).text == "ab"


def test_characters_survive_being_cut_anywhere(route, transport):
    reply = route.ask(r"""
text = chunk("@").replace("@", "日本\u2028😀")
for byte in text.encode():
    raw(bytes([byte]))
""")
    assert reply.text == "日本\u2028😀"
    if transport in FRAMED:
        assert route.ask(r"say('\ud83d'); think(''); say('\ude00')").text == "😀"


def test_broken_characters_are_replaced_and_can_be_shown_and_recorded(client, route, transport):
    script = r"raw(chunk('a@b').encode().replace(b'@', b'\xff'))"
    expected = "a\ufffdb"
    if transport in FRAMED:
        script, expected = script + r"; run('\udc00'); say('\ud800c')", "a\ufffdb\n\ndenied\ufffdc"
    live, again = in_runs(client, lambda _: route.ask(script, new=True))
    assert (live.text, again.text, again.replayed) == (expected, expected, True)
    for form in route.shown(live).values():
        assert "a\ufffdb".encode() in form.encode()


@on("acp", "claude", "codex")
def test_a_request_is_answered_under_its_own_id_whatever_that_is(route):
    script = """
for request_id in ("abc", 0, 0, agent.pending):
    raw(asking("ls", "t", request_id))
    response = responses.get()
    say(f"{echoed_id(response) == request_id} {verdict(response)} ")
"""
    assert route.ask(script, allow_all=True).text.split() == ["True", "allowed"] * 4


@on("acp", "claude", "codex")
def test_unknown_and_malformed_requests_get_errors(route, transport):
    reply = route.ask("""
for request in strange_request("odd"), asking(None, request_id="bad").replace('"options"', '"o"'):
    raw(request.replace('"itemId"', '"i"').replace('"tool_name"', '"t"'))
    response = responses.get()
    error = response["error"]
    say(f"{echoed_id(response)}: {error if isinstance(error, str) else error['code']}. ")
""")
    errors = ("Not supported", "Invalid request") if transport == "claude" else (-32601, -32602)
    assert reply.text == "odd: {}. bad: {}. ".format(*errors)


# On a terminal there is only one stream.
@on("acp", "claude", "codex", "stdio", "exec")
def test_a_flood_on_stderr_is_drained_and_its_tail_kept(route):
    reply = route.ask("sys.stderr.write('e' * 50_000_000 + 'END'); sys.stderr.flush(); say('ok')")
    route.kill()
    assert reply.text == "ok"
    assert reply.session.stderr.endswith("END")
    assert len(reply.session.stderr) < 100_000


@on(*FRAMED)
def test_unknown_kinds_fields_and_stop_reasons_do_no_harm(route):
    script = "raw(novelty()); say('a'); end('new_reason', usage='lots', mood={'is': 'fine'})"
    reply = route.ask(script)
    assert (reply.status, reply.text) == ("ok", "a")


@on(*FRAMED)
def test_fields_of_the_wrong_type_do_no_harm(client, route):
    reply = route.ask("""
say("a")
for wrong in 7, ["x"], {"x": 1}, True:
    raw(chunk(wrong) + thought(wrong))
say("b")
raw(spending(float("nan"), 1e999, 10 ** 400))
""")
    assert (reply.status, reply.text) == ("ok", "ab")
    assert client.metrics()[["input_tokens", "output_tokens", "cost_usd"]].isna().all(axis=None)
    assert "ab" in route.shown(reply)["text/html"]
    assert route.shown(reply)["text/plain"].count("sent a message that was skipped") == 1


@on(*FRAMED)
def test_a_bug_of_our_own_is_not_taken_for_a_misshapen_frame(route, monkeypatch):
    monkeypatch.setattr(Outbox, "think", lambda self, text: {}[text])
    with pytest.raises(acp.AgentFailed, match=r"KeyError\('Hm'\).*bug in acp-magic") as caught:
        route.ask("say('a'); think('Hm'); say('b')")
    assert caught.value.reply.status == "failed"


def test_the_last_chunk_and_the_ending_in_one_write(route):
    assert route.ask("raw(chunk('last') + ending())").text == "last"
