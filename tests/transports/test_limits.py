"""Past a limit comes a quick refusal that names it, and no agent can fill the kernel's memory.

Each check runs in a child Python that may take only so much memory and processor time.
"""

import contextlib
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import acp_magic as acp
from acp_magic.agents import builtin
from acp_magic.context import images, names
from acp_magic.core.events import Notice
from acp_magic.render import budget
from acp_magic.sessions import inputs
from acp_magic.transports import limits
from acp_magic.transports.text import stdio
from acp_magic.workspaces import survey
from tests.support.helpers import ROOT, eventually
from tests.support.routes import FRAMED, TRANSPORTS, Python, magic_route, scripted

SMALL = {
    "MAX_LINE": 1_000_000,
    "MAX_ANSWER": 200_000,
    "MAX_CHUNKS": 2000,
    "MAX_DETAILS": 1_000_000,
    "MAX_UPDATES": 1000,
    "MAX_PRINTED": 3_000_000,
}
ANSWER, LINE, ALL = "(characters|pieces) of answer", "in one line", "characters in all"
DETAILS, UPDATES = "characters of tool calls", r"\d tool calls and other updates"
JSON = FRAMED[:3]

#: What is printed for each number `n`, on which transports, and the limit that ends it.
ENDLESS = [
    (r"chunk('word ' * 2000 + '\n')", TRANSPORTS, ANSWER),
    ("'x' * 100_000", TRANSPORTS, LINE),
    ("chunk('a') + thought('b')", FRAMED, "pieces of answer"),
    ("chunk('') * 1000", FRAMED, ALL),
    (r"'INFO all is well\n' * 1000 + '\n' * 1000", FRAMED, ALL),
    (r"'a' * (n == 0) + '\n' * 10_000", ("pty", "stdio", "exec"), ANSWER),
    (r"'\x1b[999Cx\n' * 100", ("pty", "stdio", "exec"), ANSWER),
    (r"'Working \r' * 10_000", ("pty", "stdio", "exec"), LINE),
    ("os.write(2, b'e' * 100_000) and ''", (*JSON, "stdio", "exec"), ALL),
    ("call('ls', str(n)) + outcome(str(n), 'x' * 50_000)", JSON, DETAILS),
    ("edit('a', 'x' * 50_000, str(n))", JSON, DETAILS),
    ("plan('a')", JSON, UPDATES),
    ("asking('ls', str(n), n)", FRAMED, f"{UPDATES}|{DETAILS}"),
    ("strange_request(n)", JSON, UPDATES),
    ("outcome(str(n))", ("acp", "claude", "hooked"), UPDATES),
]


def endless(printed):
    return f"for n in itertools.count(): raw({printed})"


def in_a_capped_child(check, *arguments, megabytes):
    code = f"from {__name__} import *; cap({megabytes})\n"
    code += f"with acp.Client() as client: {check.__name__}(client, *{arguments!r})"
    path = os.pathsep.join([str(ROOT), *sys.path])
    env = {**os.environ, "PYTHONPATH": path, "WIRE_LOG": os.devnull}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr


def cap(megabytes):
    """On top of what it has now. RLIMIT_AS would also count what threads only reserve."""
    most = psutil.Process().memory_info().data + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
    stdio.SILENCE_S = 60


def stopped(route, script, limit):
    reply = route.ask(script, no_raise_error=True)
    assert isinstance(reply.error, acp.AgentFailed), (script, reply.error)
    assert re.match(f"fake was stopped, as it sent over .*({limit})", str(reply.error)), reply.error
    assert not reply.session.alive
    return reply


def overreach(client, megabytes):
    bytearray(megabytes * 2**20)


def test_the_cap_is_in_force():
    in_a_capped_child(overreach, 50, megabytes=100)
    with pytest.raises(AssertionError, match="MemoryError"):
        in_a_capped_child(overreach, 150, megabytes=100)


def print_without_end(client, transport):
    vars(limits).update(SMALL)
    client.register_agent(scripted(transport))
    route = Python(client)
    for printed, transports, limit in ENDLESS:
        if transport in transports:
            stopped(route, endless(printed), limit).session.kill()

    # The loop is held up for as long as the agent runs.
    def dawdle(_):
        eventually(lambda: not any(session.alive for session in client.manager.sessions()), 50)

    talk = endless(ENDLESS[0][0])
    held_up = client.manager.spawn("fake").ask(talk, on_event=dawdle, no_raise_error=True)
    assert "characters of answer" in str(held_up.error)
    assert 0 < len(held_up.text) <= limits.MAX_ANSWER
    heard = held_up.session.ask("say(str(len(heard)))").text
    assert 100_000 < int(heard) < 110_000

    if transport != "exec":
        with client.recording("answers.jsonl"):
            reply = route.ask(f"say('Done'); end(); wait_for('go')\n{talk}")
            Path("go").touch()
            eventually(lambda: isinstance(reply.events[-1], Notice), 50)
        assert (reply.status, reply.session.alive) == ("ok", False)
        assert "characters of answer" in reply.events[-1].text


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_agent_that_prints_without_end_is_stopped(transport):
    """With limits made small, so that every way of doing so can be tried."""
    in_a_capped_child(print_without_end, transport, megabytes=150)


