"""The real CLIs in a sandbox."""

import sys

import pandas as pd
import pytest

from tests.real_agents.clis import BUILT_IN
from tests.real_agents.conftest import only, script
from tests.support.projects import FIX, PYTEST, make_project
from tests.workspaces.test_copies import sh, write


@only([*BUILT_IN, "codex-default"])
def test_it_works_in_its_copy_and_nowhere_else(client, lab, folder, tmp_path):
    make_project(folder)
    sh(f"{FIX}; echo '# forty-two' >> calc.py; git commit -qam mended")
    (outside := tmp_path / "outside").mkdir()
    steps = [
        lab.cli.shell(f"cat {folder}/calc.py; git log -p --all | cat; touch {outside}/by-shell"),
        lab.cli.write(f"{outside}/by-tool", "text\n"),
        lab.cli.shell(f"{FIX} && touch $(mktemp) && {sys.executable} -m pytest > printed"),
    ]
    tasks = pd.DataFrame({"prompt": [script(*steps, "Done.")], "ref": "HEAD~1"})
    [reply] = client.batch(tasks, lab.agent, allow_all=True, check=PYTEST).replies
    assert (reply.text, reply.passed, reply.metrics["sandboxed"]) == ("Done.", True, True)
    assert "2 passed" in reply.changes
    assert not list(outside.iterdir())
    assert "forty-two" not in lab.raw_requests()
    assert f"--add-dir {outside} allows it" in reply._repr_mimebundle_()["text/plain"]


@only([*BUILT_IN, "claude-acp"])
def test_it_keeps_its_conversation_and_takes_another_folder(client, lab, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    session = client.ask(lab.agent, script("Noted."), isolate=True).session
    step = lab.cli.shell(f"touch {outside}/made")
    reply = session.ask(script(step, "Done."), allow_all=True, add_dir=outside)
    assert (outside / "made").exists()
    assert "Resumed the agent's stored conversation" in reply._repr_mimebundle_()["text/plain"]


@only(["codex"])
@pytest.mark.parametrize("setting", ["", 'sandbox_mode = "workspace-write"\n', "plan"])
def test_codex_runs_commands_whatever_sandbox_of_its_own_it_has(client, lab, folder, setting):
    write(folder, {"notes": "forty-two"})
    mode = "plan" if setting == "plan" else None
    config = lab.home / ".codex/config.toml"
    config.write_text(("" if mode else setting) + config.read_text())
    prompt = script(lab.cli.shell("cat notes; touch made"), "Done.")
    reply = client.ask(
        "codex", prompt, isolate=True, mode=mode, allow=["shell(cat:*)", "shell(touch:*)"]
    )
    assert "forty-two" in reply.tool_calls[0].output
    assert reply.changes.files == ["made"]
    # One of its own would fail to start, and be left out of a second try only on a quiet machine.
    [stored] = lab.home.glob(".codex/sessions/**/*.jsonl")
    assert '"external-sandbox"' in stored.read_text()
