"""The real CLIs against a scripted model: detection, and a batch beside their one-shot modes."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import acp_magic as acp
from benchmarks.evaluation import seconds
from tests.agents.conftest import BIN, PACKAGES, Lab, bare_environment, script, serving_model

PROMPTS, WORKERS = 30, 2
ONE_SHOT = {
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "--skip-git-repo-check"],
    "copilot": ["copilot", "-p"],
    "gemini": ["gemini", "--skip-trust", "-p"],
    "qwen": ["qwen", "-p"],
    "opencode": ["opencode", "run"],
    "goose": ["goose", "run", "-t"],
}


def printed(command):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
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


def batch(agent):
    prompts = [script(f"Answer {n}.") for n in range(PROMPTS)]

    def one_shot(number):
        assert f"Answer {number}." in printed([*ONE_SHOT[agent], prompts[number]])

    def ours():
        texts = acp.batch(prompts, agent, workers=WORKERS).metrics.text.tolist()
        assert texts == [f"Answer {n}." for n in range(PROMPTS)], texts

    one_shot(0)  # Both are timed with their files in the cache, and pandas imported.
    ours()
    with ThreadPoolExecutor(WORKERS) as pool:
        theirs = seconds(lambda: list(pool.map(one_shot, range(PROMPTS))))
    taken = seconds(ours)
    acp.manager.kill_all()
    print(f"| {agent} | {theirs:.1f} | {taken:.1f} | {theirs / taken:.1f}x |", flush=True)


def main():
    with tempfile.TemporaryDirectory() as name, serving_model(Path(name)) as server:
        root = Path(name)
        with bare_environment(root):
            os.environ["ACP_MAGIC_PATH"] = f"{BIN}:{PACKAGES}/python/bin"
            os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
            (root / "work").mkdir()
            os.chdir(root / "work")
            for agent in ONE_SHOT:
                lab = Lab(agent, *server, root / "home")
                lab.configure(lab.cli.env, lab.cli.files)
            detection()
            print("| agent | one-shot, s | acp.batch, s | times faster |\n|---|---|---|---|")
            for agent in ONE_SHOT:
                batch(agent)


if __name__ == "__main__":
    main()
