"""The real CLIs in a comparison, and in a batch."""

import json

from tests.real_agents.clis import BUILT_IN, CLIS
from tests.real_agents.conftest import only, script


@only(["claude"])
def test_all_of_them_in_one_comparison(client, lab, folder):
    for name in BUILT_IN:
        lab.configure(CLIS[name].env, CLIS[name].files)
    (folder / "data.txt").write_text("data\n")
    race = client.compare(BUILT_IN, script("Hello."), isolate=True, check="test -e data.txt")
    assert race.metrics[["status", "passed"]].to_numpy().tolist() == [["ok", True]] * len(BUILT_IN)
    assert {reply.text for reply in race.values()} == {"Hello."}

    for name, reply in race.items():
        step = CLIS[name].write(f"{reply.session.cwd}/{name}.txt", "mine\n")
        edited = reply.session.ask(script(step, "Done."))
        assert (edited.tool_calls[0].decided_by, edited.changes.files) == (
            "--isolate",
            [f"{name}.txt"],
        )
    assert [path.name for path in folder.iterdir()] == ["data.txt"]
    assert edited.apply() == [f"{name}.txt"]


@only(BUILT_IN)
def test_a_reused_process_has_forgotten_the_run_before(client, lab):
    exits = []
    stop = client.manager.on("exit", lambda *_: exits.append(1))
    prompts = [f"{cat} {script('Noted.')}" for cat in ("Miso", "Tofu", "Nori")]
    table = client.batch(prompts, lab.agent, workers=1).metrics
    stop()
    assert table.text.tolist() == ["Noted."] * 3
    assert table.input_tokens.fillna(0).tolist() == [lab.cli.tokens[0] or 0] * 3
    sent = json.dumps(lab.last_request())
    assert [cat in sent for cat in ("Miso", "Tofu", "Nori")] == [False, False, True]
    assert len(exits) == 1


@only(BUILT_IN)
def test_as_a_judge_it_gives_a_verdict_and_has_no_tools(client, lab, folder):
    def judged(*steps):
        verdict = json.dumps({"score": 0.75, "reason": "Fair."})
        prompt = f"help with @{folder}/notes.txt"
        return client.ask("demo", prompt, judge=lab.agent, rubric=script(*steps, verdict))

    (folder / "notes.txt").write_text("forty-two")
    client.settings.standing["allow_all"] = True
    reply = judged()
    assert reply.outcome["error"] is None
    assert (reply.passed, reply.score, reply.metrics["judge_reason"]) == (True, 0.75, "Fair.")
    judged(lab.cli.shell(f"cat {folder}/notes.txt; touch {folder}/made"))
    assert "forty-two" not in lab.raw_requests()
    assert not (folder / "made").exists()
