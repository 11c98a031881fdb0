"""Python in a copy runs the copy's code, under a real editable install of the original."""

import json
import shlex
import site
import sys
import sysconfig
import venv

import pytest

from acp_magic.scoring.command import score_by_command
from tests.workspaces import test_copies
from tests.workspaces.test_copies import sh, state, write

source, temporary = test_copies.source, test_copies.temporary

INSTALL = "install -q --no-index --no-build-isolation --no-compile --disable-pip-version-check -e ."
KERNEL = """
import json, sys
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.storage import Storage
from acp_magic.scoring.command import score_by_command
copy = Source(Selection("tests"), Storage()).copy()
(copy.root / sys.argv[1] / "__init__.py").write_text("ANSWER = 42")
(copy.root / sys.argv[1] / "gone.py").unlink()
print(json.dumps([
    score_by_command(sys.argv[2], copy.cwd, {}),
    *(score_by_command(check, copy.cwd, copy.env) for check in sys.argv[2:]),
]))
"""
TEST = """
import importlib.util, thing
def test_it():
    assert thing.ANSWER == 42
    assert not importlib.util.find_spec("thing.gone")
if __name__ == "__main__":
    test_it()
"""


@pytest.mark.parametrize(
    ("package", "settings"),
    [
        ("src/thing", ""),
        ("thing", 'packages = ["thing"]'),
        ("lib", 'packages = ["thing"]\npackage-dir = {thing = "lib"}'),
    ],
    ids=["src", "flat", "renamed"],
)
def test_a_correct_fix_passes_despite_an_editable_install(folder, package, settings):
    project = '[project]\nname = "thing"\nversion = "1"\nscripts = {thing = "thing:main"}\n'
    write(folder, {"pyproject.toml": f"{project}[tool.setuptools]\n{settings}\n"})
    write(folder, {f"{package}/__init__.py": "ANSWER = 0", f"{package}/gone.py": ""})
    write(folder, {"tests/test_it.py": TEST})
    venv.create(".venv", symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": ".venv"})
    write(packages, {"tools.pth": f"import site; site.addsitedir({site.getsitepackages()[0]!r})"})
    python = str(folder / ".venv/bin/python")
    write(folder, {".venv/bin/pytest": f"#!{python}\nimport pytest\nexit(pytest.console_main())"})
    quiet = {"PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    sh(f"git init -q; chmod +x .venv/bin/pytest; {python} -m pip {INSTALL}", env=quiet)
    before = state(folder)
    checks = [f"{python} test_it.py", "pytest -q", "PYTHONPATH=. python test_it.py"]
    if not settings:
        checks.append(f"cd ..; pip {INSTALL} && python tests/test_it.py")
    printed = sh(shlex.join([python, "-c", KERNEL, package, *checks]), env=quiet)
    unaided, *results = json.loads(printed)
    assert unaided[0] is False
    assert [passed for passed, *_ in results] == [True] * len(checks), results
    assert state(folder) == before


def test_python_and_pytest_are_the_kernels_even_off_the_path(source, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    copy = source().copy()
    check = "python -c 'import pytest; print(pytest.__file__)'; pytest --version 2>&1"
    assert score_by_command(check, copy.cwd, copy.env).output.split("\n")[:2] == [
        pytest.__file__,
        f"pytest {pytest.__version__}",
    ]


def test_the_users_own_python_path_and_start_up_code_still_work(folder, source, monkeypatch):
    write(folder, {"lib/mine.py": "", "lib/sitecustomize.py": "print('customised')"})
    monkeypatch.setenv("PYTHONPATH", str(folder / "lib"))
    copy = source().copy()
    for python in ("python", sys.executable):
        check = f"{python} -B -c 'import mine; print(mine.__file__)'"
        printed = score_by_command(check, copy.cwd, copy.env).output
        assert printed.splitlines() == ["customised", str(copy.root / "lib/mine.py")]
