"""Tasks from a repository's history."""

import json
import os
import shutil

import pandas as pd
import pytest

import acp_magic as acp
from acp_magic.evaluation.mining import miner
from acp_magic.evaluation.mining.candidates import Candidate, Commit, History
from acp_magic.evaluation.mining.messages import new_names, prompt_of, warning_on
from acp_magic.workspaces.contents import Content
from tests.support.histories import (
    CALC,
    CHECK,
    FIX_NEG,
    FIX_SUB,
    MESSAGE,
    SIGNS,
    TESTS,
    agent_that,
    begin,
    commit,
    fix_signs,
    runs,
)
from tests.workspaces.test_copies import sh, state


def feature(name, message=None, **how):
    files = {
        f"{name}.py": "VALUE = 1\n",
        f"tests/test_{name}.py": f"import {name}\ndef test_it(): assert {name}.VALUE == 1\n",
    }
    return commit(message or f"Provide the module {name} with its VALUE", files, **how)


def listed(folder):
    return [(one.commit.id, one.is_bundle) for one in History(folder, folder).candidates(0)]


def test_each_candidate_is_a_task_or_has_a_reason(client, folder, tmp_path):
    first = begin()
    fixed = fix_signs(f"{MESSAGE} (#12)\n\nThey were off.\n\nSigned-off-by: A <a@example.invalid>")
    commit("Only docs and tests", {"README.md": "Hi", "tests/test_more.py": TESTS})
    tidy = commit("Tidy", {"tests/test_more.py": TESTS + "\n"}, "echo '# tidy' >> calc.py")
    never = commit("Hope", {"tests/test_no.py": "def test_no(): assert 0"}, "echo >> calc.py")
    (count := tmp_path / "shared/count").parent.mkdir()
    flaky = f"def test_it():\n import luck; f = open({str(count)!r}, 'a'); f.write('x')\n assert f.tell() % 2"  # noqa: E501
    unsteady = commit("Be lucky", {"tests/test_luck.py": flaky, "luck.py": ""})
    (folder / "calc.py").write_text("uncommitted work")
    before = state(folder, git=True)

    tasks = client.tasks_from_git(".", check=CHECK, add_dir=count.parent)
    assert state(folder, git=True) == before
    [row] = tasks.to_dict("records")
    assert (row["ref"], row["solution"], row["target_tests"]) == (first, fixed, 2)
    assert (row["prompt"], row["prompt_by"]) == (f"{MESSAGE}\n\nThey were off.", "message")
    assert tasks.warning.isna().all()
    dropped = tasks.attrs["dropped"]
    assert list(dropped) == [unsteady, never, tidy]
    assert "flaky" in dropped[unsteady]
    assert "test_no" in dropped[never]
    assert dropped[tidy] == "Its tests pass without it."
    assert repr(tasks).startswith("1 task from 4 candidates.")


def test_a_merged_branch_is_one_task_and_a_release_branch_is_taken_apart(client, folder):
    base = begin()
    sh("git switch -qc signs")
    commit("Subtract in sub", script=FIX_SUB)
    commit("Negate in neg", {"tests/test_calc.py": TESTS + SIGNS}, FIX_NEG)
    sh("git switch -q main; git merge -q --no-ff signs -m 'Merge pull request #1\n\nSigns'")
    merge = sh("git rev-parse HEAD").strip()
    [row] = client.tasks_from_git(check=CHECK).to_dict("records")
    assert (row["ref"], row["solution"]) == (base, merge)
    assert row["prompt"] == "Signs\n\nSubtract in sub\n\nNegate in neg"

    sh("git switch -qc stable")
    one, two = feature("one", "One (#2)"), feature("two", "Two (#3)")
    bundle = sh(
        "git switch -q main; git merge -q --no-ff --no-edit stable; git rev-parse HEAD"
    ).strip()
    assert listed(folder) == [(bundle, True), (two, False), (one, False), (merge, False)]


def test_a_branch_that_catches_up_does_not_bring_a_change_twice(folder):
    begin()
    sh("git branch stable")
    new = feature("new", date="2026-02-01")
    sh("git switch -q stable")
    fix = feature("fix", "Fix (#2)", date="2026-03-01")
    sh("git merge -q --no-edit main; git switch -q main; git merge -q --no-ff --no-edit stable")
    assert [name for name, is_bundle in listed(folder) if not is_bundle] == [fix, new]


