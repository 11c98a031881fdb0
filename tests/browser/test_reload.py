"""Nothing is lost when the page is reloaded, or an output is cleared, in the middle of a turn."""

import pytest
from playwright.sync_api import expect

from tests.support.helpers import eventually

pytestmark = pytest.mark.timeout(300)
ASKS = "say('Begun. '); run('ls'); wait_for('go'); say('The end.')"
FORM = {"mode": "form", "message": "Which?", "requestedSchema": {"properties": {"a": {}}}}
ASKS_A_FORM = f"say(request('elicitation/create', **{FORM!r})['result']['action'])"


@pytest.mark.parametrize("flags", ["", "--bg"])
def test_after_a_reload_the_buttons_work_and_the_answer_is_shown(run_all, folder, server, flags):
    notebook = run_all(f"%%acp fake {flags}\n{ASKS}", "")
    output = notebook.output(1)
    expect(output).to_contain_text("wants to run")
    notebook.save()
    logged = server[1].stat().st_size
    notebook.reload()
    notebook.click("Allow once")
    expect(output).to_contain_text("allowed by you")
    (folder / "go").touch()
    expect(output.locator(".acp-card")).to_contain_text("The end.")
    expect(output).to_contain_text("%acp_show")
    assert b"No such comm" not in server[1].read_bytes()[logged:]

    notebook.cell(2).locator(".cm-content").fill("%acp_show")
    notebook.run(2)
    expect(notebook.output(2)).to_contain_text("The end.")
    assert "The end." in notebook.save().cells[2].outputs[0].data["text/plain"]


def test_a_notebook_that_was_saved_during_the_turn_shows_its_answer_later(run_all, folder):
    notebook = run_all("%%acp fake\nsay('Begun. '); wait_for('go'); say('The end.')")
    expect(notebook.output(1)).to_contain_text("Begun.")
    notebook.save()
    (folder / "go").touch()
    expect(notebook.output(1)).to_contain_text("Done in")
    notebook.reload()
    expect(notebook.output(1).locator(".acp-card")).to_contain_text("The end.")


def test_with_nothing_left_to_draw_into_questions_are_refused_after_a_wait(run_all, folder):
    notebook = run_all(
        "import acp_magic.notebook.presence as presence; presence.LOST_S = 2",
        f"%%acp fake\n{ASKS_A_FORM}; run('ls')",
        "%%acp fake\nrun('ls')",
        "open('done', 'w').write(str([reply.text for reply in acp.manager.replies]))",
    )
    expect(notebook.output(2)).to_contain_text("Which?")
    notebook.reload()
    said = eventually(lambda: (folder / "done").exists() and (folder / "done").read_text(), 60)
    assert eval(said) == ["decline\n\ndenied", "denied"]


def test_a_second_tab_takes_no_question_from_the_first(run_all, browser, address_of, folder):
    notebook = run_all(
        "import acp_magic.notebook.presence as presence; presence.LOST_S = 2",
        "%%acp fake\nrun('ls')",
    )
    expect(notebook.output(2)).to_contain_text("wants to run")
    with browser.new_context() as context:
        (other := context.new_page()).goto(address_of(notebook.path))
        other.locator(".jp-Cell").first.wait_for()
        other.wait_for_timeout(6000)
    notebook.click("Allow once")
    expect(notebook.output(2).locator(".acp-card")).to_contain_text("allowed by you")


@pytest.mark.parametrize("flags", ["", "--bg"])
def test_a_cleared_card_comes_back_each_time(run_all, folder, flags):
    notebook = run_all(f"%%acp fake {flags}\n{ASKS}", "print('next')")
    output = notebook.output(1)
    for _ in range(2):
        expect(output).to_contain_text("wants to run")
        notebook.page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    notebook.click("Allow once")
    expect(output).to_contain_text("allowed by you")
    (folder / "go").touch()
    expect(output.locator(".acp-card")).to_contain_text("The end.")
    [saved] = notebook.save().cells[1].outputs
    assert "The end." in saved.data["text/plain"]


def test_a_typed_question_is_asked_again_after_its_box_is_cleared(run_all):
    notebook = run_all(f"%%acp fake\n{ASKS_A_FORM}")
    expect(notebook.output(1)).to_contain_text("Waiting for you")
    expect(notebook.output(1)).to_contain_text("Which?")
    notebook.page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    notebook.output(1).locator("input").fill("this")
    notebook.output(1).locator("input").press("Enter")
    expect(notebook.output(1).locator(".acp-card")).to_contain_text("accept")


@pytest.mark.parametrize("saved_meanwhile", [False, True])
def test_a_reopened_notebook_has_no_progress_bar(run_all, folder, saved_meanwhile):
    notebook = run_all("%%acp fake -n 2\nwait_for('go'); say('Yes')")
    output = notebook.output(1)
    expect(output).to_contain_text("0/2")
    if saved_meanwhile:
        notebook.save()
    (folder / "go").touch()
    expect(output).to_contain_text("median time")
    expect(output).not_to_contain_text("run/s")
    if not saved_meanwhile:
        assert "run/s" not in str(notebook.save())
    notebook.reload()
    expect(output).to_contain_text("median time")
    expect(output).not_to_contain_text("run/s")
