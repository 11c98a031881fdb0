"""Record once; replay anywhere."""

import os
import shutil
import subprocess

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.notebook.recording import record
from acp_magic.replies.records import save_earlier
from tests.support.helpers import LOAD, SCRIPTED, eventually, in_runs
from tests.support.kernel import Kernel
from tests.workspaces.test_copies import sh, write

RANDOM = "say(os.urandom(4).hex())"
SAYS_ANYTHING = "def turn(*_): say(os.urandom(4).hex()); end()"
WRITE = "open('made', 'w').write('text'); tool(kind='edit', status='completed'); say('done')"
FULL = """
think("hm"); update("plan", entries=[{"content": "Look", "status": "completed"}])
tool("e", kind="edit", content=[{"type": "diff", "path": os.path.abspath("a"), "newText": "x"}])
run("ls"); end(usage={"inputTokens": 5, "outputTokens": 2})
"""
pytestmark = pytest.mark.usefixtures("fake")


def test_a_whole_turn_replays_and_looks_the_same(client, file, replay):
    with client.recording(file):
        live = client.ask("fake", FULL, allow="shell(ls)")
    with replay():
        again = client.ask("fake", FULL, allow="shell(ls)")
    assert (live.replayed, again.replayed, again.session.pid) == (False, True, None)
    assert again._repr_mimebundle_() == live._repr_mimebundle_()
    assert "replay does not repeat its edits" in again._repr_mimebundle_()["text/plain"]
    assert [c.decided_by for c in again.tool_calls] == [None, "--allow shell(ls)"]
    assert (again.plan, again.metrics["input_tokens"]) == (live.plan, 5)


def test_modes_and_fresh(client, file, monkeypatch):
    def answer(mode="auto", **options):
        with client.recording(file, mode):
            return client.ask("fake", RANDOM, **options).text

    first = answer()
    assert answer() == first != answer("record") != first
    latest = answer(fresh=True)
    monkeypatch.setenv("ACP_MAGIC_RECORD_MODE", "replay")
    assert answer("record") == answer(fresh=True) == latest


def test_a_miss_names_the_nearest_and_what_differs(client, file, replay):
    with client.recording(file):
        client.ask("fake", "say('cats')")
        client.ask("fake", "say('something else entirely')")
    with replay():
        with pytest.raises(acp.ReplayMiss, match=r"nearest.*cats.*model: none then, 'big' now"):
            client.ask("fake:big", "say('cats')")
        with pytest.raises(acp.ReplayMiss, match="the turns before it"):
            client.ask("fake", "say('cats')").session.ask("say('cats')")


def test_a_live_turn_after_replayed_ones_knows_them(client, file):
    with client.recording(file):
        first = client.ask("fake", RANDOM).text
    with client.recording(file):
        session = client.manager.spawn("fake")
        assert session.ask(RANDOM).replayed
        assert session.pid is None
        assert first in session.ask("say(heard)").text


def test_a_live_isolated_turn_after_a_replayed_one_has_its_edits(client, file):
    with client.recording(file):
        client.ask("fake", WRITE, isolate=True)
    with client.recording(file):
        session = client.ask("fake", WRITE, isolate=True).session
        assert session.ask("say(open('made').read())").text == "text"


def test_notebooks_are_not_written_top_to_bottom(kernel, folder):
    def ask(kernel, name, note=""):
        return kernel.run(f"%%acp fake\n{RANDOM} # {name}{note}", cell_id=name).outputs

    seen = {"A": ask(kernel, "A")}
    kernel.run("%acp_record answers.jsonl --save-earlier")
    ask(kernel, "B")
    seen |= {"B": ask(kernel, "B", " edited"), "C": ask(kernel, "C")}
    first = kernel.value("acp.metrics().prompt.size and acp.manager.replies[0].text")

    restarted = Kernel(folder)
    try:
        restarted.run(f"{LOAD}\n%acp_record answers.jsonl")
        assert first in ask(restarted, "A")[0]["text/plain"]
        assert (ask(restarted, "B", " edited"), ask(restarted, "C")) == (seen["B"], seen["C"])
        assert restarted.value("[s.pid for s in acp.manager.sessions()]") == [None]
        assert (folder / "answers.jsonl").read_text().count("\n") == 4
        restarted.run("%acp_record --prune")
        assert (folder / "answers.jsonl").read_text().count("\n") == 3
        restarted.run("%acp_record --off")
        assert ask(restarted, "C") != seen["C"]
    finally:
        restarted.close()


