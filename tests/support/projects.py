"""A small project with a bug, and prompts that have the scripted agent run commands in it."""

from tests.workspaces.test_copies import sh, write

BROKEN, MENDED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
TESTS = """\
import pytest
import calc

def test_add():
    assert calc.add(2, 2) == 4

def test_zero():
    assert calc.add(0, 0) == 0

@pytest.mark.skip
def test_some_day():
    assert False
"""
FIX = "sed -i 's/a - b/a + b/' calc.py"
PYTEST = "python -m pytest -q"


def make_project(folder, **more):
    write(
        folder, {"calc.py": BROKEN, "tests/test_calc.py": TESTS, ".gitignore": "*.local\ndist/\n"}
    )
    write(folder, more)
    sh("git init -q -b main; git add .; git commit -qm first", folder)


def does(script, **files):
    """It writes the files, runs the script as a tool call, and answers with what that printed."""
    return f"""
for name, text in {files!r}.items():
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    open(name, "w").write(text)
out = subprocess.run({script!r}, shell=True, text=True, stdout=-1, stderr=-2).stdout
tool("t", kind="execute", status="completed", rawOutput=out)
say(out or "done")
"""
