"""`--with`, `--dry-run`, `--code` and `%acp_fix`, from the cell to the agent."""

import base64

import pandas as pd
import pytest
from matplotlib.figure import Figure

import acp_magic as acp
from tests.support.helpers import in_runs

TAKES_IMAGES = "HELLO['agentCapabilities'] = {'promptCapabilities': {'image': True}}"


def prompts(wire):
    return [m["params"]["prompt"] for m in wire() if m.get("method") == "session/prompt"]


def test_only_what_is_named_is_sent_and_a_dry_run_shows_it(kernel, folder, wire):
    (folder / "notes.txt").write_text("from a file")
    kernel.run("import pandas as pd; df = pd.DataFrame({'a': [1, None]}); private = 'hidden'")
    cell = "%%acp fake --with df, notes.txt {}\nsay('a')"
    shown = kernel.run(cell.format("--dry-run")).text
    assert wire() == kernel.value("acp.manager.sessions()") == []
    assert not kernel.run(cell.format("")).error
    [[sent]] = prompts(wire)
    assert sent["text"] + "\n" == shown
    assert "'a': float64, 1 null" in shown
    assert "from a file" in shown
    assert "hidden" not in shown
    assert "Did you mean df" in kernel.run("%acp fake --with dff hi").error


def test_a_large_file_is_named_by_a_path_that_holds_where_the_agent_works(
    client, fake, folder, wire
):
    (folder / "big.txt").write_text("x" * 200_000)
    (folder / "sub").mkdir()
    client.ask("fake", "say('a')", attach="big.txt", isolate=True)
    client.ask("fake", "say('b')", cwd="sub").session.ask("say('c')", attach="big.txt")
    in_a_copy, _, elsewhere = (sent[0]["text"] for sent in prompts(wire))
    assert "Read it at: big.txt\n" in in_a_copy
    assert f"Read it at: {folder / 'big.txt'}\n" in elsewhere


def test_a_dry_run_shows_the_transcript_that_would_go_along(client, fake, wire):
    client.ask("fake", "say('first')", session="s").session.close()
    shown = client.ask("fake", "say('next')", session="s", dry_run=True)
    client.ask("fake", "say('next')", session="s")
    assert "first" in shown
    assert prompts(wire)[-1][0]["text"] == shown


def test_images_go_as_images_and_again_with_a_transcript(client, fake, wire):
    fake(TAKES_IMAGES)
    figure = Figure()
    figure.subplots().plot([1, 2])
    session = client.ask("fake", "say('a')", attach={"fig": figure, "n": 42}).session
    session.close()
    session.ask("say('b')")
    for text, image in prompts(wire):
        assert "42" in text["text"]
        assert base64.b64decode(image["data"]).startswith(b"\x89PNG")


def test_an_agent_that_takes_no_images_says_so(session, wire):
    with pytest.raises(acp.BadInput, match="cannot take images, such as fig"):
        session.ask("say('a')", attach={"fig": Figure()})
    assert prompts(wire) == []
    assert session.ask("say('a')").text == "a"


def test_every_agent_in_a_comparison_gets_the_same(client, fake, wire):
    client.register_agent(acp.Agent("other", client.get_agent("fake").definition.command))
    client.compare("fake,other", "say('a')", attach={"n": [1, 2]})
    first, second = prompts(wire)
    assert first == second


def test_other_data_is_another_turn_in_a_recording(client, fake):
    def replayed(value):
        table = pd.DataFrame({"a": range(1000)})
        table.loc[500, "a"] = value
        return client.ask("fake", "say('a')", attach={"df": table}).replayed

    assert in_runs(client, replayed, (1, 1, 2)) == [False, True, False]


def test_the_demo_profiles_a_table(client):
    reply = client.ask("demo", "Profile it", attach={"df": pd.DataFrame({"a": [1, None], "b": 2})})
    assert "| `'a'` | float64 | 1 |" in reply.text
    assert reply.code.strip() == "df[df[['a']].isna().any(axis=1)]"


def new_cells(kernel, cell):
    run = kernel.run(cell)
    while (reply := kernel.client.get_shell_msg(timeout=30))["parent_header"][
        "msg_id"
    ] != run.request:
        pass
    return [(item["text"], item["replace"]) for item in reply["content"]["payload"]]


def test_code_goes_in_a_new_cell_unrun_and_not_on_replay(kernel):
    cell = "%%acp fake --code --new\nsay('Try:\\n```python\\nran = 1\\n```')"
    kernel.run("%acp_record answers.jsonl")
    assert new_cells(kernel, cell) == [("ran = 1", False)]
    kernel.run("%acp_record answers.jsonl")
    assert new_cells(kernel, cell) == []
    assert not kernel.value("'ran' in dir()")


def test_json(session):
    assert session.ask("""say('It is {"a": [1]}.')""").json() == {"a": [1]}


def test_fix_sends_the_failed_cell_and_a_plain_traceback(kernel):
    assert "No cell has failed" in kernel.run("%acp_fix --to demo").error
    kernel.run("rates = {}\nrates['eur']")
    kernel.run("1 + 1")
    kernel.run("%acp nobody hi")
    shown = kernel.run("%acp_fix --to demo --dry-run what's wrong?").text
    assert "what's wrong?" in shown
    assert "rates = {}\nrates['eur']" in shown
    assert 'File "<cell>", line 2' in shown
    assert "\x1b" not in shown
    assert "IPython" not in shown
    assert kernel.run("%acp_fix --to demo:brief, demo").text.count("KeyError: 'eur'") == 2


def test_an_edited_module_needs_reloading(kernel, folder):
    (folder / "helpers.py").write_text("A = 1\n")
    (folder / "untouched.py").write_text("A = 1\n")
    kernel.run("import helpers, untouched, time; time.sleep(0.1)")
    card = kernel.run("%acp demo --allow write write helpers.py: A = 2").text
    assert "still has the old helpers. Reload" in card
