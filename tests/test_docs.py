import re
from pathlib import Path

import pytest

from docs.tables import pages

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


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


@pytest.mark.parametrize("page", ["python.md", "agents.md", "comparing.md"])
def test_the_python_examples_run(page):
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs" / page).read_text())
    plain = [block for block in blocks if not block.startswith("%")]
    assert plain
    exec("\n".join(plain), {})
