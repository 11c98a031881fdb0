"""Installed as users install it, far from the checkout, it runs `%%acp demo`."""

import subprocess
import sys
import zipfile

import pytest

from tests.install.environment import ROOT, fresh_python, pip

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return fresh_python(tmp_path_factory.mktemp("venv"))


def wheel(folder):
    pip(sys.executable, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    [built] = folder.glob("*.whl")
    assert "acp_magic/py.typed" in zipfile.ZipFile(built).namelist()
    return built


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_demo(python, source, folder, tmp_path):
    pip(python, "uninstall", "--yes", "acp-magic")
    pip(python, "install", source(tmp_path))
    (folder / "only.txt").touch()
    command = [python, "-m", "IPython", "--ext=acp_magic", "-c", "%%acp demo\nlist the files"]
    assert "- `only.txt`" in subprocess.check_output(command, text=True)
