"""Work that outlasts the first answer: sub-agents and background commands."""

import json

import psutil
import pytest

from tests.real_agents.clis import CLIS, OPENCODE, call
from tests.real_agents.conftest import only, script
from tests.support.helpers import eventually, is_running, sleepers_under

delegating = only(name for name, cli in CLIS.items() if cli.delegate)
REPORT = {"content": "The helper's own report.", "slow": True}


def shown(reply):
    return reply._repr_mimebundle_()["text/plain"]


@delegating
def test_the_turn_lasts_until_its_sub_agent_is_done(client, lab, folder):
    task = script({**lab.cli.write(str(folder / "a.txt"), "hello\n"), "pause": 1}, REPORT)
    steps = lab.cli.delegate(task)
    reply = client.ask(lab.agent, script(*steps, "Handed over."), allow_all=True)

    assert (folder / "a.txt").read_text() == "hello\n"
    assert (reply.status, set(reply.text.split("\n\n"))) == ("ok", {"Handed over."})
    [write] = [c for c in reply.tool_calls if c.kind == "edit"]
    assert (write.status, write.decided_by) == ("completed", "--allow-all")
    assert REPORT["content"] in reply.turn.tools[write.parent].output
    assert "\n  ↳ ✓ " in shown(reply)
    if lab.cli.tokens[1]:
        assert reply.metrics["input_tokens"] == 100 * lab.model_calls() >= 400


@delegating
def test_a_sub_agent_is_held_to_the_rules_and_asks(client, lab, folder):
    (folder / "keep.txt").touch()
    asked = []

    def ask(step, **options):
        steps = lab.cli.delegate(script(step, REPORT))
        return client.ask(lab.agent, script(*steps, "Over."), no_raise_error=True, **options)

    ask(lab.cli.shell("rm keep.txt"), allow_all=True, deny="shell(rm)")
    ask(
        lab.cli.write(str(folder / "a.txt"), "hello\n"),
        on_permission=lambda tool: asked.append(tool.kind) or tool.kind != "edit",
    )
    assert "edit" in asked
    assert [path.name for path in folder.glob("*.txt")] == ["keep.txt"]


@delegating
def test_a_cancel_reaches_the_sub_agent(lab):
    session = lab.spawn()
    steps = lab.cli.delegate(script(lab.cli.shell("touch a; sleep 300"), REPORT))
    turn = session.submit(script(*steps, "Over."), allow_all=True)
    sleepers = eventually(lambda: sleepers_under(psutil.Process()), 60)
    session.cancel()
    assert turn.result().status == "cancelled"
    eventually(lambda: not any(map(is_running, sleepers)))
    assert session.ask(script("Next.")).text == "Next."


@only(["opencode"])
@pytest.mark.parametrize("tells_cost", [True, False])
def test_a_sub_agents_cost_is_added_and_never_passes_for_the_whole(client, lab, tells_cost):
    # It tells a cost only for a model whose context size it knows.
    model = {"cost": {"input": 1000, "output": 0}}
    model |= {"limit": {"context": 200_000, "output": 8000}} if tells_cost else {}
    provider = {**OPENCODE["provider"]["lab"], "models": {"fake-model": model}}
    settings = json.dumps({**OPENCODE, "provider": {"lab": provider}})
    lab.configure({}, {".config/opencode/opencode.json": settings})
    steps = *lab.cli.delegate(script(REPORT)), {"content": "Over.", "pause": 1}
    cost = client.ask("opencode", script(*steps)).metrics["cost_usd"]
    assert cost == (pytest.approx(0.3) if tells_cost else None)


@only(["copilot"])
def test_two_that_speak_at_once_are_told_apart(client, lab):
    task = {"name": "help", "agent_type": "general-purpose", "description": "Help"}
    start = call("task", **task, mode="background", prompt=script({**REPORT, "pause": 0.3}))
    own = {"content": "Meanwhile, I have a good deal to say myself. " * 3, "slow": True}
    reply = client.ask("copilot", script(start, own, "All done."), allow_all=True)
    assert reply.text == own["content"] + "\n\nAll done."


@only(["qwen"])
def test_a_fork_is_waited_for(client, lab):
    fork = call("agent", description="Help", subagent_type="fork", prompt=script(REPORT))
    steps = call("tool_search", query="select:agent"), fork, "Forked.", "It is back."
    assert client.ask("qwen", script(*steps), allow_all=True).text == "Forked.\n\nIt is back."


@only(["claude", "qwen"])
@pytest.mark.parametrize("overtaken", [False, True], ids=["between cells", "under the next"])
def test_every_cell_gets_its_own_answer_after_a_background_command(lab, folder, overtaken):
    command = "until test -e go; do sleep 0.1; done"
    start = {
        "claude": call("Bash", command=command, run_in_background=True),
        "qwen": call("run_shell_command", command=f"sh -c '{command}'", is_background=True),
    }[lab.agent]
    session = lab.spawn()
    news = {"content": "It has ended.", "pause": 5 * overtaken}
    first = session.ask(script(start, "Started.", news), allow_all=True)
    calls = lab.model_calls()
    (folder / "go").touch()
    eventually(lambda: lab.model_calls() > calls if overtaken else "ended" in shown(first), 30)

    later = [session.ask(script(answer)) for answer in ("Two.", "Three.")]
    assert [reply.text for reply in (first, *later)] == ["Started.", "Two.", "Three."]
    # Qwen Code drops a turn of its own when a prompt comes.
    if not (overtaken and lab.agent == "qwen"):
        assert "said: It has ended." in shown(later[0] if overtaken else first)
