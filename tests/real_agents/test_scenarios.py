"""One list of scenarios for every real CLI. What was written is judged by the disk."""

import json
import re
import subprocess

import psutil
import pytest

import acp_magic as acp
from acp_magic.core.events import Text, Thought
from tests.real_agents.clis import ASK_FOR_COMMANDS, BUILT_IN, CLIS
from tests.real_agents.conftest import PACKAGES, only, script
from tests.support.helpers import eventually, is_running, sleepers_under

LONG = {"content": "A long answer. " * 200, "slow": True}


@only(BUILT_IN)
def test_it_is_detected_in_its_version(client, signed_out):
    info = client.get_agent(signed_out.agent)
    pinned = json.loads((PACKAGES / "package.json").read_text())["dependencies"]
    assert info.version == pinned[info.definition.packages[0]]


def test_a_conversation(lab):
    session = lab.spawn()
    slowly = {"content": "日本語 comes a piece at a time.", "reasoning": "Hmm.", "slow": True}
    first = session.ask("My cat is Miso.\n{x} $y\n" + script(slowly))
    assert first.text == slowly["content"]
    assert sum(isinstance(event, Text) for event in first.events) > 1
    assert "Hmm." in "".join(e.text for e in first.events if isinstance(e, Thought))

    second = session.ask(script(lab.cli.shell("echo $((6 * 7))"), "Two."), allow_all=True)
    assert second.text == "Two."
    assert "42" in second.tool_calls[0].output
    assert r"My cat is Miso.\n{x} $y" in json.dumps(lab.last_request())

    for reply, tokens in zip((first, second), lab.cli.tokens, strict=True):
        assert reply.metrics["input_tokens"] == tokens
        assert reply.metrics["output_tokens"] == (tokens and tokens * 7 // 100)
    costs = [reply.metrics["cost_usd"] for reply in (first, second)]
    if lab.cli.reports_cost:
        # The adapter's figure includes a side call, in whichever turn that falls.
        assert costs[1] / costs[0] == pytest.approx(2) or (lab.cli.command and min(costs) > 0)
    else:
        assert not any(costs)


@only(name for name, cli in CLIS.items() if cli.plan)
def test_a_plan(lab):
    reply = lab.spawn(**lab.cli.plan_options).ask(script(*lab.cli.plan, "Planned."))
    assert [step.text for step in reply.plan] == ["Look"]


@pytest.mark.parametrize("lax", [False, True], ids=["fresh", "lax settings"])
def test_it_asks_before_it_writes(lab, folder, lax):
    # A sandbox in the user's own Codex settings beats the adapter's read-only mode.
    if lax and lab.agent != "codex-acp":
        lab.configure(lab.cli.lax_env, lab.cli.lax_files)
    session = lab.spawn()
    steps = {
        "written": lab.cli.write(str(folder / "written"), "hello\n"),
        "touched": lab.cli.shell("touch touched"),
    }
    if lab.agent not in ASK_FOR_COMMANDS:
        session.ask(script(steps.pop("touched"), "Done."))
        assert not (folder / "touched").exists()
    for name, step in steps.items():
        [denied] = session.ask(script(step, "Done.")).tool_calls
        assert (denied.status, denied.decided_by) == ("denied", "nobody")
        assert not (folder / name).exists()
        [allowed] = session.ask(script(step, "Done."), allow_all=True).tool_calls
        assert (allowed.status, allowed.decision) == ("completed", "allowed")
        assert (folder / name).exists()
    assert (folder / "written").read_text().strip() == "hello"


@only(ASK_FOR_COMMANDS)
def test_the_user_is_shown_the_diff_or_the_command(lab, folder, monkeypatch):
    shown = []
    monkeypatch.setattr("builtins.input", lambda text: shown.append(text) or "y")
    steps = lab.cli.write(str(folder / "a.txt"), "hello\n"), lab.cli.shell("touch b c"), "Done."
    reply = lab.spawn().ask(script(*steps))
    assert re.search(r"a\.txt\n(@@.*\n)?\+hello\n", shown[0])
    assert "wants to run a command:\ntouch b c\n" in shown[1]
    assert "s = shell(touch b c)" in shown[1]
    assert (reply.text, reply.metrics["files_changed"]) == ("Done.", 1)


@only(ASK_FOR_COMMANDS)
def test_cancel_in_mid_answer_at_a_question_and_during_a_command(lab, folder):
    session = lab.spawn()
    pid = session.pid
    reply = session.ask(script(LONG), on_event=lambda e: isinstance(e, Text) and session.cancel())
    assert reply.status == "cancelled"
    assert reply.text
    assert LONG["content"].startswith(reply.text)

    touch = script(lab.cli.shell("touch never"), "Done.")
    assert session.ask(touch, on_permission=lambda _: session.cancel()).status == "cancelled"

    sleeping = session.submit(script(lab.cli.shell("touch a; sleep 100"), "Done."), allow_all=True)
    [sleeper] = eventually(lambda: sleepers_under(psutil.Process(pid).parent()))
    session.cancel()
    assert sleeping.result().status == "cancelled"
    eventually(lambda: not is_running(sleeper))

    assert session.ask(script("Still here.")).text == "Still here."
    assert session.pid == pid
    assert not (folder / "never").exists()


@only(name for name, cli in CLIS.items() if cli.other_model)
def test_changing_the_model_keeps_the_conversation_and_the_settings(lab, folder):
    subprocess.run(["git", "init", "-q"], check=True)
    session = lab.spawn()
    first = session.ask("My cat is Miso. " + script("Noted."))
    settings = {name: (lab.home / name).read_text() for name in lab.cli.files}
    second = session.ask(script("Again."), model=lab.cli.other_model)
    request = lab.last_request()
    assert (second.text, second.metrics["model"]) == ("Again.", lab.cli.other_model)
    assert request["model"] == lab.cli.other_model.split("/")[-1]
    assert json.dumps(request).count("Miso") == 1
    assert "earlier_turns" not in json.dumps(request)
    assert second.metrics["input_tokens"] == first.metrics["input_tokens"]
    session.kill()
    assert settings == {name: (lab.home / name).read_text() for name in lab.cli.files}
    assert not any("trusted" in text for text in settings.values())


def test_a_model_error_is_a_failure(lab):
    session = lab.spawn()
    error = {"error": {"message": "Too spicy", "type": "invalid_request_error"}, "status": 400}
    for _ in range(2):
        with pytest.raises(acp.AgentFailed, match="Too spicy") as caught:
            session.ask(script(error))
        assert caught.value.reply.text == "" or lab.agent == "claude-acp"
        assert session.ask(script("Fine.")).text == "Fine."


# The Claude adapter retries in silence, until the stall timeout.
@only(name for name in CLIS if name != "claude-acp")
def test_a_refused_key_is_login_required(client, lab):
    error = {
        "error": {"message": "Incorrect API key provided", "type": "authentication_error"},
        "status": 401,
    }
    with pytest.raises(acp.LoginRequired):
        client.ask(lab.agent, script(error))


@only(BUILT_IN)
def test_not_signed_in(client, signed_out):
    with pytest.raises(acp.LoginRequired, match=f"run this in a terminal: {signed_out.agent}"):
        client.ask(signed_out.agent, "Hello")
