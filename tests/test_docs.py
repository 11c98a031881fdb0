import re

import pytest

from docs.tables import pages
from tests.support.pages import PAGES, README, ROOT


def test_the_generated_tables_are_current():
    assert [path.name for path, text in pages() if path.read_text() != text] == [], "make tables"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src(?:set)?=")(?!http)([^)"]+)', page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert re.search(rf"(?mi)^#+ {anchor.replace('-', '.')}$", target.read_text()), link


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"](docs/{p.name}) |" not in README.read_text()] == []


def test_the_make_targets_that_are_named_exist():
    targets = set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))
    named = {name for page in PAGES for name in re.findall(r"`make ([\w-]+)`", page.read_text())}
    assert named
    assert named <= targets