def test_pruning_never_empties_the_file(client, kernel, file):
    with client.recording(file):
        client.ask("fake", RANDOM)
    assert "Run the notebook first" in kernel.run("%acp_record answers.jsonl --prune").error
    assert file.read_text()


def test_who_took_part_is_as_it_was_recorded(client, file, replay):
    client.register_agent(acp.Agent("other", SCRIPTED))

    def run():
        race = client.compare("all", RANDOM)
        return (
            race._repr_mimebundle_(),
            race.ask(RANDOM)["other"].text,
            client.ask("claude|fake", RANDOM).text,
        )

    with client.recording(file):
        live = run()
    with replay():
        assert run() == live


def test_each_repeat_is_its_own_and_a_batch_resumes(client, file):
    with client.recording(file):
        part = client.batch([RANDOM], "fake", repeats=2).metrics
        whole = client.batch([RANDOM], "fake", repeats=4).metrics
    assert whole.replayed.tolist() == [True, True, False, False]
    assert whole.text.nunique() == 4
    assert whole.text[:2].tolist() == part.text.tolist()


@pytest.mark.parametrize("isolate", [True, False])
def test_a_score_is_not_replayed_on_changed_code(ask, file, folder, isolate):
    def scored():
        reply = ask("say('x')", check="grep -q good code.py", isolate=isolate)
        return reply.passed, reply.replayed

    (folder / "code.py").write_text("good")
    assert scored() == (True, False)
    (folder / "notebook.ipynb").write_text("{}")
    shutil.copy(file, folder / "another-notebooks.jsonl")
    assert scored() == (True, True)
    (folder / "code.py").write_text("bad")
    assert scored() == (False, not isolate)


def test_elsewhere_replay_changes_nothing_until_apply(
    client, file, folder, replay, tmp_path, monkeypatch
):
    with client.recording(file):
        live = client.ask("fake", WRITE + "; say(os.getcwd())", isolate=True)
    elsewhere = shutil.copytree(folder, tmp_path / "colleague" / "project")
    monkeypatch.chdir(elsewhere)
    monkeypatch.setenv("HOME", str(tmp_path / "colleague"))
    with replay("answers.jsonl"):
        again = client.ask("fake", WRITE + "; say(os.getcwd())", isolate=True)
    assert again._repr_mimebundle_() == live._repr_mimebundle_()
    assert os.listdir() == ["answers.jsonl"]
    again.apply()
    assert (elsewhere / "made").read_text() == "text"


@pytest.mark.parametrize("mode", ["w", "wb"], ids=["text", "binary"])
def test_a_redacted_patch_is_refused(ask, file, monkeypatch, mode):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    content = "os.environ['MY_TOKEN']" + ".encode() + bytes(9)" * (mode == "wb")
    script = f"open('made', {mode!r}).write({content}); say('x')"
    live, again = (ask(script, isolate=True) for _ in range(2))
    with pytest.raises(acp.BadInput, match="--fresh"):
        again.apply()
    assert "hunter2" not in file.read_text()
    assert "GIT binary" not in file.read_text()
    assert live.apply() == ["made"]


def test_a_patch_that_leaves_the_folder_is_refused(ask, file, folder):
    ask(WRITE, isolate=True)
    file.write_text(file.read_text().replace("/made", "/../made"))
    with pytest.raises(acp.AcpError):
        ask(WRITE, isolate=True).apply()
    assert not (folder.parent / "made").exists()


@pytest.mark.parametrize(
    "script", ["say('a'); os._exit(1)", "say('a'); cancelled.wait()", "end('cancelled')"]
)
def test_only_answers_are_recorded(client, file, script):
    with client.recording(file):
        assert client.ask("fake", script, timeout=1, no_raise_error=True).status != "ok"
    assert not file.exists()


