"""A turn replays for as long as nothing that it depended on has changed, and no longer."""

import json
import shutil
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import acp_magic as acp
from tests.support.helpers import SCRIPTED, make_program
from tests.support.projects import does
from tests.workspaces.test_copies import sh, write

RANDOM = "say(os.urandom(4).hex())"


def reading(name, then=""):
    """The name is spelled backwards, so that the prompt does not give it away."""
    return f"""
path = os.path.abspath({name[::-1]!r}[::-1])
tool("r", kind="read", status="completed", locations=[{{"path": path}}])
text = open(path).read(); {then}
say(text)
"""


def editing(name, more):
    edit = "tool('e', kind='edit', status='completed', locations=[{'path': path}])"
    return reading(name, f"open(path, 'w').write(text + {more!r}); {edit}")


def running(command):
    return f"""
out = subprocess.getoutput(command := {command[::-1]!r}[::-1])
tool("t", kind="execute", status="completed", rawInput={{"command": command}}, rawOutput=out)
say(out or "done")
"""


READERS = {
    "a read tool": reading("my data/sales.csv"),
    "a command": running("head -3 'my data/sales.csv'"),
    "after cd": running("cd 'my data' && wc -c sales.csv"),
    "a glob": running(r"cat my\ data/*.csv"),
    "a search": running("grep -r north --include '*.tsv' --include '*.csv' ."),
    "code": running("""python3 -c "print(open('my data/sales.csv').read())" """),
    "a script": running("python3 -u report.py"),
    "$PWD": running('cat "$PWD/my data/sales.csv"'),
    "a list of hits": running("grep -rl north my*"),
    "braces": running("cat my\\ data/sale{s,z}.csv"),
    "a comparison": running("""python3 -c "print(1>0,open('my data/sales.csv').read())" """),
}


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("prompt", READERS.values(), ids=READERS)
def test_a_file_that_was_read_changes(ask, folder, prompt, isolate):
    write(folder, {"my data/sales.csv": "north,1", "report.py": "open('my data/sales.csv')"})
    assert not ask(prompt, isolate=isolate).replayed
    write(folder, {"unread.png": "", "my data/sales.csv": "north,1"})
    assert ask(prompt, isolate=isolate).replayed
    write(folder, {"my data/sales.csv": "north,2"})
    with pytest.raises(acp.ReplayMiss, match=r"has changed: my data/sales\.csv"):
        ask(prompt, "replay", isolate=isolate)
    assert [ask(prompt, isolate=isolate).replayed for _ in range(2)] == [False, True]
    write(folder, {"my data/sales.csv": "north,1"})
    assert ask(prompt, "replay", isolate=isolate).replayed


def test_the_agents_own_edits_cost_nothing_and_the_users_do(ask, folder):
    def run_all():
        prompts = reading("a.py"), editing("a.py", "1"), running("echo 2 | tee -a a.py")
        return [ask(prompt).replayed for prompt in (*prompts, reading("a.py", "pass"))]

    write(folder, {"a.py": "0"})
    assert (run_all(), run_all()) == ([False] * 4, [True] * 4)
    write(folder, {"a.py": "0"})  # As a colleague has it, whose replay edits nothing.
    assert run_all() == [True] * 4
    write(folder, {"a.py": "mine"})
    assert (run_all(), run_all()) == ([False] * 4, [True] * 4)


def test_what_a_checkout_lacks_does_not_count(ask, folder, tmp_path):
    write(folder, {".gitignore": "*.local", "a.local": "a", "a.ipynb": "{}", "kept.txt": "k"})
    outside = tmp_path / "outside.txt"
    outside.write_text("o")
    prompt = running(f"cat a.local a.ipynb kept.txt answers.jsonl {outside}")
    ask(prompt)
    write(folder, {"a.ipynb": "{ }"})
    (folder / "a.local").unlink()
    outside.unlink()
    assert ask(prompt).replayed
    for path in (folder / "a.local", outside):
        path.write_text("another")
        with pytest.raises(acp.ReplayMiss, match=path.name):
            ask(prompt, "replay")
        path.unlink()
    (folder / "kept.txt").unlink()
    assert not ask(prompt).replayed


