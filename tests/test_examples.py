"""Every fenced example in the README and docs/ is run, in order, in one kernel per page."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.support.helpers import SCRIPTED
from tests.support.histories import commit
from tests.support.kernel import Kernel
from tests.support.pages import PAGES, README, ROOT, examples
from tests.workspaces.test_copies import sh

# It stands for each real agent: whatever the model, it fixes the test if that is what was asked.
STAND_IN = """
HELLO["agentCapabilities"]["promptCapabilities"] = {"image": True}
def turn(request_id, prompt):
    global pending
    pending = request_id
    if "test_parse.py" in prompt:
        open("parse.py", "w").write("parse = int")
    say("```python\\nprint('an answer')\\n```")
    raw(spending(10, 10, 0.01))
"""
# What the examples take the reader to have.
NOTEBOOK = f"""
%load_ext acp_magic
import acp_magic, matplotlib.figure, pandas
df, fig = pandas.DataFrame({{"month": ["March"]}}), matplotlib.figure.Figure()
for name in ("claude", "codex", "copilot"):
    acp_magic.register_agent(acp_magic.Agent(
        name, {SCRIPTED!r}, env={{"BEFORE": {STAND_IN!r}}},
        model_args=["{{model}}"], deny_format="requests",
    ))
"""
FILES = {
    "notes.md": "# Notes\n",
    "parse.py": "parse = str",
    "conftest.py": "",
    "tests/test_parse.py": "from parse import parse\ndef test_it(): assert parse('1') == 1",
    "tests/secret/test_more.py": "from parse import parse\ndef test_it(): assert parse('2') == 2",
}
CONFIG = "# ipython_config.py\n"


def pages_with(language):
    pages = [page for page in PAGES if examples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def test_no_example_is_of_a_kind_that_is_not_run():
    for page in PAGES:
        assert examples(page) == examples(page, "python", "sh"), page.name


def complaints(run):
    """%config only warns of a name that it does not know."""
    return run.error + "".join(s["text"] for s in run.of_type("stream") if s["name"] == "stderr")


@pages_with("python")
def test_the_cells_run(page, folder, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # They slow each `--check pytest`.
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content)
    if "tasks_from_git" in page.read_text():
        sh("git init -q; git add parse.py conftest.py notes.md; git commit -qm Begin")
        commit(
            "Make the tests of parsing pass, as test_parse.py has them", {"parse.py": "parse = int"}
        )
        (folder / "parse.py").write_text(FILES["parse.py"])
    cells = [cell for cell in examples(page, "python") if not cell.startswith(CONFIG)]
    kernel = Kernel(folder)
    try:
        assert not kernel.run(NOTEBOOK).error
        kernel.run("pandas.to_datetime('31/31/31')")  # For %acp_fix.
        for cell in cells:
            assert not complaints(kernel.run(cell)), cell
        # A comparison raises only if no agent answered, and never for its check.
        turns = kernel.value(
            "[(r.status, r.passed, r.turn.prompt) for r in acp_magic.manager.replies]"
        )
    finally:
        kernel.close()
    for status, passed, prompt in turns:
        assert status == "ok"
        assert passed or "test_parse.py" not in prompt


def test_the_settings_file_takes_effect(tmp_path):
    [config] = [c for page in PAGES for c in examples(page, "python") if c.startswith(CONFIG)]
    (tmp_path / "ipython_config.py").write_text(config)
    command = [sys.executable, "-m", "IPython", f"--profile-dir={tmp_path}", "-c", "%%acp\nhi"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Codex is not installed" in done.stdout
    assert done.stderr == ""


@pages_with("sh")
def test_the_commands_run(page, folder):
    """Make's targets take minutes, so they are only planned. tests/install runs the README's."""
    for name in ("04-reproducibility.jsonl", "sales.csv"):
        shutil.copy(ROOT / "notebooks" / name, folder)
    notebook = nbformat.read(ROOT / "notebooks/04-reproducibility.ipynb", 4)
    del notebook.cells[-1]  # It shows a miss, whose time is not a recorded one.
    nbformat.write(notebook, folder / "analysis.ipynb")
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": programs, "PIP_NO_INDEX": "1"}
    for line in "".join(examples(page, "sh")).splitlines():
        if line.startswith("make "):
            subprocess.run(f"MAKEFLAGS=--dry-run {line}", shell=True, cwd=ROOT, check=True)
        elif page != README:
            subprocess.run(line, shell=True, env=env, check=True)
