"""The pages of the manual, and the examples in them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]


def examples(page, *languages):
    """Its blocks of code in these languages, or all of them."""
    blocks = (t for t in MarkdownIt().parse(page.read_text()) if t.type in ("fence", "code_block"))
    return [block.content for block in blocks if not languages or block.info in languages]