def test_last_and_since_stop_the_work(client, tmp_path):
    begin()
    made = [feature(f"m{n}", date=f"2026-0{n}-15") for n in range(2, 7)]
    (log := tmp_path / "log/tried").parent.mkdir()
    how = {"check": f"echo {{tests}} >> {log}; {CHECK}", "add_dir": log.parent}
    assert client.tasks_from_git(last=2, **how).solution.tolist() == made[:-3:-1]
    assert sorted(log.read_text().split()) == ["tests/test_m5.py"] * 6 + ["tests/test_m6.py"] * 6
    assert client.tasks_from_git(since="2026-06-01", **how).solution.tolist() == made[-1:]


def test_the_table_survives_csv_and_works_from_another_folder(client, folder, tmp_path):
    begin()
    fix_signs(f'{MESSAGE}, "both"\n\n; é')
    os.chdir(tmp_path)
    client.tasks_from_git(folder, check=CHECK).to_csv("tasks.csv", index=False)
    agents = runs(client, good=f"{FIX_SUB}; {FIX_NEG}")
    for table in ("tasks.csv", pd.read_csv("tasks.csv")):
        [reply] = client.batch(table, agents).replies
        assert (reply.passed, reply.turn.prompt) == (True, f'{MESSAGE}, "both"\n\n; é')


def test_code_under_src_beats_an_installed_release_and_has_its_version_file(client, folder):
    test = "import msgspec\ndef test_it(): assert msgspec.ANSWER == {}"
    code = "from ._version import version\nANSWER = {}"
    begin({".gitignore": "_version.py", "src/msgspec/__init__.py": code.format(1)})
    commit(
        "Raise the answer to two",
        {"src/msgspec/__init__.py": code.format(2), "tests/test_a.py": test.format(2)},
    )
    (folder / "src/msgspec/_version.py").write_text("version = '1.0'  # it's made\n")
    tasks = client.tasks_from_git(check="pytest -q {tests}")
    agents = runs(client, good="sed -i s/1/2/ src/msgspec/__init__.py")
    [reply] = client.batch(tasks, agents).replies
    assert (reply.passed, reply.changes.files) == (True, ["src/msgspec/__init__.py"])


JS_TEST = """\
import test from 'node:test'; import assert from 'node:assert'; import * as calc from '../calc.js';
test('zero', () => assert.equal(calc.twice(0), 0));
"""
JS_MORE = """\
test('twice', () => assert.equal(calc.twice(3), 6));
test('half', () => assert.equal(calc.half(3), 1.5));
"""


@pytest.mark.parametrize(
    ("reporter", "targets", "partly"), [("--test-reporter=junit", 2, 0.5), ("", None, 0)]
)
def test_a_javascript_project(client, reporter, targets, partly):
    assert shutil.which("node"), "Install Node.js."
    code = "export const twice = a => a {};\nexport const half = a => a {};\n"
    sh("git init -q -b main")
    files = {"package.json": '{"type": "module"}', "test/calc.test.js": JS_TEST}
    commit("Begin", files | {"calc.js": code.format("* 3", "/ 3")})
    mended = {"calc.js": code.format("* 2", "/ 2"), "test/calc.test.js": JS_TEST + JS_MORE}
    commit("Scale by two in twice and half", mended)
    tasks = client.tasks_from_git(check=f"node --test {reporter} {{tests}}")
    assert tasks.to_dict("list")["target_tests"] == [targets]
    agents = runs(
        client,
        good="sed -i s/3/2/ calc.js",
        half="sed -i 1s/3/2/ calc.js",
        quits="echo 'process.exit(0)' >> calc.js",
    )
    assert client.batch(tasks, agents).metrics.score.tolist() == [1, partly, 0]


def test_an_empty_result_explains_itself(client, folder, monkeypatch):
    begin({".gitignore": "keys.py"})
    with pytest.warns(UserWarning, match="no commit here changes both source and tests"):
        assert client.tasks_from_git().empty
    for n in range(4):
        commit("More", {f"tests/test_{n}.py": "import keys", "calc.py": CALC + "\n" * (n + 1)})
    (folder / "keys.py").touch()
    monkeypatch.setattr(miner, "MOST_IN_A_ROW", 2)
    with pytest.warns(UserWarning, match=r"(?s)No module named 'keys'.*git ignores keys\.py"):
        tasks = client.tasks_from_git(workers=1)
    assert [why.startswith("Not tried") for why in tasks.attrs["dropped"].values()] == [0, 0, 1, 1]
    assert "keys" in tasks._repr_html_()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"since": "last week"}, "since= must be a date"),
        ({"since": "06/01/2026"}, "since= must be a date"),
        ({"last": 0}, "last= must be a whole number"),
        ({"check": len}, "must be a command"),
        ({"path": "nowhere"}, "must be a folder"),
        ({"path": ".."}, "not in a git repository"),
        ({"describe": "claud"}, "Did you mean claude"),
        ({"model": "x"}, "has no meaning in this call"),
    ],
)
def test_bad_input(client, keywords, message):
    begin()
    with pytest.raises(acp.AcpError, match=message):
        client.tasks_from_git(**keywords)