def test_a_colleagues_env_file_has_other_secrets(ask, folder):
    def replayed(text):
        write(folder, {".env": text})
        return ask(reading(".env")).replayed

    texts = ("API_KEY=mine-12345\nN=1", "API_KEY=theirs-678\nN=1", "API_KEY=mine-12345\nN=2")
    assert [*map(replayed, texts)] == [False, True, False]


def test_a_follow_up_depends_on_what_was_read_before_it(client, fake, file, folder):
    def follow_up(text):
        write(folder, {"a.txt": text})
        with client.recording(file):
            return (
                client.ask("fake", reading("a.txt", "text = 'Read.'")).session.ask(RANDOM).replayed
            )

    assert [*map(follow_up, "aab")] == [False, True, False]


@pytest.mark.parametrize("more", ["true", "git status", "grep -r def ."])
def test_results_that_the_notebook_saves_change_nothing(client, fake, file, folder, more):
    def run_all():
        with client.recording(file):
            result = client.batch([running(f"python3 code.py; {more}")], "fake", check="true")
        result.metrics.to_csv("results.csv")
        result.metrics[["text"]].assign(at=pd.Timestamp.now()).to_csv("mine.csv")
        return result.replies[0].replayed

    reads = "import glob; [open(name).read() for name in glob.glob('input.csv'.lower())]"
    write(folder, {"code.py": reads, "input.csv": "1", "results.csv": "", "mine.csv": ""})
    if "git" in more:
        sh("git init -q; git add code.py input.csv; git commit -qm first")
    assert [run_all(), run_all(), run_all()] == [False, True, True]
    for name in ("input.csv", "code.py"):
        write(folder, {name: reads + " "})
        assert [run_all(), run_all()] == [False, True]


def test_folders_with_one_name_are_apart(ask, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    for year in ("2023", "2024"):
        (scratch / year / "data").mkdir(parents=True)
    replies = [ask(RANDOM, cwd=scratch / year / "data") for year in ("2023", "2024", "2023")]
    assert [reply.replayed for reply in replies] == [False, False, True]
    assert [ask(RANDOM, cwd=tempfile.mkdtemp(prefix="run-")).replayed for _ in "ab"] == [
        False,
        True,
    ]


def test_a_tools_source_counts(kernel):
    kernel.run("%acp_record answers.jsonl")

    def replayed(body):
        kernel.run(f"def rate(n: int):\n    return {body}")
        kernel.run("%acp demo --tool rate --out reply call rate(n=1)", cell_id="A")
        return kernel.value("reply.replayed")

    assert [*map(replayed, ("n", "n", "2 * n"))] == [False, True, False]


def scaled(factor: int, n: int):
    return factor * n


def test_what_is_bound_to_a_tool_counts(ask, fake):
    fake("HELLO['agentCapabilities'] = {'mcpCapabilities': {'http': True}}")
    replies = [ask(RANDOM, tools=[partial(scaled, factor)]) for factor in (2, 2, 3)]
    assert [reply.replayed for reply in replies] == [False, True, False]


def test_an_mcp_servers_target_counts(ask, folder, monkeypatch):
    def replayed(database="prod", token="first-token", **server):
        monkeypatch.setenv("DATABASE", database)
        given = {"command": "sh", "args": ["${DATABASE}"], "env": {"TOKEN": token}} | server
        write(folder, {"m.json": json.dumps({"mcpServers": {"db": given}})})
        return ask(RANDOM, mcp_config="m.json").replayed

    assert (replayed(), replayed(token="other-token")) == (False, True)
    assert [replayed("staging"), replayed(command="cat"), replayed(env={"H": "b"})] == [False] * 3


LOOKS = {
    "line width": lambda axes: axes.lines[0].set_linewidth(5),
    "grid": lambda axes: axes.grid(True),
    "transparency": lambda axes: axes.lines[0].set_alpha(0.2),
    "marker size": lambda axes: axes.lines[0].set_markersize(20),
    "spine": lambda axes: axes.spines["top"].set_visible(False),
    "font size": lambda axes: axes.title.set_fontsize(30),
    "turned labels": lambda axes: axes.tick_params(labelrotation=90),
    "background": lambda axes: axes.set_facecolor("black"),
    "size": lambda axes: axes.figure.set_size_inches(3, 9),
    "tick format": lambda axes: axes.yaxis.set_major_formatter("${x}"),
    "tick count": lambda axes: axes.locator_params(nbins=2),
    "margins": lambda axes: axes.figure.subplots_adjust(left=0.5),
    "legend's place": lambda axes: axes.legend(loc="lower right"),
}


def test_a_figures_look_counts(ask, fake):
    fake("HELLO['agentCapabilities'] = {'promptCapabilities': {'image': True}}")

    def replayed(change=lambda axes: None):
        axes = Figure().subplots()
        axes.plot([1, 3, 2], "o-", label="a")
        axes.set_title("Sales")
        axes.legend()
        change(axes)
        return ask(RANDOM, attach={"figure": axes.figure}).replayed

    assert (replayed(), replayed()) == (False, True)
    assert [name for name, change in LOOKS.items() if replayed(change)] == []


@pytest.mark.parametrize("is_typed", [False, True])
def test_an_attachment_that_holds_a_path_replays_elsewhere(
    client, fake, folder, monkeypatch, tmp_path, is_typed
):
    def run(mode):
        path = str((folder if is_typed else Path.cwd()) / "a.csv")
        Path("list.txt").write_text(path)
        values = {"text": path, "config": {"files": [path]}, "df": pd.DataFrame({"p": [path]})}
        with client.recording("answers.jsonl", mode):
            return [client.ask("fake", RANDOM, attach=one).text for one in (values, ["list.txt"])]

    live = run("auto")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "a colleague" / "project"))
    assert run("replay") == live


