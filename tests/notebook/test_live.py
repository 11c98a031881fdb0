"""The live card's conversation with a front end, over the kernel's real sockets."""

import json

from tests.support.helpers import SCRIPTED
from tests.support.kernel import WIDGET

BLOCKS = "%%acp fake --out r\nsay('partial'); cancelled.wait()"


def painted(text):
    return lambda message: (
        message["msg_type"].startswith("comm") and text in str(message["content"])
    )


def test_a_click_reaches_a_running_cell_and_queued_cells_still_run(kernel):
    run = kernel.start("%%acp fake\nrun('ls')", live=True)
    queued = kernel.start("print('next')")
    run.draw_widgets()
    run.click("Allow once")
    [output] = run.finish().outputs
    assert "allowed by you" in output["text/plain"]
    assert WIDGET not in output
    assert len(run.of_type("comm_open")) == len(run.of_type("comm_close"))
    assert queued.finish().text == "next\n"


def test_a_double_click_answers_one_question(kernel):
    run = kernel.start("%%acp fake --out r\nrun('ls', 'a'); run('rm x', 'b')", live=True)
    run.draw_widgets()
    run.click("Allow once")
    run.until(painted("rm x"))
    run.click("Allow once")
    run.click("Stop")
    run.finish()
    assert kernel.value("[call.status for call in r.tool_calls]") == ["completed", "cancelled"]


def test_stop_keeps_the_partial_answer_and_stops_the_cell(kernel):
    run = kernel.start(BLOCKS, live=True)
    run.until(painted("partial"))
    run.click("Stop")
    assert "partial\n\nfake · Stopped after" in run.finish().text
    assert "Interrupted" in run.error


def test_only_stopping_the_last_running_column_stops_the_cell(kernel, folder):
    kernel.run(f"acp.register_agent(acp.Agent('other', {SCRIPTED!r}))")
    run = kernel.start("%%acp fake,other --out race\nsay('begun'); wait_for('go')", live=True)
    run.until(painted("begun"))
    run.click("Stop")
    run.until(painted("Stopped after"))
    (folder / "go").touch()
    assert not run.finish().error
    assert kernel.value("[reply.status for reply in race.values()]") == ["cancelled", "ok"]

    run = kernel.start("%%acp other,claude\nsay('begun'); cancelled.wait()", live=True)
    run.until(painted("begun"))
    run.click("Stop")
    assert "Interrupted" in run.finish().error


def test_stopping_a_background_card_gives_its_reply(kernel):
    kernel.run(BLOCKS.replace("--out", "--bg --out"), live=True).click("Stop")
    assert kernel.value("r.result(20).status") == "cancelled"


def test_a_rerun_forgets_what_was_granted_from_its_cell_on(kernel):
    def is_asked(cell_id, command):
        run = kernel.start(f"%%acp fake\nrun({command!r})", live=True, cell_id=cell_id)
        last = run.until(lambda m: painted("wants to")(m) or "Done in" in str(m["content"]))
        if asked := painted("wants to")(last):
            run.draw_widgets()
            run.click("Allow for this session")
        assert "allowed" in run.finish().text
        return asked

    assert [is_asked("a", "ls"), is_asked("b", "pwd"), is_asked("c", "pwd")] == [True, True, False]
    assert [is_asked("c", "pwd"), is_asked("b", "pwd"), is_asked("b", "ls")] == [False, True, False]
    assert is_asked("a", "ls")


def test_an_interrupt_cancels_the_turn_and_keeps_the_session(kernel):
    run = kernel.start(BLOCKS, live=True)
    run.until(painted("partial"))
    kernel.manager.interrupt_kernel()
    assert "partial" in run.finish().text
    assert "Interrupted" in run.error
    assert len(run.error.splitlines()) == 1
    assert kernel.value("[r.status, r.session.alive]") == ["cancelled", True]


def test_a_second_interrupt_does_not_wait_for_the_agent(kernel):
    run = kernel.start("%%acp fake --out r\nsay('partial'); time.sleep(60)", live=True)
    run.until(painted("partial"))
    kernel.manager.interrupt_kernel()
    run.until(painted("Stopping"))
    kernel.manager.interrupt_kernel()
    assert "partial" in run.finish().text
    assert kernel.value("r.session.ask('say(\"b\")').text") == "b"


def test_where_widgets_are_not_drawn_input_asks(kernel):
    run = kernel.start("%%acp fake\nrun('ls -l')", live=True)
    assert "ls -l" in kernel.client.get_stdin_msg(timeout=30)["content"]["prompt"]
    kernel.client.input("y")
    [output] = run.finish().outputs
    assert "allowed by you" in output["text/plain"]
    assert run.of_type("clear_output")


def test_an_interrupt_during_input(kernel):
    run = kernel.start("%%acp fake --out r\nrun('ls')", live=True)
    kernel.client.get_stdin_msg(timeout=30)
    kernel.manager.interrupt_kernel()
    assert "Interrupted" in run.finish().error
    assert kernel.value("[r.text, r.session.alive]") == ["cancelled", True]


def test_quiet_still_asks_and_then_leaves_nothing(kernel):
    run = kernel.start("%%acp fake --quiet --out r\nrun('ls')", live=True)
    run.draw_widgets()
    run.click("Deny")
    assert run.finish().outputs == []
    assert kernel.value("r.text") == "denied"


def test_a_flood_of_chunks_is_coalesced_and_whole(kernel):
    script = "for n in range(50): say(*'word ' * 200); time.sleep(0.01)"
    run = kernel.run(f"%%acp fake\n{script}", live=True)
    assert run.text.count("word") == 10_000
    assert len(run.messages) < 300
    assert len(json.dumps([message["content"] for message in run.messages])) < 2_000_000


def test_in_the_background_each_output_stays_in_its_own_cell(kernel, folder):
    def start(name, script):
        run = kernel.run(f"%%acp fake --bg --out {name}\n{script}", live=True)
        return run.of_type("display_data")[0]["transient"]["display_id"]

    places = [
        start("first", "say('one'); wait_for('go')"),
        start("second", "say('two'); os._exit(3)"),
    ]
    assert kernel.value("[first.done(), second.done()]") == [False, False]
    (folder / "go").touch()
    updates = {}
    while len(updates) < 2:
        message = kernel.client.get_iopub_msg(timeout=30)
        assert message["msg_type"] not in ("display_data", "stream")
        if message["msg_type"] == "update_display_data":
            content = message["content"]
            updates[content["transient"]["display_id"]] = content["data"]["text/plain"]
    assert updates[places[0]].startswith("one\n")
    assert "two\n\nAgentExited" in updates[places[1]]
    assert kernel.value("[first.result().text, second.exception().exit_code]") == ["one", 3]


def test_a_column_that_ends_early_keeps_its_pages_and_shows_its_ending(kernel, folder):
    kernel.run(f"acp.register_agent(acp.Agent('other', {SCRIPTED!r}, env={{'SLOW': '1'}}))")
    script = "if 'SLOW' in os.environ: cancelled.wait()\nelse: say('partial'); wait_for('go'); "
    run = kernel.start(f"%%acp fake,other\n{script}os._exit(3)", live=True)
    run.until(painted("partial"))
    (folder / "go").touch()
    run.until(painted("AgentExited"))
    assert sum(map(painted("partial"), run.messages)) == 1
    kernel.manager.interrupt_kernel()
    assert "partial" in run.finish().text