def test_late_text_amends_the_recording(client, file, folder):
    script = "say('early'); end(); wait_for('go'); say(' late')"
    with client.recording(file):
        client.ask("fake", script)
        (folder / "go").touch()
        eventually(lambda: file.read_text().count("\n") == 2)
    with client.recording(file):
        assert client.ask("fake", script).text == "early late"


def test_secrets_and_paths_never_reach_the_file(client, file, folder, monkeypatch, replay):
    client.settings.secret_env[:] = ["PLAIN"]

    def ask(key):
        monkeypatch.setenv("OPENAI_API_KEY", key)
        monkeypatch.setenv("PLAIN", "pin42")
        script = f"""
key = os.environ["OPENAI_API_KEY"]  # {key}
say(key[:6]); think("hm"); say(key[6:], os.environ["PLAIN"], " ", os.getcwd(), "/a")
coloured = key[:2] + "\\x1b[1m" + key[2:]
for shown in key[:9], key + os.environ["GH_TOKEN"] + coloured + " " + os.environ["HOME"]:
    tool(content=[{{"type": "content", "content": {{"type": "text", "text": shown}}}}])
"""
        return client.ask("fake", script, env={"GH_TOKEN": f"ghp_{key[::-1]}"})

    with client.recording(file):
        assert ask("sk-first-secret").text.startswith("sk-first-secretpin42")
    for private in ("sk-f", "secret", "pin42", "ghp_", str(folder), os.environ["HOME"]):
        assert private not in file.read_text()
    with replay():
        assert ask("sk-other-value").text == f"[redacted:OPENAI_API_KEY][redacted:PLAIN] {folder}/a"


def test_another_folder_is_another_turn(client, ask, folder):
    for name in "aba":
        (folder / name).mkdir(exist_ok=True)
        assert ask("say(os.path.basename(os.getcwd()))", cwd=name).text == name
    assert client.metrics().replayed.tolist() == [False, False, True]


def test_a_path_typed_into_a_prompt_still_matches_elsewhere(
    client, file, folder, replay, monkeypatch
):
    prompt = f"{RANDOM} # {folder}/data.csv"
    with client.recording(file):
        live = client.ask("fake", prompt)
    assert str(folder) not in file.read_text()
    monkeypatch.chdir(shutil.copytree(folder, folder.with_name("elsewhere")))
    with replay("answers.jsonl"):
        assert client.ask("fake", prompt).text == live.text


def test_a_follow_up_is_not_replayed_on_other_edits(client, file):
    def followed_up(fresh):
        first = client.ask(
            "fake",
            "open('f', 'w').write(os.urandom(4).hex()); say('Done')",
            isolate=True,
            fresh=fresh,
        )
        return first.session.ask("say('Done')", check="true").replayed

    assert in_runs(client, followed_up, (False, False, True)) == [False, True, False]


