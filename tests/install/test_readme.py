"""The README's commands, typed into a clean clone."""

import os
import secrets
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from conftest import OUTER_HOME
from tests.support.helpers import eventually
from tests.support.lab import chromium
from tests.support.pages import README, ROOT, examples

pytestmark = pytest.mark.timeout(900)
COMMANDS = [line.partition("#")[0].strip() for line in "".join(examples(README, "sh")).splitlines()]
DEMO, TEST, INSTALL = COMMANDS


def test_ci_runs_the_test_command():
    assert TEST in (ROOT / ".ci/run").read_text().splitlines()


def test_the_demo_opens_and_the_package_installs(folder, tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
    token = secrets.token_hex(16)
    env = {
        **os.environ,
        "HOME": OUTER_HOME,  # For pip's own settings and cache.
        "BROWSER": "true",
        "JUPYTER_PORT": "0",
        "JUPYTER_RUNTIME_DIR": str(tmp_path),
        "JUPYTER_TOKEN": token,
    }
    with subprocess.Popen(DEMO.split(), env=env, start_new_session=True) as make:
        try:

            def opened():
                assert make.poll() is None
                pages = tmp_path.glob("jpserver-file-to-run-*-open.html")
                return next((page for page in pages if "</html>" in page.read_text()), None)

            with chromium() as browser:
                page = browser.new_page()
                page.goto(eventually(opened, 600).as_uri())
                expect(page.locator(".jp-Notebook")).to_contain_text("%load_ext acp_magic")
        finally:
            os.killpg(make.pid, signal.SIGTERM)

    env["PATH"] = f"{folder}/.venv/bin{os.pathsep}{env['PATH']}"
    done = subprocess.run(INSTALL, shell=True, env=env, capture_output=True, text=True)
    assert "Successfully installed acp-magic" in done.stdout
    assert "does not provide the extra" not in done.stderr
