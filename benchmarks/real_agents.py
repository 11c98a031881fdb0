"""The real CLIs against a scripted model: detection, follow-ups and batches."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from pathlib import Path
from unittest import mock

import acp_magic as acp
from benchmarks.evaluation import seconds
from tests.real_agents.conftest import BIN, PACKAGES, Lab, bare_environment, script, serving_model

PROMPTS, WORKERS, FOLLOW_UPS = 30, 2, 7
#: Not Cline: its one-shot mode goes on until the model calls a tool that says it has finished.
ONE_SHOT = {
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "--skip-git-repo-check"],
    "copilot": ["copilot", "-p"],
    "gemini": ["gemini", "--skip-trust", "-p"],
    "qwen": ["qwen", "-p"],
    "opencode": ["opencode", "run"],
    "goose": ["goose", "run", "-t"],
    "aider": [
        *("aider", "--no-pretty", "--no-git", "--no-check-update", "--no-analytics"),
        *("--no-show-release-notes", "--message"),
    ],
    "interpreter": ["interpreter", "--plain", "--disable_telemetry", "--stdin"],
}
#: Terminal programs, which take their model from the environment, and cannot start afresh.
TERMINAL = ("aider", "interpreter")


def printed(command, typed=""):
    done = subprocess.run(command, input=typed, capture_output=True, text=True)
    return done.stdout + done.stderr


def detection():
    found = [agent for agent in acp.available_agents() if agent.id != "demo"]

    def in_turn():
        for agent in found:
            assert agent.version in printed([agent.path, "--version"]), agent.id

    in_turn()
    theirs, ours = seconds(in_turn), seconds(lambda: acp.detect_agents(refresh=True), 5)
    print(
        f"Versions of {len(found)} agents: {ours * 1000:.0f} ms, against {theirs:.1f} s for their "
        f"version commands in turn ({theirs / ours:.0f}x). "
        f"From the cache: {seconds(acp.detect_agents, 100) * 1000:.2f} ms.\n"
    )


def one_shot(agent, number):
    command, prompt = ONE_SHOT[agent], script(f"Answer {number}.")
    said = printed(command, f"{prompt}\n") if "--stdin" in command else printed([*command, prompt])
    assert f"Answer {number}." in said, said


def follow_up(agent):
    """The one-shot mode is spared the loading of a conversation: each of its runs is a first."""
    session, numbers = acp.manager.spawn(agent), count()

    def ours():
        answer = f"Answer {next(numbers)}."
        assert session.ask(script(answer)).text.strip() == answer

    one_shot(agent, 0)  # Both are timed with their files in the cache.
    ours()
    taken = seconds(ours, FOLLOW_UPS)
    session.kill()
    theirs = seconds(lambda: one_shot(agent, next(numbers)), FOLLOW_UPS)
    return f"{theirs * 1000:,.0f} | {taken * 1000:,.0f} | {theirs / taken:.1f}x"


def batch(agent):
    answers = [f"Answer {n}." for n in range(PROMPTS)]

    def ours():
        texts = acp.batch(list(map(script, answers)), agent, workers=WORKERS).metrics.text.tolist()
        assert texts == answers, texts

    ours()
    with ThreadPoolExecutor(WORKERS) as pool:
        theirs = seconds(lambda: list(pool.map(partial(one_shot, agent), range(PROMPTS))))
    taken = seconds(ours)
    acp.manager.kill_all()
    return f"{theirs:.1f} | {taken:.1f} | {theirs / taken:.1f}x"


def main():
    with tempfile.TemporaryDirectory() as name, serving_model(Path(name)) as server:
        root = Path(name)
        with bare_environment(root):
            os.environ["ACP_MAGIC_PATH"] = f"{BIN}:{PACKAGES}/python/bin"
            os.environ["PATH"] += f":{PACKAGES}/python/bin"
            os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
            (root / "work").mkdir()
            os.chdir(root / "work")
            for agent in (agent for agent in ONE_SHOT if agent not in TERMINAL):
                lab = Lab(acp, agent, *server, root / "home")
                lab.configure(lab.cli.env, lab.cli.files)
            detection()
            print("| agent | one-shot, ms | follow-up, ms | times faster |\n|---|---|---|---|")
            for agent in ONE_SHOT:
                keys = {"OPENAI_API_BASE": f"{server[0]}/v1", "OPENAI_API_KEY": "dummy"}
                with mock.patch.dict(os.environ, keys if agent in TERMINAL else {}):
                    print(f"| {agent} | {follow_up(agent)} |", flush=True)
            print("\n| agent | one-shot, s | acp.batch, s | times faster |\n|---|---|---|---|")
            for agent in (agent for agent in ONE_SHOT if agent not in TERMINAL):
                print(f"| {agent} | {batch(agent)} |", flush=True)


if __name__ == "__main__":
    main()
