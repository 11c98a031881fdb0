"""What a run in a private copy can write and read."""

import os
import shutil
import sys
from pathlib import Path

import landlockpy
import nbformat
import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.core import places
from acp_magic.core.errors import BadInput
from acp_magic.processes import seatbelt
from acp_magic.processes.sandbox import Sandbox
from tests.support.helpers import SCRIPTED, SUPPORT
from tests.support.projects import FIX, PYTEST, does, make_project
from tests.workspaces.test_copies import sh, state, write


@pytest.fixture(autouse=True)
def project(folder, fake, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    make_project(folder)


@pytest.fixture
def outside(tmp_path):
    write(tmp_path, {"out side/kept": "kept"})
    return tmp_path / "out side"


@pytest.fixture
def ask(client):
    return lambda script, **options: client.ask("fake", does(script), isolate=True, **options)


def card(reply):
    return reply._repr_mimebundle_()["text/plain"]


def test_neither_agent_nor_setup_nor_check_writes_outside(client, folder, outside):
    harm = f"""cd '{outside}'; touch new; echo more >> kept; truncate -s 0 kept; mv kept moved
        ln kept $TMPDIR/hard && echo more >> $TMPDIR/hard; rm kept; mkdir folder
        rm -r {folder}/calc.py {folder}/.git; touch ~/.profile; true"""
    before = state(folder, git=True), state(outside)
    tasks = pd.DataFrame({"prompt": [does(harm)], "setup": harm, "check": harm})
    table = client.batch(tasks, "fake").metrics
    assert table[["passed", "sandboxed"]].to_numpy().tolist() == [[True, True]]
    assert (state(folder, git=True), state(outside)) == before
    assert not (Path.home() / ".profile").exists()


def test_what_programs_need_stays_open(ask, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.setenv("GOPATH", str(tmp_path / "go"))
    write(tmp_path, {"cargo/registry/a": "", "go/pkg/mod/a": "", "work/data/a": ""})
    (Path.home() / ".m2/repository").mkdir(parents=True, exist_ok=True)
    script = """set -e
        touch $(mktemp) ~/.cache/a ~/.npm/a ~/.m2/repository/a $CARGO_HOME/registry/b data/b
        touch $GOPATH/pkg/mod/b; echo > /dev/null; ls ~ /usr > /dev/null
        mkdir -p a/b; mv a/b $TMPDIR/$$
        git -c user.name=a -c user.email= commit -qam a --allow-empty
        python -c 'import multiprocessing, os; multiprocessing.Lock(); os.openpty()'"""
    reply = ask(script, check=script, share="data")
    assert (reply.text, reply.passed) == ("done", True)
    assert (folder / "data/b").exists()


@pytest.mark.parametrize("has_run_before", [False, True])
def test_a_check_can_run_a_notebook(ask, folder, tmp_path, monkeypatch, has_run_before):
    for name in ("IPYTHONDIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    cell = nbformat.v4.new_code_cell("import calc; assert calc.add(0, 0) == 0")
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), folder / "a.ipynb")
    check = f"{sys.executable} -m nbconvert --execute --to notebook --stdout a.ipynb"
    sh(check if has_run_before else "true")
    reply = ask("true", check=check)
    assert reply.passed, reply.turn.check.output


def test_a_refused_write_is_explained_with_a_flag_that_allows_it(ask, outside):
    script = f"touch '{outside}/new'"
    refused = ask(script)
    assert f"refused a write to {outside}/new. --add-dir '{outside}' allows it." in card(refused)
    assert "--add-dir" in card(ask("true", check=script))
    allowed = refused.session.ask(does(script), add_dir=outside)
    assert (outside / "new").exists()
    assert "refused" not in card(allowed)


def test_a_refusal_is_read_from_a_terminal_that_wrapped_it(ask, outside):
    assert f"--add-dir '{outside}'" in card(ask(f"touch '{outside}/{'a' * 30}' 2>&1 | fold -w80"))


def test_a_refusal_that_is_not_the_sandboxes_is_not_put_down_to_it(ask):
    assert "sandbox" not in card(
        ask("$PWD/calc.py; echo 'git@host: Permission denied (publickey)'")
    )


def test_no_sandbox_turns_it_off_also_in_a_follow_up(ask, outside):
    first = ask("true")
    second = first.session.ask(does(f"touch '{outside}/new'"), sandbox=False)
    assert (outside / "new").exists()
    assert [reply.metrics["sandboxed"] for reply in (first, second)] == [True, False]


def test_the_flags_in_a_cell(kernel):
    def run(flags):
        return kernel.run(f"%%acp fake --isolate --quiet --new --out r {flags}\nsay('x')")

    kernel.run("%config AcpMagics.sandbox = False")
    for flags, sandboxed in (("", False), ("--sandbox", True), ("--no-sandbox", False)):
        assert not run(flags).error
        assert kernel.run("print(r.metrics['sandboxed'])").text == f"{sandboxed}\n"


def test_where_there_is_none_the_card_and_the_metrics_say_so(client, ask, monkeypatch):
    monkeypatch.setattr(landlockpy, "abi_version", lambda: 0)
    assert "Not confined to its copy: this system has no sandbox" in card(ask("true"))
    assert client.metrics().sandboxed.tolist() == [False]
    with pytest.raises(BadInput, match="--sandbox cannot be met"):
        ask("true", sandbox=True)


def test_an_agent_whose_tools_run_elsewhere_is_not_called_confined(ask, fake):
    fake(acts_elsewhere=True)
    assert ask("true").metrics["sandboxed"] is False


def test_a_custom_agent_declares_its_state(ask, fake):
    saves = "os.makedirs(os.path.expanduser('~/.mine/a'))"
    fake(saves)
    assert "list them in its `state`" in card(ask("true", no_raise_error=True))
    fake(saves, state=["~/.mine", "$NOT_SET/x"])
    assert ask("true").status == "ok"


def test_no_run_reads_anothers_copy_or_the_stored_history(ask):
    write(places.state_folder(), {"history/x": "an earlier answer"})
    rival = ask("echo an earlier answer | tee mine > $TMPDIR/mine").session
    paths = f"{rival.cwd}/mine /proc/{rival.pid}/cwd/mine {places.state_folder()}/history/x"
    look = f"cat {paths} {rival.cwd}/../../tmp/mine; ls {rival.cwd}; true"
    reply = ask(look, check=look)
    for printed in (reply.text, reply.turn.check.output):
        assert printed.count("Permission denied") == 5
    assert ask(look, sandbox=False).text.count("an earlier answer") == 4


@pytest.fixture
def fixed_since(folder):
    """The project has been mended, and built, since the commit `HEAD~1`."""
    sh(f"git tag v1; {FIX}; git commit -qam mended; mkdir dist; cp calc.py dist")
    sh("git worktree add -q ../linked")

    def table(script, **columns):
        return pd.DataFrame({"prompt": [does(script)], "ref": "HEAD~1", **columns})

    return table


@pytest.mark.parametrize("cwd", ["work", "linked"])
def test_a_task_with_a_ref_cannot_find_its_fix(client, tmp_path, fixed_since, cwd):
    look = f"""git log -p --all --reflog; git cat-file --batch-all-objects --batch | cat -v
        cat dist/* {tmp_path}/work/calc.py {tmp_path}/linked/calc.py
        git -C {tmp_path}/work show main
        git status --short; git log --oneline | wc -l"""
    [reply] = client.batch(fixed_since(look), "fake", cwd=tmp_path / cwd).replies
    assert "a - b" in reply.text
    assert "a + b" not in reply.text
    assert reply.text.endswith("\n1\n")
    assert "may give the answer away" in card(reply)


def test_the_code_under_test_cannot_read_the_fix_either(client, folder, fixed_since):
    borrows = f"echo \"exec(open('{folder}/calc.py').read())\" > calc.py"
    assert client.batch(fixed_since(borrows), "fake", check=PYTEST).replies[0].passed is False


def test_the_setup_and_the_check_keep_the_history(client, fixed_since):
    tasks = fixed_since(f"{FIX}; git tag", setup="git describe --tags > version.local")
    check = f"test $(git describe --tags)$(cat version.local) = v1v1 && {PYTEST}"
    [reply] = client.batch(tasks, "fake", check=check).replies
    assert (reply.text, reply.passed) == ("done", True)


def test_a_task_with_a_ref_still_has_what_it_needs_from_the_folder(client, folder, fixed_since):
    shutil.copytree(SUPPORT, installed := folder / "node_modules/agent")
    client.register_agent(acp.Agent("local", [*SCRIPTED[:2], str(installed / "scripted_agent.py")]))
    write(folder, {"data/rows.local": "rows", "later/test_a.py": "def test_a(): assert 1"})
    tasks = fixed_since("cat data/rows.local; test -e later && echo seen", hide="later")
    options = {"share": "data", "check": f"{PYTEST} later"}
    [reply] = client.batch(tasks, "local", **options).replies
    assert (reply.text, reply.passed) == ("rows", True)


def test_the_kernels_environment_may_be_in_the_hidden_folder(folder, fixed_since):
    sh(f"{sys.executable} -m venv --without-pip .venv")
    [packages] = folder.glob(".venv/lib/*/site-packages")
    paths = "\n".join([str(SUPPORT.parents[1]), *filter(os.path.isdir, sys.path)])
    write(packages, {"outer.pth": paths, "only_here.py": ""})
    program = f"""import acp_magic as acp
acp.register_agent(acp.Agent("fake", {SCRIPTED!r}))
check = "python -c 'import only_here'"
print(acp.ask("fake", "say('x')", isolate=True, hide="tests", check=check).passed)
"""
    write(folder, {"main.local": program})
    assert sh(".venv/bin/python main.local") == "True\n"


def test_what_is_excluded_is_not_in_git_and_other_copies_keep_their_history(ask, folder):
    write(folder, {"answers.txt": "forty-two"})
    sh("git add .; git commit -qm second")
    look = "git log -p --all; git status --short"
    assert "forty-two" in ask(look).text
    assert "forty-two" not in ask(look, exclude="answers.txt").text


@pytest.mark.parametrize("committed", [False, True])
def test_recordings_and_reports_stay_out_of_the_copy(client, ask, folder, committed):
    with client.recording("answers.jsonl"):
        earlier = client.ask("fake", "say('forty' + '-two')")
    for name in ("report.html", "report.md"):
        earlier.export(name)
    sh("git add .; git commit -qm answers" if committed else "true")
    look = f"grep -r forty-two .; git log -p --all; cat {folder}/answers.jsonl {folder}/report.*"
    reply = ask(look, check="test -e answers.jsonl")
    assert "forty-two" not in reply.text
    assert (reply.changes, reply.passed) == ("", True)


def test_on_macos_a_deeper_path_decides_and_no_path_enters_the_profile():
    odd = '/a/b") (allow default) ("'
    *words, profile = seatbelt.arguments(Sandbox(writable=(odd,), hidden=("/a",)))
    assert words[1:] == ["-D", "P0=/a", "-D", f"P1={odd}", "-p"]
    assert profile.endswith(
        '(deny file-read-data file-write* (subpath (param "P0")))'
        '(allow file-read-data file-write* (subpath (param "P1")))'
    )