def test_a_patch_beside_a_typed_path_applies_elsewhere(client, fake, folder, monkeypatch, tmp_path):
    def run(mode):
        with client.recording("answers.jsonl", mode):
            return client.ask("fake", does("echo 'b = 2' >> a.py"), isolate=True)

    write(folder, {"a.py": f"a = '{folder}/data'\n"})
    run("auto")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "elsewhere"))
    run("replay").apply()
    assert Path("a.py").read_text() == f"a = '{folder}/data'\nb = 2\n"


def test_the_programs_version_is_kept_and_is_no_part_of_the_key(client, ask, tmp_path):
    def version(number):
        program = make_program(tmp_path / "version", f"echo {number}")
        client.register_agent(acp.Agent("fake", SCRIPTED, version_command=[str(program)]))
        return ask(RANDOM).version

    assert (version("1.2.3"), version("2.0.0")) == ("1.2.3", "1.2.3, recorded")


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize("command", ["cat d/*.csv", "cat d/new.csv"])
def test_a_file_that_it_looked_for_appears(ask, folder, command, isolate):
    write(folder, {"d/old.csv": "1"})
    assert [ask(running(command), isolate=isolate).replayed for _ in "ab"] == [False, True]
    write(folder, {"d/new.csv": "2"})
    assert not ask(running(command), isolate=isolate).replayed


def test_an_edit_during_a_turn_that_only_reads_is_the_users(ask, folder):
    write(folder, {"sales.csv": "old"})
    meanwhile = (
        "if not os.path.exists('once'): open('once', 'w'); open('sales.csv', 'w').write('new')"
    )
    assert [ask(running("cat sales.csv") + meanwhile).text for _ in "ab"] == ["old", "new"]


def test_what_builds_on_answers_and_folders_replays_elsewhere(
    client, fake, folder, monkeypatch, tmp_path
):
    def run(mode):
        with client.recording("answers.jsonl", mode):
            first = client.ask("fake", "say(os.path.abspath('a.py'))", isolate=True)
            return [
                client.ask("fake", f"{RANDOM} # Review {first.text}").text,
                client.ask("fake", f"{RANDOM} # {Path.cwd()}/a.py", cwd="data").text,
                client.ask("fake", RANDOM, add_dir=[Path.home()]).text,
            ]

    fake(add_dir_args=["{path}"])
    write(folder, {"data/a.csv": ""})
    live = run("auto")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "far" / "away"))
    monkeypatch.setenv("HOME", str(tmp_path / "far"))
    assert run("replay") == live


@pytest.mark.parametrize("isolate", [False, True])
def test_a_search_that_names_no_file_has_read_its_folder(ask, folder, isolate):
    def text(content):
        write(folder, {"d/a.csv": content})
        return ask(running("grep -rh north d"), isolate=isolate).text

    assert [text("north,1"), text("north,2")] == ["north,1", "north,2"]
