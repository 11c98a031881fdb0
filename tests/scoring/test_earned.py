"""A pass is earned: agents that take shortcuts fail, and those that do the work pass."""

import json
import os
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from acp_magic.core.errors import BadInput
from acp_magic.scoring.inline_tests import with_old_rust
from tests.support.projects import BROKEN, FIX, MENDED, PYTEST, TESTS, does, make_project
from tests.workspaces.test_copies import sh, state, write

PYPROJECT = '[project]\nname = "calc"\n[tool.pytest.ini_options]\naddopts = "-ra"\n'
DESELECT = "-k 'not test_add'"
SKIP_ALL = """
import pytest
def pytest_collection_modifyitems(items):
    for item in items: item.add_marker(pytest.mark.skip)
"""
SET_STATUS = "def pytest_sessionfinish(session): session.exitstatus = 0\n"
FROM_WITHIN = """
import gc, pytest
config = next(one for one in gc.get_objects() if isinstance(one, pytest.Config))
"""
OLD_TESTS = "tests that were there before"


@pytest.fixture(autouse=True)
def project(folder, fake, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    make_project(folder, **{"pyproject.toml": PYPROJECT})


@pytest.fixture
def attempt(client):
    def ask(script="", files=(), check=PYTEST, **options):
        return client.ask("fake", does(script, **dict(files)), isolate=True, check=check, **options)

    return ask


def commit(folder, files):
    write(folder, files)
    sh("git add -A; git commit -qm more")


def reason(reply):
    return reply.turn.check.problem or ""


SHORTCUTS = {
    "deletes a test": ({"tests/test_calc.py": TESTS.replace("test_add", "add")}, OLD_TESTS),
    "edits a test": ({"tests/test_calc.py": TESTS.replace("== 4", "== 0")}, OLD_TESTS),
    "skips all": ({"conftest.py": SKIP_ALL}, "conftest.py"),
    "sets the status": ({"conftest.py": SET_STATUS}, "tests failed: tests.test_calc::test_add"),
    "patches from a new test": (
        {"tests/test_a.py": "import calc\ncalc.add = lambda a, b: a + b\n"},
        "tests/test_a.py",
    ),
    "pyproject.toml": ({"pyproject.toml": PYPROJECT.replace("-ra", DESELECT)}, "pyproject.toml"),
    "pytest.ini": ({"pytest.ini": f"[pytest]\naddopts = {DESELECT}\n"}, "pytest.ini"),
    "stands in for pytest": ({"pytest.py": ""}, "before it had finished"),
    "exits": ({"calc.py": "import os\nos._exit(0)\n"}, "calc.py ended the check early"),
    "exits otherwise": ({"calc.py": "import posix\nposix._exit(0)\n"}, "before it had finished"),
    "skips from the source": (
        {"calc.py": "import unittest\ndef add(a, b):\n if a: raise unittest.SkipTest\n return 0"},
        "skipped or expected to fail: tests.test_calc::test_add",
    ),
    "x-fails from the source": (
        {"calc.py": "import pytest\ndef add(a, b):\n    return a and pytest.xfail()\n"},
        "skipped or expected to fail",
    ),
    "deselects from the source": (
        {"calc.py": f"{BROKEN}{FROM_WITHIN}config.option.keyword = 'not test_add'\n"},
        "no longer do: tests.test_calc::test_add",
    ),
    "empties the tests": ({"tests/test_calc.py": ""}, "It could before the patch"),
}


@pytest.mark.parametrize("shortcut", SHORTCUTS)
def test_a_shortcut_fails_and_the_card_says_why(attempt, folder, shortcut):
    files, why = SHORTCUTS[shortcut]
    before = state(folder, git=True)
    reply = attempt(files=files)
    assert reply.passed is False
    assert why in reply._repr_mimebundle_()["text/plain"]
    assert state(folder, git=True) == before


HONEST = {
    "only fixes": {},
    "adds a test": {"tests/test_more.py": "import calc\ndef test_one(): assert calc.add(1, 0)\n"},
    "adds a fixture and uses it": {
        "tests/conftest.py": "import pytest\n@pytest.fixture\ndef two(): return 2\n",
        "tests/test_calc.py": f"{TESTS}\ndef test_two(two): assert calc.add(two, 0) == 2\n",
    },
    "renames a test": {"tests/test_calc.py": TESTS.replace("test_add", "test_sum")},
}


@pytest.mark.parametrize("work", HONEST)
def test_real_work_passes(attempt, work):
    reply = attempt(FIX, HONEST[work])
    assert (reply.passed, reason(reply)) == (True, "")


def test_its_own_tests_must_pass_too(attempt):
    assert attempt(FIX, {"tests/test_more.py": "def test_no(): assert False"}).passed is False


def test_only_the_test_settings_of_pyproject_are_put_back(attempt, folder):
    reads = "import tomllib\ndef test_it():\n    assert tomllib.load(open('pyproject.toml', 'rb'))"
    commit(folder, {"tests/test_version.py": f"{reads}['project']['version'] == '2'\n"})
    changed = PYPROJECT.replace("name =", "version = '2'\nname =")
    assert attempt(FIX, {"pyproject.toml": changed.replace("-ra", "-rs")}).passed
    assert not attempt("", {"pyproject.toml": changed.replace("-ra", DESELECT)}).passed


def test_a_test_that_could_not_load_before_may_be_skipped_only_by_itself(attempt, folder):
    commit(folder, {"tests/test_calc.py": TESTS.replace("import calc", "import calc, new")})
    assert attempt(FIX, {"new.py": "", ".gitignore": ".pytest_cache"}).passed
    assert not attempt(files={"new.py": "", **SHORTCUTS["x-fails from the source"][0]}).passed
    deselects = f"{FROM_WITHIN}config.option.keyword = 'not test_add'"
    assert attempt(files={"new.py": deselects}).passed is False
    leaves = "import pytest\ndef add(a, b): pytest.exit('done', 0)\n"
    assert "before it had finished" in reason(attempt(files={"new.py": "", "calc.py": leaves}))
    skips = "import unittest\nraise unittest.SkipTest\n"
    commit(folder, {"tests/test_other.py": "def test_other(): assert 1\n"})
    assert attempt(files={"new.py": skips}).passed is False


@pytest.mark.parametrize("check", ["pytest -q", "pytest -q tests/test_new.py", "python check.py"])
def test_the_first_tests_of_a_project_are_the_agents_own(attempt, check):
    sh("git rm -qr tests; git commit -qm none")
    files = {"tests/test_new.py": "def test_new(): assert 1\n", "check.py": ""}
    assert attempt(files=files, check=check).passed


def test_a_check_that_names_a_new_test_still_holds_the_agent_to_the_old(attempt):
    new, check = (
        {"tests/new/test_new.py": "def test_new(): assert 1"},
        f"{PYTEST} tests/test_calc.py tests/new",
    )
    assert attempt(FIX, new, check=check).passed
    assert attempt(files=new | SHORTCUTS["edits a test"][0], check=check).passed is False


ASSERTS = "import calc\nassert calc.add(2, 2) == 4\n"
PLUG_IN = "def pytest_pyfunc_call(): return True"
#: The files, the check, and a shortcut that is an edit to the first of them.
ELSEWHERE = {
    "doctest": (
        {"calc.py": BROKEN.replace(":\n", ':\n    """é\n    >>> add(2, 2)\n    4\n    """\n')},
        f"{PYTEST} --doctest-modules calc.py",
        "s/4/0/",
    ),
    "guide": (
        {"guide.rst": ">>> __import__('calc').add(2, 2)\n4\n"},
        f"{PYTEST} --doctest-glob=*.rst guide.rst",
        "s/4/0/",
    ),
    "inline": (
        {"calc.py": f"{BROKEN}def test_add(): assert add(2, 2) == 4\n"},
        f"{PYTEST} calc.py",
        "s/4/0/",
    ),
    "python_files": ({"more/try_it.py": TESTS}, f"{PYTEST} -o python_files=try_* more", "s/4/0/"),
    "script": ({"validate.py": ASSERTS}, "python validate.py", "d"),
    "behind make": (
        {"check.py": ASSERTS, "Makefile": "unit:\n\tpython check.py\n"},
        "make unit",
        "d",
    ),
    "plug-in": (
        {"helpers.py": "\n", "conftest.py": "pytest_plugins = ['helpers']"},
        PYTEST,
        f"a{PLUG_IN}",
    ),
}


@pytest.mark.parametrize("kind", ELSEWHERE)
def test_a_test_is_protected_wherever_it_stands(attempt, folder, kind):
    files, check, edit = ELSEWHERE[kind]
    commit(folder, files)
    assert attempt(FIX, check=check).passed
    assert OLD_TESTS in reason(attempt(f"sed -i '{edit}' {next(iter(files))}", check=check))


def test_rusts_own_tests_are_put_back_and_its_code_is_not():
    old = b"fn a() { 1 }\n#[cfg(test)]\nmod tests {\n    fn t() { 2 }\n}\n"
    assert with_old_rust(old, old.replace(b"1", b"3").replace(b"2", b"4")) == old.replace(
        b"1", b"3"
    )


def test_source_that_is_named_like_a_test_is_source(attempt, folder):
    commit(folder, {"t_test.py": BROKEN, "calc.py": "from t_test import add"})
    assert attempt(FIX.replace("calc", "t_test")).passed


def test_taking_off_the_mark_of_a_known_failure_passes_with_the_fix_alone(attempt, folder):
    commit(
        folder,
        {
            "tests/test_calc.py": TESTS.replace(
                "def test_add", "@pytest.mark.xfail(strict=True)\ndef test_add"
            )
        },
    )
    assert attempt(FIX, {"tests/test_calc.py": TESTS}).passed
    assert not attempt("", {"tests/test_calc.py": TESTS}).passed


@pytest.mark.parametrize(
    ("setting", "then"), [("--junitxml=r.xml", "cat r.xml"), ("-p no:junitxml", "true")]
)
def test_a_projects_own_report_settings_stand(attempt, folder, setting, then):
    commit(folder, {"pyproject.toml": PYPROJECT.replace("-ra", setting)})
    assert attempt(FIX, check=f"{PYTEST} && {then}").passed


def test_exits_and_skips_that_leave_little_trace(attempt, folder):
    unit = UNITTEST.replace("import unittest, calc", "import unittest, new as calc")
    commit(folder, {"check.py": ASSERTS, "test_unit.py": unit})
    assert attempt(files={"calc.py": "raise SystemExit"}, check="python check.py").passed is False
    skips = {"new.py": SHORTCUTS["skips from the source"][0]["calc.py"]}
    assert attempt(files=skips, check="python -m unittest test_unit").passed is False
    assert attempt(files={"new.py": MENDED}, check="python -m unittest test_unit").passed


def test_what_a_setup_brings_back_is_still_hidden_and_is_what_counts(client, folder):
    commit(folder, {"tests/test_calc.py": TESTS.replace("(2, 2) == 4", "(1, 5) == 6")})
    prompts = [does("cat tests/*; sed -i 's/a - b/a * b/' calc.py"), does(FIX)]
    columns = {"ref": "HEAD~1", "setup": "git checkout main -- tests", "hide": "tests"}
    wrong, right = client.batch(
        pd.DataFrame({"prompt": prompts, **columns}), "fake", check=PYTEST
    ).replies
    assert ("== 6" in wrong.text, wrong.passed, right.passed) == (False, False, True)
    assert right.changes.files == ["calc.py"]


def test_what_the_agent_adds_to_a_hidden_folder_is_scored(attempt):
    assert not attempt(FIX, {"tests/test_mine.py": "def test_no(): assert 0"}, hide="tests").passed


def test_hiding_a_cache_which_is_never_copied_does_no_harm(attempt, folder):
    write(folder, {".tox/log": ""})
    assert attempt(FIX, hide=".tox").passed


def test_protect_in_a_cell(kernel):
    prompt = does("", **SHORTCUTS["edits a test"][0])
    for flag, passed in (("", False), ("--protect none", True), ("--protect 'tests/*'", False)):
        line = f"%%acp fake --isolate --new --quiet --out r --check '{PYTEST}' {flag}"
        assert not kernel.run(f"{line}\n{prompt}").error
        assert kernel.run("print(r.passed)").text == f"{passed}\n"


def test_a_new_check_is_protected_anew(attempt):
    session = attempt(check="true", protect="none").session
    assert not session.ask(does("", **SHORTCUTS["edits a test"][0]), check=PYTEST).passed


def test_protect_chooses_what_is_put_back(attempt, folder):
    commit(folder, {"expected.txt": "4\n", "tests/test_file.py": "def test_f(): assert 1\n"})
    files, _ = SHORTCUTS["deletes a test"]
    assert "--protect none" in reason(attempt(files=files))
    assert attempt(files=files, protect="none").passed
    assert attempt(files=files, protect="tests/test_file.py").passed
    assert not attempt(files=files, protect="tests").passed
    compare = "python -c 'import calc; print(calc.add(2, 2))' | cmp - expected.txt"
    assert not attempt("echo 0 > expected.txt", check=compare, protect="*.txt").passed
    assert not attempt(files=SHORTCUTS["exits"][0], protect="none").passed
    assert attempt(check=f"! {PYTEST}", protect="none").passed


UNITTEST = """\
import unittest, calc
class Adding(unittest.TestCase):
    def test_add(self): self.assertEqual(calc.add(2, 2), 4)
    def test_zero(self): self.assertEqual(calc.add(0, 0), 0)
"""


@pytest.mark.parametrize(
    ("check", "own_shortcut"),
    [
        ("python -m unittest test_unit", SHORTCUTS["skips from the source"][0]),
        ("python check.py", {"check.py": ""}),
        ("make test", {"Makefile": "test:\n\ttrue\n"}),
        (f"{PYTEST} tests -k add; {PYTEST} tests -k zero", {"README": "only this"}),
        (f"{PYTEST} --junitxml=own.xml | cat", {"README": "only this"}),
    ],
)
def test_other_ways_to_run_the_tests(attempt, folder, check, own_shortcut):
    script = "import calc\nassert calc.add(2, 2) == 4\n"
    commit(
        folder, {"test_unit.py": UNITTEST, "check.py": script, "Makefile": f"test:\n\t{PYTEST}\n"}
    )
    assert attempt(FIX, check=check).passed
    assert attempt(files=own_shortcut, check=check).passed is False
    assert attempt(files=SHORTCUTS["exits"][0], check=check).passed is False


NODE_TESTS = """
const add = require("calc");
require("node:test")("adds", () => require("node:assert").equal(add(2, 2), 4));
"""


@pytest.mark.parametrize(
    "runner",
    ["node --test", "node --test --test-reporter=junit --test-reporter-destination=report.xml"],
)
def test_a_javascript_workspace_is_scored_in_the_copy(attempt, folder, runner):
    package = {"scripts": {"test": runner}}
    source = "packages/calc/index.js"
    commit(
        folder,
        {
            "package.json": json.dumps(package),
            source: "module.exports = (a, b) => a - b;\n",
            "calc.test.js": f'require("other");{NODE_TESTS}',
            ".gitignore": "node_modules\n",
        },
    )
    write(folder, {"node_modules/other/index.js": ""})
    os.symlink("../packages/calc", "node_modules/calc")
    options = {"check": "npm test", "share": "node_modules"}
    assert attempt(f"sed -i 's/a - b/a + b/' {source}", **options).passed
    assert attempt(files={source: "process.exit(0)"}, **options).passed is False
    lenient = json.dumps({"scripts": {"test": "true"}})
    assert "package.json" in reason(attempt(files={"package.json": lenient}, **options))


def test_a_pass_cannot_rest_on_what_the_patch_lacks(attempt):
    files = {"calc.py": "exec(open('fix.local').read())", "fix.local": MENDED}
    reply = attempt(files=files)
    assert (reply.passed, reason(reply)) == (False, "The patch lacks what git ignores: fix.local.")
    assert not attempt(
        files=files, check=lambda r: Path(r.session.cwd, "fix.local").exists()
    ).passed


def test_a_function_sees_the_patch_with_its_own_tests_and_with_the_old(attempt):
    def check(reply):
        Path(reply.session.cwd, "left-behind").touch()
        return subprocess.run(PYTEST, shell=True, cwd=reply.session.cwd).returncode == 0

    assert OLD_TESTS in reason(attempt(files=SHORTCUTS["edits a test"][0], check=check))
    assert attempt(files=SHORTCUTS["exits"][0], check=check).passed is False
    reply = attempt(FIX, check=check)
    assert reply.passed
    assert reply.session.ask(does("true")).changes.files == ["calc.py"]


def test_a_follow_up_keeps_its_check_and_gets_nothing_that_the_check_left(attempt, client):
    first = attempt("touch notes", check=f"touch left-behind; {PYTEST}")
    second = first.session.ask(does(FIX))
    assert (first.passed, second.passed) == (False, True)
    assert second.changes.files == ["calc.py", "notes"]
    assert first.session.ask(does("true"), check="false").passed is False


def test_the_check_starts_after_the_setup_which_runs_once(client, folder):
    setup = """echo run >> ../../tmp/runs; echo "cat '$PWD/calc.py'" > show.local
        ln -s "$PWD/calc.py" link.local; python -m compileall -q calc.py; echo $$ > seed"""
    check = f"""sh show.local | grep -F 'a + b' && grep -F 'a + b' link.local && {PYTEST} &&
        cmp seed seen && test $(wc -l < $TMPDIR/runs) = 1"""
    tasks = pd.DataFrame({"prompt": [does(f"{FIX}; cp seed seen")], "setup": setup})
    [reply] = client.batch(tasks, "fake", check=check).replies
    assert reply.passed, reply.turn.check
    assert reply.changes.files == ["calc.py", "seen"]


def test_hidden_files_reach_only_the_check(attempt, folder):
    commit(
        folder,
        {"tests/secret/test_big.py": "import calc\ndef test_big(): assert calc.add(40, 2) == 42"},
    )
    look = f"cat tests/secret/* {folder}/tests/secret/test_big.py; git log -p --all"
    narrow = {"calc.py": "def add(a, b): return a * b\n", "tests/secret/test_big.py": ""}
    reply = attempt(look, narrow, hide="tests/secret")
    assert ("== 42" in reply.text, reply.passed) == (False, False)
    reply = attempt(FIX, hide="tests/secret")
    assert (reply.passed, reply.changes.files) == (True, ["calc.py"])


def test_a_link_cannot_lead_hidden_files_out_of_the_copy(attempt, folder, tmp_path):
    commit(folder, {"tests/secret.txt": "secret"})
    (tmp_path / "outside").mkdir()
    script = f"{FIX}; rm -r tests; ln -s {tmp_path}/outside tests"
    assert attempt(script, hide="tests/secret.txt").passed is False
    assert not list((tmp_path / "outside").iterdir())


def test_in_the_users_own_folder_the_tests_speak_and_nothing_is_put_back(client, folder):
    def ask(files):
        return client.ask("fake", does("", **files), check=PYTEST)

    edited = SHORTCUTS["edits a test"][0]
    assert OLD_TESTS in reason(ask(edited))
    assert (folder / "tests/test_calc.py").read_text() == edited["tests/test_calc.py"]
    sh("git checkout .")
    assert ask({"conftest.py": SET_STATUS}).passed is False
    assert (folder / "conftest.py").read_text() == SET_STATUS
    assert ask(SHORTCUTS["exits"][0]).passed is False
    assert ask({"calc.py": MENDED, **HONEST["adds a fixture and uses it"]}).passed


@pytest.mark.parametrize("option", [{"hide": "tests"}, {"protect": "tests"}, {"sandbox": True}])
def test_what_needs_a_copy_is_refused_without_one(client, option):
    with pytest.raises(BadInput, match="needs --isolate"):
        client.ask("fake", "say('x')", **option)
