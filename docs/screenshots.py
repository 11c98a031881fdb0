"""Retakes the screenshots in docs/images: `make screenshots`."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.support.lab import Notebook, chromium, jupyterlab, write_notebook

DOCS = Path(__file__).parent
CELLS = (
    "%load_ext acp_magic",
    "%%acp demo\nSummarise sales.csv",
    "%%acp demo\nWrite notes.md: # Sales\nOne row has no region, so groupby drops it.",
)
TIDY = """
.jp-cell-toolbar { display: none !important }
.acp-card, .acp-live button, .acp-live .jp-RenderedHTMLCommon { font-family: Inter, system-ui }
"""


def take(browser, address, folder, theme):
    write_notebook(folder / "sales.ipynb", *CELLS)
    (folder / "notes.md").write_text("# Sales\nTo do: find out why the totals differ.\n")
    size = {"width": 980, "height": 1300}
    page = browser.new_context(viewport=size, color_scheme=theme, device_scale_factor=2).new_page()
    notebook = Notebook(page, address("sales.ipynb"), folder / "sales.ipynb")
    notebook.run_all()
    expect(page.get_by_role("button", name="Allow once")).to_be_visible()
    page.add_style_tag(content=TIDY)
    first, last = notebook.cell(1).bounding_box(), notebook.cell(2).bounding_box()
    clip = {**first, "height": last["y"] + last["height"] - first["y"] + 8}
    page.screenshot(path=DOCS / "images" / f"card-{theme}.png", clip=clip)
    notebook.close()


with tempfile.TemporaryDirectory() as root, tempfile.TemporaryDirectory() as state:
    shutil.copy(DOCS.parent / "notebooks" / "sales.csv", root)
    with jupyterlab(root, Path(state)) as address, chromium() as browser:
        for theme in ("light", "dark"):
            take(browser, address, Path(root), theme)
