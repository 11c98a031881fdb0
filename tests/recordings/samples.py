"""The calls behind the samples. It must also run on the release that made the oldest of them.

To add a version's sample, run this in an empty folder, with the path of the sample to write.
"""

import json
import os
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import acp_magic as acp

ENVIRONMENT = {"SORT_KEY": "order_date", "MY_TOKEN": "hunter2hunter2"}


def double(number: int):
    return 2 * number


def has_file(reply):
    return Path(reply.session.cwd, "b.txt").exists()


def replies(client):
    script = Path(__file__).parents[1] / "support" / "scripted_agent.py"
    before = "HELLO['agentCapabilities'] = {'promptCapabilities': {'image': True}}"
    client.register_agent(
        acp.Agent("seeing", [sys.executable, str(script)], env={"BEFORE": before})
    )
    Path("data").mkdir(exist_ok=True)
    Path("data/sales.csv").write_text("a,b\n1,2\n")
    Path("m.json").write_text('{"mcpServers": {"db": {"command": "cat"}}}')
    figure = Figure()
    figure.subplots().plot([1, 3, 2])
    attached = {"df": pd.DataFrame({"s": ["x", None]}), "figure": figure, "text": "/srv/a"}
    first = client.ask("demo", "write a.txt: hello", isolate=True, check="test -e a.txt")
    yield first
    yield first.session.ask("What did I ask?")
    yield client.ask("demo", "write b.txt: 1", isolate=True, check=has_file, check_timeout=9)
    yield client.ask("demo", "write c.txt: denied")
    yield client.ask("demo", "Summarise data/sales.csv", check="echo order_date a://b:tiger@c")
    yield client.ask("demo", "help with order_date, hunter2hunter2 and ghp_" + "a1" * 18)
    yield client.ask("demo", f"help with {Path.cwd()}/a and {Path.home()}/b")
    yield client.ask("demo", "call double(number=21)", tools=[double])
    yield client.ask("demo", "help", mcp_config="m.json", env={"A": "1"})
    yield client.ask("seeing", "say('A line')", attach=attached)
    yield client.ask("claude|demo", "ls", cwd="data")
    yield client.ask("claude|demo", "ls", cwd="data")
    yield client.ask("seeing", "say(os.urandom(4).hex())")
    yield client.ask("seeing", "say(os.urandom(4).hex())", check="true")
    yield client.ask("seeing", "say(os.urandom(4).hex())", check=lambda reply: bool(reply.text))
    yield client.ask("seeing", "say(os.urandom(4).hex())", check=lambda reply: not reply.text)
    yield from client.batch(["write d: 1"] * 2, "demo:brief", check="test -e d").replies


def card(reply):
    return reply._repr_mimebundle_()["text/plain"]


if __name__ == "__main__":
    os.environ.update(ENVIRONMENT)
    with acp.recording(sys.argv[1]):
        cards = list(map(card, replies(acp)))
    Path(sys.argv[1]).with_suffix(".cards.json").write_text(json.dumps(cards, indent=1) + "\n")
