"""`--kernel` and `--tool`, with the demo agent as a real MCP client."""

import psutil
import pytest

import acp_magic as acp
from tests.support.helpers import eventually

ALLOW = "--kernel --allow kernel(run_python)"


def double(number: int) -> int:
    """Twice the number."""
    return 2 * number


def test_inspecting_needs_no_consent_and_running_does(kernel):
    kernel.run("answer = 42")
    assert "answer" in kernel.run("%acp demo --kernel list the variables").text
    assert "42" in kernel.run("%acp demo --kernel inspect answer").text
    denied = kernel.run("%acp demo --kernel run python: answer = 0").text
    assert "--allow kernel(run_python)" in denied
    assert kernel.value("answer") == 42
    code = "import threading; answer += 1; threading.current_thread().name"
    run = kernel.run(f"%acp demo {ALLOW} run python: {code}")
    assert "MainThread" in run.text
    assert len(run.outputs) == 1
    assert kernel.value("answer") == 43
    assert kernel.value("acp.metrics(tools=True).decided_by.tolist()") == [
        *("--kernel", "--kernel", "nobody", "--allow kernel(run_python)")
    ]


def test_the_question_shows_the_code(kernel):
    run = kernel.start("%%acp demo --kernel\nrun python: a = 1\nb = a < 2", live=True)
    run.draw_widgets()
    run.click("Allow for this session")
    run.finish()
    sent = str(run.of_type("comm_open"))
    assert "wants to run Python in this kernel" in sent
    assert r"a = 1\nb = a &lt; 2" in sent
    kernel.run("%acp demo --kernel run python: b = 'again'")
    assert kernel.value("b") == "again"


def test_running_code_can_be_interrupted(kernel, folder):
    code = "import time; open('begun', 'w').close(); time.sleep(100)"
    run = kernel.start(f"%acp demo {ALLOW} --out r run python: {code}")
    eventually((folder / "begun").exists)
    kernel.manager.interrupt_kernel()
    assert "Interrupted" in run.finish().error
    assert kernel.value("[r.status, r.session.alive]") == ["cancelled", True]


def test_tools_join_a_conversation_and_answer_for_one_turn(client):
    session = client.ask("demo", "list the files").session
    assert "gave:\n\n````\n42" in session.ask("call double(number=21)", tools=[double] * 2).text
    pid = session.pid
    assert "not opened" in session.ask("call double(number=21)").text
    assert "list the files" in session.ask("What did I ask?").text
    assert session.pid == pid
    denied = session.ask("call double(number=1)", tools=double, deny="kernel(double)")
    assert denied.tool_calls[0].status == "denied"


def test_the_token_is_in_no_command_line_output_or_recording(client, folder):
    with client.recording("answers.jsonl"):
        reply = client.ask("demo", "call double(number=21)", tools=[double])
        token = reply.session.conversation.toolbox.server["headers"]["Authorization"].split()[1]
    with client.recording("answers.jsonl"):
        assert client.ask("demo", "call double(number=21)", tools=[double]).replayed
    command = psutil.Process(reply.session.pid).parent().cmdline()
    assert (
        token
        not in f"{command} {reply._repr_mimebundle_()} {(folder / 'answers.jsonl').read_text()}"
    )


@pytest.mark.parametrize("how", ["demo,demo:brief", "demo --isolate", "demo -n 1"])
def test_where_agents_share_the_kernel_it_is_only_inspected(kernel, how):
    kernel.run(f"%acp {how} --kernel --allow-all run python: ran = True")
    assert "no tool `run_python`" in kernel.value("acp.manager.replies[-1].text")
    assert "ran" not in kernel.value("dir()")


def test_in_the_background_they_are_refused(client, kernel):
    assert "not --bg" in kernel.run("%acp demo --bg --kernel hi").error
    with pytest.raises(acp.BadInput, match="main thread"):
        client.manager.spawn("demo").submit("hi", tools=[double])


def test_the_token_is_redacted_where_an_agent_repeats_it(client, fake, folder):
    fake("HELLO['agentCapabilities'] = {'mcpCapabilities': {'http': True}}")
    with client.recording("answers.jsonl"):
        reply = client.ask(
            "fake",
            "say(received[1]['params']['mcpServers'][0]['headers'][0]['value'])",
            tools=double,
        )
    assert reply.text.split()[1] not in (folder / "answers.jsonl").read_text()