def test_redacted_edits_never_reach_a_live_copy(ask, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    script = "open('made', 'w').write(os.environ['MY_TOKEN']); say('x')"
    _, again = (ask(script, isolate=True) for _ in range(2))
    with pytest.raises(acp.BadInput, match="--fresh"):
        again.session.ask("say('x')")


def test_shared_files_count_and_exports_do_not(ask, folder):
    def scored():
        reply = ask("say('x')", isolate=True, share="data", check="grep -q good data/f")
        reply.export("report.html")
        reply.export("report.md")
        return reply.passed, reply.replayed

    write(folder, {"data/f": "good"})
    assert [scored(), scored()] == [(True, False), (True, True)]
    write(folder, {"data/f": "bad"})
    assert scored() == (False, False)


def test_tasks_with_one_prompt_keep_their_own_answers(client, file):
    with client.recording(file):
        live, again = (client.batch([RANDOM] * 3, "fake").metrics.text.tolist() for _ in range(2))
    assert again == live
    assert len(set(live)) == 3


def test_saving_earlier_covers_targets_and_scored_batches(client, file, replay):
    def run():
        return client.ask("claude|fake", RANDOM).text, client.batch(
            [RANDOM], "all", check="true"
        ).replies[0].text

    live = run()
    record(client.manager, [str(file)], save_earlier=True, off=True)
    with replay():
        assert run() == live


def test_replay_starts_no_process(client, file, folder, replay, monkeypatch):
    def run():
        scored = {"check": "test -e made", "isolate": True}
        tasks = pd.DataFrame([{"prompt": WRITE, "ref": "HEAD", "setup": "touch ready"}])
        return [
            client.ask("fake", RANDOM, check="true", cwd="pkg").text,
            client.ask("fake", WRITE, **scored).session.ask(RANDOM).text,
            client.compare("claude|fake,demo", WRITE, **scored)["fake"].changes,
            client.batch(tasks, "all", **scored).metrics.passed.tolist(),
        ]

    write(folder, {"pkg/a.py": "", ".gitignore": "*.csv", "rows.csv": ""})
    sh("git init -q; git add .; git commit -qm first")
    with client.recording(file):
        live = run()
    client.manager.kill_all()
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **_: pytest.fail(f"It started {a}"))
    with replay():
        assert run() == live


def test_a_conversation_begun_in_replay_mode_goes_on_from_the_same_files(ask, folder):
    ask(WRITE, isolate=True)
    first, second = (ask(WRITE, "replay", isolate=True).session for _ in range(2))
    assert first.ask("say(open('made').read())").text == "text"
    (folder / "new.py").touch()
    with pytest.raises(acp.BadInput, match="have changed since the replayed turns"):
        second.ask(RANDOM)


def test_replay_needs_no_secret_of_an_mcp_server_and_stores_no_argument(
    client, file, folder, monkeypatch, replay
):
    (folder / "m.json").write_text(
        '{"servers": {"a": {"command": "sh", "env": {"K": "${GH_TOKEN}"}}}}'
    )
    options = {"mcp_config": "m.json", "args": ["--api-key", "sk-live-123"]}
    with monkeypatch.context() as patched, client.recording(file):
        patched.setenv("GH_TOKEN", "ghp_12345678")
        live = client.ask("fake", RANDOM, **options)
    assert "sk-live" not in file.read_text()
    with replay():
        assert client.ask("fake", RANDOM, **options).text == live.text


def test_a_batch_replays_although_its_check_keeps_count(client, file, replay):
    def run():
        seen = []
        batch = client.batch(
            [RANDOM], "fake", repeats=3, workers=1, isolate=True, check=counting(seen)
        )
        return batch.metrics.text.tolist()

    def counting(seen):
        return lambda reply: not seen.append(reply.text)

    with client.recording(file):
        live = run()
    with replay():
        assert run() == live


def large_column(changed):
    return pd.Series(["a"] * 777_777 + ["b" if changed else "a"] + ["a"] * 222_222)


def large_file(changed):
    with open("large", "wb") as file:
        file.truncate(40_000_000)
        file.seek(31_111_111)
        file.write(b"\1" * changed)
    return ["large"]


LARGE = {
    "column": lambda changed: {"x": large_column(changed)},
    "array": lambda changed: {"x": (large_column(changed) == "b").to_numpy()},
    "set": lambda changed: {"x": {*range(300_000), -1 - changed}},
    "file": large_file,
}


@pytest.mark.parametrize("make", LARGE.values(), ids=LARGE)
def test_one_changed_value_in_large_data_is_another_turn(client, file, monkeypatch, make):
    monkeypatch.setattr("acp_magic.context.fingerprint.BUDGET", 1_000_000)
    client.register_agent(acp.Agent("fake", SCRIPTED, env={"BEFORE": SAYS_ANYTHING}))
    client.ask("fake", "Before", attach=make(False))
    replies = in_runs(client, lambda n: client.ask("fake", "Look", attach=make(n)), (0, 1, 0))
    assert [reply.replayed for reply in replies] == [False, False, True]
    with client.recording(file) as recording:
        assert save_earlier(client.manager.replies, recording) == 1
