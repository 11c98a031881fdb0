"""What is typed arrives as typed, and what comes back is shown whole, as text, in its own cell."""

import json

import pytest

import acp_magic as acp
from tests.render.test_rendering import Inspector
from tests.support.helpers import is_running
from tests.support.routes import FRAMED, TRANSPORTS, Magic

on = pytest.mark.on

QUOTES_BACK = "def turn(_, prompt): say(json.dumps(prompt)); end()"
PROMPTS = ['{"a": 1} f"{x}" $x', ">>> 1 + 1", "--yolo", "-h", "!touch ran", "what's this?"]
SECRET = "sk-0123456789abcdef"


def test_a_prompt_reaches_the_agent_as_typed(route, fake, folder, transport):
    fake(QUOTES_BACK)
    again = {"new": True} if transport == "exec" else {}  # Or a transcript would go along.
    for prompt in ["   ".join(PROMPTS[::-1]), *PROMPTS] if not again else [" ".join(PROMPTS[2:])]:
        assert json.loads(route.send(prompt, **again).text) == prompt
        if isinstance(route, Magic):
            route.run(f"x = 1\n%acp fake --out r {'--new' * len(again)} -- {prompt}")
            assert json.loads(route.shell.user_ns["r"].text) == prompt
    assert list(folder.iterdir()) == []


@on(*FRAMED, "pty", "stdio")
def test_a_long_line_and_a_long_cell_are_one_prompt_each(route, fake, transport):
    fake(QUOTES_BACK)
    line, cell = "日本 " + "x" * 5000, "A line of a cell.\n\n" * 1600 + ">>> The end"
    assert json.loads(route.send(line).text) == line
    spelt_out = cell if transport in FRAMED else cell.replace("\n", "\\n")
    assert json.loads(route.send(cell).text) == spelt_out


def test_an_answer_is_only_text(route):
    answer = "$5 and $10 <script>x</script> ![](http://localhost/a.png)\n> quoted\nready% is not it"
    reply = route.ask(f"say({answer!r})")
    page = route.shown(reply)["text/html"]
    assert reply.text == answer
    assert Inspector(page).active == []
    assert "$5 and $10 <script>x</script>" in Inspector(page).text
    assert "mathjax_process" not in page


def test_a_flood_of_chunks_and_a_huge_code_block_are_whole(route):
    assert route.ask("for digit in '0123456789' * 5000: say(digit)").text == "0123456789" * 5000
    block = "```python\n" + "x = f(1)\n" * 111_111 + "```"
    reply = route.ask(r"say('```python\n', *['x = f(1)\n' * 11] * 10_101, '```')", new=True)
    assert (reply.text == block, block in route.shown(reply)["text/markdown"]) == (True, True)


def test_a_live_card_takes_a_flood_in_few_messages(everyone, folder):
    kernel = everyone()
    for name in TRANSPORTS:
        script = rf"say('Go\n'); wait_for('{name}'); [say(c) for c in 'word\n' * 10_000]"
        run = kernel.start(f"%%acp on-{name}\n{script}", live=True)
        run.widget(description="Stop")
        (folder / name).touch()
        assert run.finish().text.count("word") == 10_000, name
        # Jupyter's limits are 1,000 messages and 1 MB a second, and a slow machine repaints more.
        first, last = (run.messages[end]["header"]["date"] for end in (0, -1))
        seconds = max((last - first).total_seconds(), 3)
        assert len(run.messages) < 200 * seconds, name
        assert len(json.dumps([message["content"] for message in run.messages])) < 1e6 * seconds


def test_cells_that_run_while_others_stream_keep_their_outputs_apart(everyone, folder):
    kernel = everyone()
    places = {}
    for name in TRANSPORTS:
        script = rf"say('From {name},\n'); wait_for('go'); say('only.')"
        run = kernel.run(f"%%acp on-{name} --bg\n{script}", live=True)
        places[run.of_type("display_data")[0]["transient"]["display_id"]] = name
    assert kernel.run("print('between')").text == "between\n"
    (folder / "go").touch()
    while places:
        message = kernel.client.get_iopub_msg(timeout=50)
        assert message["msg_type"] not in ("display_data", "stream")
        if message["msg_type"] == "update_display_data":
            name = places.pop(message["content"]["transient"]["display_id"])
            assert message["content"]["data"]["text/plain"].startswith(f"From {name},\nonly.\n")


def test_loading_again_doubles_nothing_and_unloading_ends_the_agent(everyone, transport):
    kernel, hooks = everyone(), "str(get_ipython().events.callbacks).count('note_cell')"
    kernel.run("%load_ext acp_magic\n%reload_ext acp_magic")
    run = kernel.run(f"%acp on-{transport} --out reply say(str(os.getpid()))")
    assert len(run.outputs) == kernel.value("len(acp.manager.replies)") == kernel.value(hooks) == 1
    kernel.run("%unload_ext acp_magic")
    assert not is_running(int(kernel.value("reply.text")))
    assert kernel.value(hooks) == 0


def test_a_secret_is_in_no_recording_export_or_error(client, route, folder, monkeypatch, transport):
    monkeypatch.setenv("SOME_API_KEY", SECRET)
    script = f"key = {SECRET!r}; say(key[:9]); say(key[9:])"
    if transport in FRAMED:
        script += "; raw(asking('ls')); responses.get(); raw(outcome(output=key))"
    with client.recording("answers.jsonl"):
        reply = route.ask(script)
        assert SECRET in reply.text
        with pytest.raises(acp.AgentExited) as caught:
            route.ask("os.write(2, os.environb[b'SOME_API_KEY']); os._exit(1)")
    files = ["answers.jsonl", reply.session.export("a.md"), reply.session.export("a.html")]
    written = [(folder / file).read_text() for file in files]
    assert all("redacted:SOME" in text for text in written)
    assert not any(
        part in "".join([*written, str(caught.value)]) for part in (SECRET[:9], SECRET[9:])
    )
