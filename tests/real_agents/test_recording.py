"""What each real CLI says of its reads is enough to know when its answer is out of date."""

import pytest

import acp_magic as acp
from tests.real_agents.conftest import script


def test_a_file_that_it_read_changes_and_a_secret_is_not_kept(client, lab, folder):
    def ask(mode):
        steps = lab.cli.read(str(folder / "sales.csv")), lab.cli.shell("cat .env"), "blue-giraffe"
        with client.recording("answers.jsonl", mode):
            return client.ask(lab.agent, script(*steps), allow_all=True)

    (folder / "sales.csv").write_text("north,1\n")
    (folder / ".env").write_text("DB_PASSWORD=blue-giraffe\n")
    live = ask("auto")
    assert (live.text, ask("replay").text) == ("blue-giraffe", "[redacted:DB_PASSWORD]")
    assert "blue-giraffe" not in (folder / "answers.jsonl").read_text()
    (folder / "sales.csv").write_text("north,2\n")
    with pytest.raises(acp.ReplayMiss, match=r"has changed: sales\.csv\."):
        ask("replay")


def test_saved_results_cost_no_run_in_a_private_copy(client, lab, folder):
    def replayed(results):
        (folder / "results.csv").write_text(header + results)
        prompt = script(lab.cli.shell("sh report.sh"), "Done.")
        with client.recording("answers.jsonl"):
            return client.ask(lab.agent, prompt, isolate=True, allow_all=True, **free).replayed

    free = {"sandbox": False} if lab.agent == "codex-acp" else {}
    # OpenCode opens every file for its snapshots, and outside our sandbox any may have been read.
    header = "target,passed\n" * (lab.agent in ("opencode", "codex-acp"))
    (folder / "report.sh").write_text("name=sales; cat $name.csv\n")
    (folder / "sales.csv").write_text("north,1\n")
    assert [replayed("1"), replayed("2")] == [False, True]
    (folder / "sales.csv").write_text("north,2\n")
    assert not replayed("2")