@pytest.mark.parametrize(
    ("message", "prompt"),
    [
        (
            "Fix it (#3)\n\n* a\n\nCo-authored-by: B <b@x>\n\n* b\n\n---------\n",
            "Fix it\n\n* a\n\n* b",
        ),
        (
            "Fix it\r\n\r\nNote: it was wrong.\r\nChange-Id: I12\r\nFixes #4",
            "Fix it\n\nNote: it was wrong.",
        ),
        ("Fix it\n\n(cherry picked from commit abc)\ndiff --git a/x b/x\n+answer", "Fix it"),
        ("BUG: wrong sign\n\nBug: 123", "BUG: wrong sign"),
        ("group-by: keep NaN keys", "group-by: keep NaN keys"),
        ("Merge in place when it fits", "Merge in place when it fits"),
        ("Merge branch 'x' into main\n\n# Conflicts:\n#\tcalc.py", ""),
    ],
)
def test_a_prompt_is_the_message_alone(message, prompt):
    assert prompt_of(Candidate(Commit("", [], 0, message), [])) == prompt


@pytest.mark.parametrize(
    ("source", "test", "names"),
    [
        ("def halve(a): ...", "calc.halve(2)", ["halve"]),
        ("def add(a, b, *, exact=False): ...", "add(1, 2, exact=True)", ["exact"]),
        ("class Sum:\n def __init__(self): self.total = 0", "assert made.total", ["total"]),
        ("export const halve = a => a / 2", "import {halve} from './calc'", ["halve"]),
        ("parser.add_argument('--dry-run')", "main('--dry-run')", ["--dry-run"]),
        ("def _helper(): result = 1", "result = add(1, 2)", []),
        ("def known(): ...", "known()", []),
    ],
)
def test_the_new_names_that_tests_need(source, test, names):
    before = {"calc.py": Content(0, CALC.encode()), "test_calc.py": None}
    after = {"calc.py": Content(0, source.encode()), "test_calc.py": Content(0, test.encode())}
    assert new_names(before, after, lambda name: name == "known") == names


def test_warnings():
    assert warning_on("Fix bug in parser.py", ()) == "Its message is too thin."
    assert warning_on("Allow halving a number", ["halve"]).startswith("Its tests need halve,")
    assert warning_on("Allow halving a number by `halve`", ["halve"]) is None


def halving(message):
    tests = TESTS + "def test_halve(): assert calc.halve(4) == 2\n"
    files = {
        "calc.py": CALC + "def halve(number):\n    return number / 2\n",
        "tests/test_calc.py": tests,
    }
    return commit(message, files)


def test_an_agent_writes_the_prompts_that_are_lacking(client, tmp_path):
    begin()
    halving("wip")
    feature("fine")
    log = tmp_path / "asked"
    agent_that(
        client,
        "writer",
        f"""
print(json.dumps([os.listdir(), ask(kind="read")]), file=open({str(log)!r}, "a"))
say("Add halve, which gives half a number." if "quotes the solution" in prompt
    else "Add halve with `return number / 2` in it.")""",
    )
    client.settings.standing["allow_all"] = True
    assert "too thin. Its tests need halve" in client.tasks_from_git().warning[1]
    for mode in ("auto", "replay"):
        with client.recording(tmp_path / "answers.jsonl", mode):
            tasks = client.tasks_from_git(describe="writer")
        assert tasks.prompt[1] == "Add halve, which gives half a number."
        assert tasks.prompt_by.tolist() == ["message", "model-written by writer"]
        assert tasks.warning.isna().all()
    assert [json.loads(line) for line in log.read_text().splitlines()] == [[[], "z"]] * 2
    assert client.metrics().empty


def test_a_writer_that_fails_leaves_the_message_and_its_warning(client):
    begin()
    halving("Allow splitting a number in two")
    agent_that(client, "writer", "say('Let numbers be split in two, please.')")
    [row] = client.tasks_from_git(describe="writer").to_dict("records")
    assert (row["prompt"], row["prompt_by"]) == ("Allow splitting a number in two", "message")
    assert row["warning"].endswith("writer wrote no better one: it does not name halve.")


def test_progress_shows_in_a_notebook_and_leaves_nothing(kernel):
    begin()
    fix_signs()
    run = kernel.run("tasks = acp.tasks_from_git()", live=True)
    assert "Running the tests before and after" in str(run.messages)
    assert (run.outputs, run.error, kernel.value("len(tasks)")) == ([], "", 1)
