"""A real JupyterLab or Notebook 7 on loopback, and a notebook open in it in Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

from tests.support.helpers import eventually

_OVERRIDES = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
}
# By module: where it shows one notebook.
FRONT_ENDS = {"jupyterlab": "doc/tree", "notebook": "notebooks"}
_PATIENCE_MS = 60_000
expect.set_options(timeout=_PATIENCE_MS)


@contextlib.contextmanager
def jupyterlab(root, state, front_end="jupyterlab"):
    """Yields a function from a notebook's path to its address."""
    token = secrets.token_hex(16)
    (state / "overrides.json").write_text(json.dumps(_OVERRIDES))
    command = [
        *(sys.executable, "-m", front_end, "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *("--port=0", "--expose-app-in-browser", "--LabApp.extension_manager=readonly"),
        *(f"--LabApp.app_settings_dir={state}", f"--ServerApp.root_dir={root}"),
        f"--LabApp.workspaces_dir={state}",
    ]
    env = {**os.environ, "JUPYTER_TOKEN": token, "JUPYTER_RUNTIME_DIR": str(state)}
    with (state / "log").open("w") as log, subprocess.Popen(command, env=env, stderr=log) as server:
        try:
            info = state / f"jpserver-{server.pid}.json"
            url = json.loads(eventually(lambda: info.exists() and info.read_text(), 60))["url"]
            yield lambda path: f"{url}{FRONT_ENDS[front_end]}/{path}?token={token}&reset"
        finally:
            server.terminate()


@contextlib.contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert program, "Install Chromium (Debian: apt-get install chromium), or set CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def write_notebook(path, *cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    code = [nbformat.v4.new_code_cell(cell) for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=code, metadata={"kernelspec": kernel}), path)


class Notebook:
    def __init__(self, page, address, path, *, with_kernel=True):
        self.page, self.path = page, Path(path)
        page.set_default_timeout(_PATIENCE_MS)
        page.goto(address)
        page.locator(".jp-Notebook .jp-Cell").first.wait_for()
        if with_kernel:
            kernel = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
            page.wait_for_function(f"{kernel}?.status === 'idle'")

    def reload(self):
        """As a user would, who gives up any unsaved changes."""
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload()
        self.cell(0).wait_for()

    def run(self, index):
        self.cell(index).locator(".cm-content").click()
        self.command("notebook:run-cell")

    def command(self, name):
        self.page.evaluate("name => { jupyterapp.commands.execute(name) }", name)

    def run_all(self):
        self.command("notebook:run-all-cells")

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-Cell-outputArea")

    def click(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, 4)

    def close(self):
        self.page.evaluate(
            "Promise.race([jupyterapp.shell.currentWidget.sessionContext?.shutdown(),"
            " new Promise(done => setTimeout(done, 20000))])"
        )
        self.page.context.close()
