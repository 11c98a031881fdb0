"""The steps that repo2docker takes with binder/, on a clean clone, and what a visitor then sees."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from tests.install.environment import ROOT, fresh_python, pip
from tests.support.helpers import eventually, find_python
from tests.support.lab import chromium

pytestmark = pytest.mark.timeout(900)
QUICK_START = "notebooks/01-quick-start.ipynb"
# What repo2docker's base image has before it reads binder/.
BASE_IMAGE = ["jupyterlab==4.*", "notebook==7.*"]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """How to run a command in it. As on Binder, the clone is the home folder."""
    home = tmp_path_factory.mktemp("home")
    subprocess.run(["git", "clone", "--quiet", ROOT, home], check=True)
    conda = tmp_path_factory.mktemp("conda")
    version = (home / "binder" / "runtime.txt").read_text().strip().removeprefix("python-")
    server = conda / "envs" / "notebook"
    python = fresh_python(server, find_python(version, conda / "base"))
    pip(python, "install", "--no-compile", *BASE_IMAGE, "-r", "binder/requirements.txt", cwd=home)
    env = {"HOME": str(home), "PATH": f"{python.parent}:{os.defpath}", "ACP_MAGIC_PATH": ""}
    (home / "binder" / "postBuild").chmod(0o755)
    building = {
        # The rest says how this machine reaches its package registries.
        **{name: value for name, value in os.environ.items() if not name.startswith("JUPYTER")},
        **env,
        "CONDA_DIR": str(conda),
        "MAMBA_EXE": shutil.which("micromamba") or pytest.fail("Put micromamba on PATH."),
        "MAMBA_ROOT_PREFIX": str(conda),
        "NB_PYTHON_PREFIX": str(server),
    }
    subprocess.run(["./binder/postBuild"], check=True, cwd=home, env=building)
    return {"cwd": home, "env": env}


@contextlib.contextmanager
def serving(image, arguments, state):
    token = secrets.token_hex(16)
    env = {**image["env"], "JUPYTER_TOKEN": token, "JUPYTER_RUNTIME_DIR": str(state)}
    if "--ServerApp.default_url=/lab" not in arguments:
        env["JUPYTERLAB_WORKSPACES_DIR"] = str(state)  # So only the default URL can lead there.
    command = [
        *("jupyter", *arguments, "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.news_url=None",
    ]
    with subprocess.Popen(command, cwd=image["cwd"], env=env) as server:
        try:
            info = state / f"jpserver-{server.pid}.json"
            url = json.loads(eventually(lambda: info.exists() and info.read_text(), 90))["url"]
            yield f"{url}?token={token}"
        finally:
            server.terminate()


def test_the_server_has_the_newest_python_of_repo2docker_and_the_kernel_has_ours(image, tmp_path):
    script = tmp_path / "versions.py"
    script.write_text("import subprocess as s, sys; print(sys.version, s.getoutput('python -V'))")
    assert subprocess.check_output(["python", "-V"], text=True, **image).startswith("Python 3.14")
    printed = subprocess.check_output(["jupyter", "run", script], text=True, **image)
    ours = (ROOT / ".python-version").read_text().strip()
    assert printed.startswith(ours)
    assert f"Python {ours}" in printed


@pytest.mark.parametrize(
    "arguments",
    [["notebook", "--ServerApp.default_url=/lab"], ["notebook"], ["lab"]],
    ids=["repo2docker", "docker run", "lab"],
)
def test_the_front_page_is_the_quick_start(image, arguments, tmp_path):
    with serving(image, arguments, tmp_path) as address, chromium() as browser:
        page = browser.new_page()
        page.goto(address)
        expect(page.locator(".jp-Notebook")).to_contain_text("%load_ext acp_magic")
        expect(page.locator(".lm-DockPanel .lm-mod-current")).to_contain_text("01-quick-start")


def test_the_quick_start_runs(image):
    command = ["jupyter", "nbconvert", "--execute", "--to=notebook", "--stdout", QUICK_START]
    cells = json.loads(subprocess.check_output(command, **image))["cells"]
    shown = [output for cell in cells for output in cell.get("outputs", ())]
    assert any("Done in" in "".join(o.get("data", {}).get("text/plain", "")) for o in shown)
