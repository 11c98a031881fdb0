"""What an agent says stays text, in every form of output."""

from html.parser import HTMLParser

import mistune
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from acp_magic.core import events as ev
from acp_magic.core.turn import Turn
from acp_magic.recordings.privacy import Privacy
from acp_magic.render import html
from acp_magic.render.bundle import bundle
from acp_magic.render.pages import Pages

HOSTILE = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "<style>*{}</style>",
    "[a](javascript:alert(1))",
    "[a](JaVa&#115;cript:alert(1))",
    "[a](data:text/html,x)",
    "[r]: javascript:alert(1)\n\n[r]",
    "<javascript:alert(1)>",
    "![a](https://example.com/a.png)",
    '![a"onload="x](https://example.com/"onload="x)',
    "\x1b]52;c;eA==\x07\x1b[2J",
]
SYNTAX = ["`", "``", "```", "~~~", "\n", "\n\n", "$", "$$", "\\", "!", "> ", "- ", "    ", "|", "a"]
hostile_text = st.lists(st.sampled_from(HOSTILE + SYNTAX * 2), max_size=12).map("".join)


def turn_of(*events):
    turn = Turn("fake", "Fake", "prompt", "/folder")
    for event in events:
        turn.add(event)
    return turn


def page_of(text):
    return bundle(turn_of(ev.Text(text), ev.Ended("ok")))["text/html"]


class Inspector(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.active, self.text = [], ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        link = (dict(attributes).get("href") or "").lower()
        scripted = any(name.startswith("on") for name, _ in attributes)
        if tag in ("script", "img", "style") or scripted or link.startswith(("java", "data")):
            self.active.append(self.get_starttag_text())

    def handle_data(self, data):
        self.text += data


def test_the_inspector_sees_active_content():
    assert all(Inspector(mistune.html(text)).active for text in HOSTILE[:3] + HOSTILE[8:9])


@given(hostile_text)
def test_no_field_yields_anything_active(text):
    tool = {"title": text, "command": text, "output": text}
    turn = turn_of(
        ev.ModelUsed(text),
        ev.Thought(text),
        ev.Text(text),
        ev.Notice(text),
        ev.Plan([ev.PlanStep(text, text)]),
        ev.ToolUpdate("a", tool),
        ev.ToolUpdate("b", {"diffs": [ev.Diff(text, text)], "paths": [text]}),
        ev.Ended("ok"),
    )
    forms = bundle(turn)
    pages = [
        forms["text/html"],
        *Pages(turn, Privacy(".", [])).render(),
        *(html.question(call, [text], turn) for call in turn.tools.values()),
        MarkdownIt("commonmark").enable("table").render(forms["text/markdown"]),
        mistune.html(forms["text/markdown"]),
    ]
    assert [found for page in pages for found in Inspector(page).active] == []
    assert "\x1b" not in "".join([*forms.values(), *pages])


def test_html_is_shown_and_images_become_links():
    page = page_of("<b>x</b> ![plot](https://example.com/a.png)")
    assert "<b>x</b> plot" in Inspector(page).text
    assert 'href="https://example.com/a.png"' in page


@pytest.mark.parametrize(
    ("text", "is_math"),
    [
        ("$5 and $10", False),
        ("from $5-$10", False),
        ("`$x$`", False),
        (r"$\href{javascript:alert(1)}{x}$", False),
        ("$a_1 * b_2$", True),
        ("$$\nx^2\n$$", True),
        (r"so \(x^2\)", True),
        ("Then\n\\[\nx^2\n\\]", True),
    ],
)
def test_only_math_is_typeset(text, is_math):
    assert ("mathjax_process" in page_of(text)) == is_math


def test_code_is_highlighted_and_kept_whole():
    code = "if a < b:\n    print('$x$')"
    forms = bundle(turn_of(ev.Text(f"```python\n{code}\n```"), ev.Ended("ok")))
    assert '<span class="k">if</span>' in forms["text/html"]
    assert code in Inspector(forms["text/html"]).text
    assert f"```python\n{code}\n```" in forms["text/markdown"]


@pytest.mark.parametrize(
    ("opening", "piece"), [("", "word {}.\n\n"), ("```python\n", "x = {}\n"), ("", "w{} ")]
)
def test_streaming_sends_little_more_than_the_answer(opening, piece):
    turn = turn_of(ev.Text(opening))
    pages, shown, sent = Pages(turn, Privacy(".", [])), [], 0
    for start in range(0, 30_000, 1000):
        turn.add(ev.Text("".join(piece.format(n) for n in range(start, start + 1000))))
        before, shown = shown, pages.render()
        sent += sum(len(page) for n, page in enumerate(shown) if [page] != before[n : n + 1])
    whole = "".join(shown)
    assert sent < 4 * len(whole)
    assert "".join(Inspector(whole).text.split()) == "".join(turn.text[len(opening) :].split())


def test_a_long_answer_is_cut_into_sections_only_between_blocks():
    part = "## Part {0}\n\n- a{0}\n\n  > b{0} [link]\n\n```python\nc = {0}\n```\n\n"
    definition = "[link]: https://example.com"
    page = page_of("".join(map(part.format, range(1000))) + definition)
    sections = page.split('<div style="content-visibility')
    assert len(sections) > 3
    assert all(section.count("<ul") == section.count("</ul") for section in sections)
    assert page.count('href="https://example.com"') == 1000
    words = "".join(f"Part{n}a{n}b{n}linkc={n}" for n in range(1000))
    assert words in "".join(Inspector(page).text.split())


def test_a_card_is_bounded_and_still_ends_with_the_answer():
    edit = {"diffs": [ev.Diff("a", "+x\n" * 50_000)] * 60}
    turn = turn_of(
        ev.Plan([ev.PlanStep("step" * 1000, "pending")] * 10_000),
        ev.Thought("hm" * 10**7),
        *(ev.ToolUpdate(str(n), edit) for n in range(1000)),
        ev.Text("The end."),
    )
    for page in (bundle(turn)["text/html"], "".join(Pages(turn, Privacy(".", [])).render())):
        assert len(page) < 20_000_000
        assert all(part in page for part in ("The end.", "48,001 more lines", "10 more files"))
        assert "too long to show whole" in page


def test_an_endless_answer_is_cut_and_says_so():
    turn = turn_of(ev.Text("word" * 10**7))
    for form in (*bundle(turn).values(), "".join(Pages(turn, Privacy(".", [])).render())):
        assert 1_900_000 < len(form) < 2_100_000
        assert "too long to show whole" in form


def test_a_long_thought_is_sent_in_proportion_to_its_length():
    turn = turn_of()
    pages, shown, sent = Pages(turn, Privacy(".", [])), [], 0
    for number in range(2000):
        turn.add(ev.Thought(f"Step {number} of a long line of reasoning. "))
        before, shown = shown, pages.render()
        sent += len(shown[-1]) * (shown != before)
    turn.add(ev.Text("Done."))
    assert "Step 1999 " in pages.render()[0]
    assert sent < 15 * len(shown[-1])