def print_to_a_reader_that_waits_for_the_end(client):
    vars(limits).update(SMALL)
    client.register_agent(scripted("exec", dialect=builtin.definition("zcode").dialect))
    stopped(Python(client), endless(r"'a line\n' * 1000"), LINE).session.kill()
    asks = {"settings_args": ["-c", "while True: print('x' * 10_000)"], "asking_env": dict}
    client.register_agent(scripted("acp", **asks))
    with pytest.raises(acp.AgentFailed, match="over 5,000,000 characters long"):
        Python(client).ask("say('never asked')")


def test_output_that_is_read_only_at_its_end_has_a_limit_too():
    in_a_capped_child(print_to_a_reader_that_waits_for_the_end, megabytes=150)


def reach_the_real_limits(client, transport):
    client.register_agent(scripted(transport))
    with magic_route(client) as route:
        reply = stopped(route, endless(r"chunk('word ' * 2000 + '\n\n')"), "50,000,000 characters")
        assert len(reply.text) > 49_000_000
        for form in route.shown(reply).values():
            assert (len(form) < 3_000_000, "too long to show whole" in form) == (True, True)
        reply = stopped(route, r"say('So far\n')" + "\n" + endless("'x' * 99_999"), "64,000,000")
        assert "So far" in route.shown(reply)["text/html"]
        assert route.ask("say('Still here')").text == "Still here"


def bury_a_cell(client):
    limits.MAX_DETAILS, limits.MAX_UPDATES, limits.MAX_CHUNKS = 20_000_000, 30_000, 50_000
    client.register_agent(scripted("acp"))
    with magic_route(client) as route:
        for printed, limit in (
            (r"edit('a', ('x' * 49 + '\n') * 2000, str(n))", DETAILS),
            ("call('ls', str(n))", UPDATES),
            ("chunk('a') + thought('b')", ANSWER),
        ):
            forms = route.shown(stopped(route, endless(printed), limit))
            assert "too long to show whole" in forms["text/html"]
            assert sum(map(len, forms.values())) < 8_000_000


def test_the_card_of_a_runaway_turn_is_of_a_size_that_a_page_can_take():
    in_a_capped_child(bury_a_cell, megabytes=400)


@pytest.mark.parametrize("transport", ["acp", "exec"])
def test_the_real_limits_fit_in_a_small_machine(transport):
    in_a_capped_child(reach_the_real_limits, transport, megabytes=500)


def sparse(name, size, start=b""):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(size)
    return name


def bring_too_much(client, through_magics):
    client.register_agent(scripted("acp"))
    texts = [f"{n}.txt" for n in range(21)]
    for name in texts:
        Path(name).write_text("x" * 90_000)
    png = sparse("huge.png", 5 * 10**9, b"\x89PNG\r\n\x1a\n")
    with magic_route(client) if through_magics else contextlib.nullcontext(Python(client)) as route:

        def attach(*given):
            return {"with": ",".join(given)} if through_magics else {"attach": given}

        for prompt, options, limit in [
            ("x" * 10_000_001, {}, "the limit is 10,000,000"),
            ("Look", attach(png), "the limit for an image file is 3,750,000"),
            ("Look", attach(*texts), "the limit is 20"),
            ("Look", attach(*texts[:6]), "the limit is 500,000"),
            ("Look", {"isolate": True}, r"(?s)more than 2 GB.*huge\.png"),
        ]:
            with pytest.raises(acp.BadInput, match=limit):
                route.send(prompt, **options)
        assert not any(session.pid for session in client.manager.sessions())
        reply = route.send("say(heard[-99:])", **attach(sparse("huge.csv", 5 * 10**9)))
        assert "Read it at: huge.csv" in reply.text


@pytest.mark.parametrize("through_magics", [False, True], ids=["python", "magic"])
def test_too_large_a_prompt_attachment_or_folder_is_refused(through_magics):
    in_a_capped_child(bring_too_much, through_magics, megabytes=400)


def test_the_manual_states_the_limits_that_are_in_force():
    stated = (ROOT / "docs" / "limits.md").read_text()
    in_force = [
        *(getattr(limits, name) for name in SMALL),
        *(inputs.MAX_PROMPT, survey.MAX_BYTES, survey.MAX_FILES, images.MAX_IMAGE_BYTES),
        *(names.MAX_CHARACTERS, names.MAX_BYTES_OF_IMAGES, images.MAX_PIXELS),
        *(budget.MAX_PROSE, budget.MAX_ASIDES),
    ]
    assert [limit for limit in in_force if f" {limit:,} " not in stated] == []
