"""Retakes the screenshots in docs/images: `make screenshots`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.answers import ANSWER, register, work
from tests.support.lab import Notebook, chromium, jupyterlab, write_notebook

DOCS = Path(__file__).parent
# Each with what is on the screen when it is ready.
SCENES = {
    "compare": (
        "%%acp demo:brief,demo:thorough --check names_the_gaps --out race\nSummarise sales.csv",
        ".acp-columns",
    ),
    "answers": (
        "%%acp one,two --check is_complete\nexec(open('work.py').read())",
        ".acp-columns",
    ),
    "permission": (
        "%%acp demo\nWrite notes.md: # Sales\nOne row has no region, so groupby drops it.",
        ".acp-question button",
    ),
}
SET_UP = f"""%load_ext acp_magic
import acp_magic as acp
{register("one", "two")}
def names_the_gaps(reply): return "missing" in reply.text
def is_complete(reply): return "Backfill" in reply.text"""
WORK = (
    f"{work()}say({ANSWER!r}[: {ANSWER.index('The gap')} if os.environ['NAME'] == 'two' else None])"
)
TIDY = """
.jp-cell-toolbar, .jp-Collapser { visibility: hidden !important }
.jp-Cell { outline: none !important; box-shadow: none !important }
.jp-OutputArea, .jp-OutputArea button, .jp-RenderedHTMLCommon { font-family: Inter, system-ui }
"""


def take(browser, address, folder, theme, scene):
    cell, ready = SCENES[scene]
    write_notebook(folder / "sales.ipynb", SET_UP, cell, "")
    (folder / "notes.md").write_text("# Sales\nTo do: find out why the totals differ.\n")
    (folder / "work.py").write_text(WORK)
    size = {"width": 1060, "height": 1500}
    page = browser.new_context(viewport=size, color_scheme=theme, device_scale_factor=2).new_page()
    notebook = Notebook(page, address("sales.ipynb"), folder / "sales.ipynb")
    page.add_style_tag(content=TIDY)
    notebook.run_all()
    expect(page.locator(ready).first).to_be_visible()
    page.wait_for_timeout(1500)  # For the math.
    notebook.cell(1).screenshot(path=DOCS / "images" / f"{scene}-{theme}.png")
    notebook.close()


with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as state:
    shutil.copy(DOCS.parent / "notebooks" / "sales.csv", root)
    with jupyterlab(root, Path(state)) as address, chromium() as browser:
        for theme in ("light", "dark"):
            for scene in SCENES:
                take(browser, address, Path(root), theme, scene)
