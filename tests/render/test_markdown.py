"""Markdown as models write it."""

import re
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acp_magic.core import events as ev
from acp_magic.core.markdown import masked, unmasked
from acp_magic.recordings.privacy import Privacy
from acp_magic.render.bundle import bundle
from acp_magic.render.pages import Pages
from tests.render.test_rendering import Inspector, page_of, turn_of
from tests.support.answers import ANSWER, LONG_PATH

FORMULA = "a\n=\nb\n- c\n+ d \\text{if $x$}\n\n# e"


def formulas(page):
    return [unescape(tex) for tex in re.findall(r'tex2jax_process">\\.([^<]*)\\.</span>', page)]


def links(text, folder_link="."):
    turn = turn_of(ev.Text(text), ev.Ended("ok"))
    turn.folder_link = folder_link
    return [*map(unescape, re.findall(r'href="(.*?)"', bundle(turn)["text/html"]))]


@pytest.mark.parametrize(
    "text",
    [
        f"$$\n{FORMULA}\n$$",
        f"So:\n$$\n{FORMULA}\n$$\nand so on.",
        f"So:\n\\[\n{FORMULA}\n\\]",
        f"```math\n{FORMULA}\n```",
        "> " + f"$$\n{FORMULA}\n$$".replace("\n", "\n> "),
        "1. So:\n   " + f"$$\n{FORMULA}\n$$".replace("\n", "\n   "),
    ],
)
def test_math_on_several_lines_is_one_formula(text):
    page = page_of(text)
    assert [tex.split() for tex in formulas(page)] == [FORMULA.split()]
    assert not re.search("<h[12]|<ul", page)


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $9",
        "5$ and 9$",
        "df$a + df$b",
        "|a|b|c|\n|-|-|-|\n| Medium | $$ | ok |\n| Large | $$$ | slow |\n| Pro | $20 | US$ |",
        "|Cost ($)|Price ($)|\n|-|-|\n|$5|$9|",
        "Set it to $PATH:$HOME or $a/$b",
        r"See \[1\], which costs \$x\$",
        "```sh\necho $$\n```\nThen\n```sh\necho $$\n```",
        "    indented $x$ code",
    ],
)
def test_what_only_looks_like_math_is_left_as_it_is(text):
    page = page_of(text)
    assert formulas(page) == []
    assert Inspector(page).text.count("$") == text.count("$")


def test_a_bar_in_math_or_code_does_not_end_its_cell():
    page = page_of("|a|b|c|d|\n|-|-|-|-|\n| $P(A|B)$ | `x | y` | `p\\|q` | one<br>two |")
    cells = [Inspector(cell).text for cell in re.findall(r"<td.*?</td>", page)]
    assert cells == [r"\(P(A|B)\)", "x | y", "p|q", "onetwo"]


def test_tags_are_text_and_hide_no_markdown():
    page = page_of("<answer>\n**Yes**, use <br>.\n```python\nx = 1\n```\n</answer>")
    assert "&lt;answer&gt;\n<strong>Yes</strong>, use &lt;br&gt;." in page
    assert "<pre" in page


@pytest.mark.parametrize(
    ("destination", "href"),
    [
        ("notes.md:12", "notes.md"),
        ("src/a.py:12:3", "src/a.py"),
        ("./src/a.py#L12-L20", "src/a.py"),
        ("notes.md#results", "notes.md#results"),
        ("/folder/src/a.py:12", "src/a.py"),
        ("file:///folder/my%20notes.md", "my%20notes.md"),
        ("</folder/my notes.md:3>", "my%20notes.md"),
        ("/folder-2/a.py", None),
        ("file:///etc/hosts", None),
        ("//example.com/a", None),
        ("vscode://file/a", None),
    ],
)
def test_a_link_to_a_file_is_relative_to_the_notebook(destination, href):
    assert links(f"[here]({destination})") == [href] * bool(href)
    assert links(f"[here]({destination})", "data") == [f"data/{href}"] * bool(href)
    assert "here" in Inspector(page_of(f"[here]({destination})")).text


@pytest.mark.parametrize(
    "url",
    ["https://a.org/x/__init__.py", "https://a.org/wiki/Join_(SQL)", "http://a.org/?a=1&b=$x$"],
)
@pytest.mark.parametrize("sentence", ["See {}.", "(at {})", "**{}**", "<{}>", "[{0}]({0})"])
def test_a_url_is_one_link(url, sentence):
    assert links(sentence.format(url)) == [url]
    assert links(f"`{url}`") == []


def test_a_real_answer_keeps_its_paths_and_colours_its_diff():
    page = page_of(ANSWER)
    assert LONG_PATH in Inspector(page).text
    assert len(set(re.findall(r'background-color:([^"]+)">[+-]totals', page))) == 2


@given(st.lists(st.sampled_from([*"$`\\|<\n ([])a", "$$", "http://", "é"]), max_size=30))
def test_masks_come_off_again(parts):
    assert unmasked(masked(text := "".join(parts))) == text


def test_a_streamed_answer_is_never_cut_inside_a_formula():
    text, turn = f"{'word ' * 100}\n\n$$\n{FORMULA}\n$$\n\n" * 60, turn_of()
    pages = Pages(turn, Privacy(".", []))
    turn.add(ev.Text(text))
    for _ in range(len(text) // 7 + 1):
        shown = pages.render(most=7 if len(pages._tail.source) > 7400 else 500)
    assert formulas("".join(shown)) == [FORMULA] * 60


def test_a_huge_block_is_cut_outside_secrets_and_stays_code(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", secret := "sk-0123456789abcdefghij")
    in_list = "1. Do:\n   ```python\n" + "   # comment\n" * 4000
    for text in (in_list, *(f"{'x ' * 5990}{'y' * n} {secret} {'z ' * 9000}" for n in range(30))):
        pages = Pages(turn_of(ev.Text(text)), Privacy(".", []))
        shown = "".join([pages.render(most=1001) for _ in range(60)][-1])
        assert not re.search("<h1|sk-0|ghij", shown)


def test_finished_calls_fold_and_the_line_tells_of_trouble():
    def call(number, status="completed", kind="read"):
        return ev.ToolUpdate(
            str(number), {"title": f"No. {number}", "status": status, "kind": kind}
        )

    turn = turn_of(
        *(call(0), ev.Thought("Hm"), call(1, "failed"), ev.Text("\n\n"), call(2, kind="edit")),
        *(call(3, "in_progress"), call(4), ev.Text("So"), call(5), call(6), call(7)),
    )
    before, fold, after = re.split(
        r"(?s)(<details class=.*</div></details>)", bundle(turn)["text/html"]
    )
    assert "4 tool calls 3 reads, 1 edit 1 failed, 1 unasked" in Inspector(fold).text
    assert [re.findall(r"No. (\d)", part) for part in (before, fold, after)] == [
        *([], list("0124"), list("3567"))
    ]
