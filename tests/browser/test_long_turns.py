"""Answers as models write them, and turns of many calls, in a real page."""

import pytest
from playwright.sync_api import expect

from tests.support.answers import ANSWER, register, work
from tests.support.helpers import eventually

pytestmark = pytest.mark.timeout(300)
#: What is drawn outside its own card, and the words that are split over two lines.
FAULTS = """card => {
  const found = [], box = card.getBoundingClientRect();
  const texts = document.createTreeWalker(card, NodeFilter.SHOW_TEXT);
  const scrolls = e => e !== card && (getComputedStyle(e).overflowX === "auto"
    && e.getBoundingClientRect().right <= box.right || scrolls(e.parentElement));
  for (let text; (text = texts.nextNode()); ) {
    if (text.parentElement.closest("mjx-container, math")) continue;
    for (const word of text.data.matchAll(/[A-Za-z]{4,}/g)) {
      const range = new Range();
      range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
      const lines = [...range.getClientRects()];
      if (lines.length > 1) found.push(`broken: ${word[0]}`);
      const beyond = lines[0]?.right > box.right;
      if (beyond && !scrolls(text.parentElement)) found.push(`out: ${word[0]}`);
    }
  }
  return box.right > innerWidth ? [...found, "wider than the page"] : found;
}"""


def check_readable(page, cards):
    expect(cards).to_have_count(3)
    for width in (1440, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_timeout(500)
        assert [card.evaluate(FAULTS) for card in cards.all()] == [[]] * 3
    for card in cards.all():
        expect(card.locator("table").first.locator("tbody tr").last.locator("td")).to_have_count(7)
        expect(
            card.locator("mjx-container[display=true], span > math[display=block]")
        ).to_have_count(1)
        expect(card).to_contain_text("40 tool calls")


def test_a_comparison_is_readable_live_saved_and_exported(run_all, folder, browser):
    notebook = run_all(
        register("a", "b", "c"),
        f"%%acp a,b,c --out race\n{work()}say({ANSWER!r}); wait_for('go')",
        "race.export('race.html')",
    )
    output = notebook.output(2)
    expect(output.locator("mjx-container[display=true]")).to_have_count(3)
    check_readable(notebook.page, output.locator(".acp-live"))
    (folder / "go").touch()
    check_readable(notebook.page, output.locator(".acp-card"))
    notebook.page.set_viewport_size({"width": 1100, "height": 9000})
    expect(notebook.output(3)).to_contain_text("race.html")
    with browser.new_context() as context:
        (page := context.new_page()).goto((folder / "race.html").as_uri())
        check_readable(page, page.locator(".acp-card"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_stop_and_a_question_stay_in_view_and_give_the_keyboard_back(run_all):
    notebook = run_all(f"%%acp fake\nsay({ANSWER!r} * 12); run('ls'); cancelled.wait()")
    output, page = notebook.output(1), notebook.page
    allow, stop = (output.get_by_role("button", name=name) for name in ("Allow once", "Stop"))
    allow.wait_for()
    output.locator("h2").nth(5).evaluate("heading => heading.scrollIntoView()")
    expect(allow).to_be_in_viewport(ratio=1)
    expect(stop).to_be_in_viewport(ratio=1)
    for button in (allow, stop):
        button.click()
        expect(button).to_have_count(0)
        assert page.evaluate("!!document.activeElement.closest('.jp-Notebook')")
    expect(output).to_contain_text("Stopped after")


def test_folds_that_were_opened_stay_open_while_the_turn_goes_on(run_all, folder):
    thinks = "while not os.path.exists('go'): think('Hm. '); time.sleep(0.02)\nthink('So.')"
    notebook = run_all(f"%%acp fake\n{thinks}\nwait_for('calls'){work(40, 0.1)}cancelled.wait()")
    output = notebook.output(1)
    thought = output.locator("details", has_text="Thought: Hm.").locator("div")
    expect(output).to_contain_text("Hm. " * 30)
    box = output.bounding_box()  # Its element is replaced too often for a locator to settle on.
    notebook.page.mouse.click(box["x"] + 200, box["y"] + 52, delay=200)
    (folder / "go").touch()
    expect(thought).to_contain_text("So.")
    expect(thought).to_be_visible()

    (folder / "calls").touch()
    count, row = output.locator(".acp-calls"), output.get_by_text("pytest -q -k case_3", exact=True)
    expect(count).to_contain_text("tool calls")
    expect(row).to_be_hidden()
    expect(thought).to_be_visible()
    count.locator("summary").dispatch_event("click")
    row.dispatch_event("click")
    expect(count).to_contain_text("40 tool calls")
    expect(output.get_by_text("output of call 3 output")).to_be_visible()
    expect(output.get_by_text("pytest -q -k case_39")).to_be_visible()
    count.locator("summary").click()
    expect(row).to_be_hidden()


def test_links_to_files_open_them(run_all, folder):
    (folder / "my docs").mkdir()
    (folder / "my docs" / "notes.txt").write_text("What the notes say")
    script = "say(f'[a](notes.txt:12) [b](<{os.getcwd()}/notes.txt:3>) [c](/etc/hosts)')"
    notebook = run_all(f"%%acp fake --cwd 'my docs'\n{script}")
    links = notebook.output(1).locator(".acp-card a")
    expect(links).to_have_text(["a", "b"])
    assert len({link.get_attribute("href") for link in links.all()}) == 1
    page = notebook.page
    links.last.click()

    def is_open():
        page.wait_for_timeout(200)
        return any(tab.get_by_text("What the notes say").count() for tab in page.context.pages)

    eventually(is_open, 60)


def test_prices_in_our_tables_are_not_typeset(run_all):
    notebook = run_all("%%acp fake\nsay('$x$') # $5 to $9", "%acp_metrics", "print('last')")
    expect(notebook.output(1).locator("mjx-container")).to_have_count(1)
    expect(notebook.output(3)).to_contain_text("last")
    notebook.page.wait_for_timeout(1000)
    expect(notebook.output(2)).to_contain_text("$5 to $9")
    expect(notebook.output(2).locator("mjx-container")).to_have_count(0)
