"""The real CLIs are sent images, read a variable, call a function and ask to run code."""

import json

import pytest
from matplotlib.figure import Figure

import acp_magic as acp
from acp_magic.tools import Result
from tests.real_agents.clis import BUILT_IN, call
from tests.real_agents.conftest import only, script


def feed(cat: str) -> str:
    """Feed a cat."""
    return f"{cat} has eaten"


@only(["claude", "codex", "copilot", "gemini", "qwen", "goose"])
def test_an_image_reaches_the_agent(client, lab):
    lab.configure({"OPENAI_MODEL": "gpt-4o"}, {})  # Qwen Code keeps images from unknown models.
    reply = client.ask(lab.agent, script("A blank figure."), attach={"fig": Figure(figsize=(1, 1))})
    assert reply.text == "A blank figure."
    assert "iVBORw0KGgo" in lab.raw_requests()


@only(name for name in BUILT_IN if name != "cline")
def test_kernel_tools_in_the_middle_of_a_conversation(client, lab):
    ran = []
    client.settings.namespace = {"pet": "Tofu"}
    client.settings.execute = lambda code: ran.append(code) or Result("fine")
    lab.configure({"GEMINI_CLI_TRUST_WORKSPACE": "true"}, {})
    session = client.ask(lab.agent, "My cat is Miso. " + script("Noted.")).session
    given = {"kernel": True, "tools": [feed]}
    session.ask(script("Ready."), **given)
    offered = [tool["function"]["name"] for tool in lab.last_request()["tools"]]

    def use(tool, allow=None, **arguments):
        name = next((name for name in offered if name.endswith(tool)), None)
        steps = [call(name or f"mcp__kernel__{tool}", **arguments), "Done."]
        if lab.agent == "qwen":
            steps.insert(0, call("tool_search", query=f"select:mcp__kernel__{tool}"))
        calls = session.ask(script(*steps), allow=allow, **given).tool_calls
        [ours] = [c for c in calls if (c.name or "").endswith(tool)]
        return ours.status, json.dumps(lab.last_request()["messages"][-2:])

    assert "Tofu" in use("describe_variable", name="pet")[1]
    assert "Nori has eaten" in use("feed", cat="Nori")[1]
    assert use("run_python", code="x = 1")[0] == "denied"
    assert use("run_python", "kernel(run_python)", code="x = 2")[0] == "completed"
    assert ran == ["x = 2"]
    assert "Miso" in json.dumps(lab.last_request())


@only(["cline"])
def test_one_that_cannot_take_them_says_so(client, lab):
    with pytest.raises(acp.BadInput, match="--kernel or --tool"):
        client.ask(lab.agent, script("Never."), tools=[feed])
    with pytest.raises(acp.BadInput, match="cannot take images"):
        client.ask(lab.agent, script("Never."), attach={"fig": Figure()})
