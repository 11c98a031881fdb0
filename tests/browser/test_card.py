"""The card in a real JupyterLab, and in Notebook 7."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.helpers import SCRIPTED, eventually

pytestmark = pytest.mark.timeout(300)
RICH = r"""Costs $5 and $10; \begin{x}y\end{x}; $e^{i\pi}$.

```python
import math
```

<img src=x onerror="window.attacked=1"> ![x](http://127.0.0.1:9/leak.png)
"""


def check_rich(output):
    expect(output).to_contain_text(r"Costs $5 and $10; \begin{x}y\end{x};")
    expect(output.locator("mjx-container")).to_have_count(1)
    expect(output).to_contain_text("<img src=x")
    expect(output.locator("img")).to_have_count(0)
    colour = "element => getComputedStyle(element).color"
    keyword, prose = output.locator("pre .kn"), output.locator("p").first
    assert keyword.evaluate(colour) != prose.evaluate(colour)


def test_text_code_and_math_appear_before_the_turn_ends(run_all, folder):
    notebook = run_all(f"%%acp fake\nsay({RICH!r}); wait_for('go'); say('The end.')")
    output = notebook.output(1)
    expect(output).to_contain_text("Working")
    check_rich(output)
    (folder / "go").touch()
    expect(output).to_contain_text("Done in")
    expect(output.locator(".jp-OutputArea-child")).to_have_count(1)
    expect(output.locator(".jupyter-widgets")).to_have_count(0)
    check_rich(output)


def test_a_long_turn_shows_its_sub_agent_its_silence_and_no_failed_attempt(run_all, folder):
    notebook = run_all(
        f"acp.register_agent(acp.Agent('long', {SCRIPTED}, 'claude', env=dict(DIALECT='claude')))",
        """%%acp long
raw(use("task", "Agent", description="Survey the data"))
raw(call("wc -l sales.csv").replace('{"type"', '{"parent_tool_use_id": "task", "type"', 1))
raw(outcome("t", "10 sales.csv") + outcome("task", "Ten rows."))
say("A first attempt"); wait_for("retry")
raw(system("api_retry", error_status=529)); say("The answer."); wait_for("end")""",
    )
    output = notebook.output(2)
    expect(output).to_contain_text("A first attempt")
    expect(output.locator("details + div details")).to_contain_text("wc -l sales.csv")
    (folder / "retry").touch()
    expect(output).to_contain_text("The answer.")
    expect(output).not_to_contain_text("A first attempt")
    expect(output).to_contain_text("quiet for 1", timeout=30_000)
    (folder / "end").touch()
    expect(output).to_contain_text("Done in")


def test_permission_buttons_work_under_run_all(run_all, folder):
    notebook = run_all(
        "%%acp demo\nwrite a.txt: first",
        "%%acp demo\nwrite b.txt: second",
        "%%acp demo\nwrite c.txt: third",
        "%%acp demo\nwrite c.txt: fourth",
        "print('all done')",
    )
    for index, (line, label) in enumerate(
        [("+first", "Allow once"), ("+second", "Deny"), ("+third", "Allow for this session")], 1
    ):
        expect(notebook.output(index).locator(".acp-question")).to_contain_text(line)
        notebook.click(label)
    expect(notebook.output(5)).to_contain_text("all done")
    written = {path.name: path.read_text() for path in folder.glob("*.txt")}
    assert written == {"a.txt": "first\n", "c.txt": "fourth\n"}


def test_stop_keeps_the_answer_and_stops_run_all(run_all):
    notebook = run_all("%%acp fake\nsay('partial'); cancelled.wait()", "print(1)")
    expect(notebook.output(1)).to_contain_text("partial")
    notebook.click("Stop")
    expect(notebook.output(1).locator(".acp-card")).to_contain_text("Stopped after")
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_have_text("[ ]:")


def test_an_interrupt_keeps_the_answer_and_the_session_and_stops_run_all(run_all):
    notebook = run_all(
        "%%acp fake --out r\nsay('partial'); cancelled.wait()",
        "%%acp fake\nsay('requests so far: %d' % len(received))",
    )
    expect(notebook.output(1)).to_contain_text("partial")
    notebook.command("notebook:interrupt-kernel")
    expect(notebook.output(1)).to_contain_text("Interrupted")
    expect(notebook.output(1).locator(".acp-card")).to_contain_text("partial")
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_have_text("[ ]:")
    notebook.run(2)
    expect(notebook.output(2)).to_contain_text("requests so far: 5")


def test_a_saved_notebook_reopens_untrusted_and_without_a_kernel(run_all, open_file, folder):
    notebook = run_all(f"%%acp fake\nsay({RICH!r}); run('ls')")
    notebook.click("Allow once")
    expect(notebook.output(1)).to_contain_text("Done in")
    saved = notebook.save()
    [output] = saved.cells[1].outputs
    assert set(output.data) == {"text/html", "text/markdown", "text/plain"}
    assert "widgets" not in saved.metadata

    saved.metadata.kernelspec.name = "not-installed"  # Any change also voids its signature.
    nbformat.write(saved, folder / "copy.ipynb")
    copy = open_file(folder / "copy.ipynb", with_kernel=False)
    check_rich(copy.output(1))
    expect(copy.output(1)).to_contain_text("allowed by you")
    expect(copy.output(1).locator(".acp-card")).to_have_css("border-top-style", "solid")


def test_columns_stream_side_by_side_each_with_its_own_buttons(run_all):
    notebook = run_all(
        "acp.register_agent(acp.Agent('other', acp.get_agent('fake').definition.command))",
        "%%acp fake,other,claude\nsay('hello'); run('ls'); cancelled.wait()",
    )
    output = notebook.output(2)
    first, second, missing = (output.locator(".acp-live").nth(n) for n in range(3))
    expect(missing).to_contain_text("not installed")
    first.get_by_role("button", name="Allow once").click()
    second.get_by_role("button", name="Deny").click()
    expect(first).to_contain_text("allowed by you")
    expect(second).to_contain_text("denied by you")
    assert first.bounding_box()["y"] == second.bounding_box()["y"]

    first.get_by_role("button", name="Stop").click()
    expect(first).to_contain_text("Stopped after")
    expect(second).to_contain_text("Working")
    second.get_by_role("button", name="Stop").click()

    cards = output.locator(".acp-columns .acp-card")
    expect(cards).to_have_count(3)
    expect(output.locator("tbody tr")).to_have_count(3)
    assert cards.nth(0).bounding_box()["y"] == cards.nth(1).bounding_box()["y"]
    notebook.page.set_viewport_size({"width": 600, "height": 1400})
    eventually(lambda: cards.nth(0).bounding_box()["y"] < cards.nth(1).bounding_box()["y"])


def test_code_lands_in_a_new_cell_that_is_not_run(run_all):
    notebook = run_all("%%acp fake --code\nsay('```python\\nprint(6 * 7)\\n```')", "print('last')")
    expect(notebook.output(3)).to_contain_text("last")
    expect(notebook.cell(2).locator(".cm-content")).to_have_text("print(6 * 7)")
    expect(notebook.cell(2).locator(".jp-InputPrompt")).to_have_text("[ ]:")


def test_a_background_turn_streams_and_asks_in_its_own_cell(run_all, folder):
    notebook = run_all(
        "%%acp fake --bg\nsay('begun'); wait_for('go'); run('ls')",
        "%%acp demo:brief\nlist the files",
    )
    expect(notebook.output(2)).to_contain_text("Done in")
    expect(notebook.output(1)).to_contain_text("begun")
    (folder / "go").touch()
    notebook.click("Allow once")
    expect(notebook.output(1).locator(".acp-card")).to_contain_text("allowed by you")
    expect(notebook.output(2)).not_to_contain_text("allowed")


def test_code_runs_in_the_kernel_once_it_is_approved(run_all):
    notebook = run_all("%%acp demo --kernel\nrun python: made = 6 * 7", "print('made', made)")
    expect(notebook.output(1).locator(".acp-question")).to_contain_text("made = 6 * 7")
    notebook.click("Allow once")
    expect(notebook.output(2)).to_contain_text("made 42")


def test_running_a_cell_again_rewinds_the_conversation(run_all):
    notebook = run_all("%acp demo:brief What did I ask before?")
    expect(notebook.output(1)).to_contain_text("Done in")
    notebook.run(1)
    expect(notebook.cell(1).locator(".jp-InputPrompt")).to_have_text("[3]:")
    expect(notebook.output(1)).to_contain_text("this is our first turn")
