"""Retakes the screenshots in docs/images: `make screenshots`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.lab import Notebook, chromium, jupyterlab, write_notebook

DOCS = Path(__file__).parent
# Each with what is on the screen when it is ready.
SCENES = {
    "compare": (
        "%%acp demo:brief,demo:thorough --check names_the_gaps --out race\nSummarise sales.csv",
        ".acp-columns",
    ),
    "permission": (
        "%%acp demo\nWrite notes.md: # Sales\nOne row has no region, so groupby drops it.",
        ".acp-question button",
    ),
}
SET_UP = "%load_ext acp_magic\ndef names_the_gaps(reply): return 'missing' in reply.text"
TIDY = """
.jp-cell-toolbar, .jp-Collapser { visibility: hidden !important }
.jp-Cell { outline: none !important; box-shadow: none !important }
.jp-OutputArea, .jp-OutputArea button, .jp-RenderedHTMLCommon { font-family: Inter, system-ui }
"""


def take(browser, address, folder, theme, scene):
    cell, ready = SCENES[scene]
    write_notebook(folder / "sales.ipynb", SET_UP, cell, "")
    (folder / "notes.md").write_text("# Sales\nTo do: find out why the totals differ.\n")
    size = {"width": 1060, "height": 1300}
    page = browser.new_context(viewport=size, color_scheme=theme, device_scale_factor=2).new_page()
    notebook = Notebook(page, address("sales.ipynb"), folder / "sales.ipynb")
    page.add_style_tag(content=TIDY)
    notebook.run_all()
    expect(page.locator(ready).first).to_be_visible()
    notebook.cell(1).screenshot(path=DOCS / "images" / f"{scene}-{theme}.png")
    notebook.close()


with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as state:
    shutil.copy(DOCS.parent / "notebooks" / "sales.csv", root)
    with jupyterlab(root, Path(state)) as address, chromium() as browser:
        for theme in ("light", "dark"):
            for scene in SCENES:
                take(browser, address, Path(root), theme, scene)
