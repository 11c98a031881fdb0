"""A blind vote, and a batch's grid, in a real page."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

RACE = "%%acp demo:brief,demo:thorough --blind --out race\nWhat did I ask before?"
BATCH = """\
acp.batch({"one": "write a: 1", "two": "write b: 2"}, "demo:brief,demo:thorough", check="cat a")"""


def test_a_button_votes_and_the_saved_output_is_blind_until_then(run_all):
    page = run_all(RACE)
    output = page.output(1)
    expect(output.get_by_role("button", name="Pick B")).to_be_visible()
    assert "demo" not in json.dumps(page.save().cells[1].outputs).lower()
    page.click("Pick B")
    expect(output).to_contain_text("You picked B.")
    expect(output.get_by_role("button")).to_have_count(0)
    assert "demo:brief" in json.dumps(page.save().cells[1].outputs)


@pytest.mark.parametrize("is_trusted", [True, False])
def test_a_cell_of_the_grid_opens_to_its_whole_width(run_all, open_file, folder, is_trusted):
    page = run_all(BATCH)
    expect(page.output(1)).to_contain_text("Click one to open it")
    if not is_trusted:
        saved = page.save()
        saved.metadata.kernelspec.name = "not-installed"
        nbformat.write(saved, folder / "copy.ipynb")
        page = open_file(folder / "copy.ipynb", with_kernel=False)
    cell = page.output(1).locator(".acp-cell").nth(3)
    cell.locator("> summary").click()
    expect(cell.get_by_text("I wrote 1 line")).to_be_visible()
    card, grid = (
        cell.locator(".acp-card").bounding_box(),
        page.output(1).locator(".acp-grid").bounding_box(),
    )
    assert abs(card["x"] - grid["x"]) + abs(card["width"] - grid["width"]) < 2
