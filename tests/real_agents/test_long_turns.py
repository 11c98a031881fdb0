"""What befalls a real turn: plans, retries, silence, refusals, limits and proxies."""

import json
import os
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import acp_magic as acp
from acp_magic.agents import builtin
from acp_magic.core.events import ToolUpdate
from acp_magic.processes.launch import Extras
from tests.real_agents.clis import BUILT_IN, CLIS, CODEX, call
from tests.real_agents.conftest import PACKAGES, at_first, only, script
from tests.support.helpers import eventually

CODEXES = ["codex", "codex-default"]
WITH_TOOLS = [name for name in BUILT_IN if name != "cline"]
TOTAL = '{"total": 17}'
PLAN = "# The plan\n\n1. Look"


def shown(reply):
    return reply._repr_mimebundle_()["text/plain"]


@only(["claude", "qwen", "gemini"])
def test_the_plan_is_the_answer_and_plan_mode_holds(client, lab, folder):
    steps = {
        "claude": [
            {**lab.cli.write("FOUND", PLAN), "find": r"/[\w/.-]+/plans/[\w-]+\.md"},
            call("ExitPlanMode"),
        ],
        "qwen": [
            call("tool_search", query="select:exit_plan_mode"),
            call("exit_plan_mode", plan=PLAN),
        ],
        "gemini": [
            {**lab.cli.write("FOUND/p.md", PLAN), "find": r"(?<=[ `])/[\w/.-]+/plans"},
            call("exit_plan_mode", plan_filename="p.md"),
        ],
    }[lab.agent]
    write = lab.cli.write(str(folder / "a.txt"), "hello\n")
    reply = client.ask(lab.agent, script(*steps, write, "Read it."), mode="plan", allow_all=True)
    assert reply.text.removesuffix("\n\nRead it.") == PLAN
    [leaving] = [c for c in reply.tool_calls if c.kind == "switch_mode"]
    assert (leaving.status, reply.metrics["files_changed"]) == ("denied", 0)
    assert not (folder / "a.txt").exists()


@only([*BUILT_IN, "codex-default"])
def test_a_dropped_stream_gives_the_whole_answer_or_a_failure(client, lab):
    cut = {"content": TOTAL, "slow": True, "cutAfter": "total"}
    with client.recording("answers.jsonl"):
        reply = client.ask(lab.agent, prompt := script(at_first(cut, TOTAL)), no_raise_error=True)
        if lab.agent in ("gemini", "goose", "cline"):  # These do not try again.
            assert reply.status == "failed"
            return
    with client.recording("answers.jsonl"):
        again = client.ask(lab.agent, prompt)
    assert (reply.status, reply.text, again.text, again.replayed) == ("ok", TOTAL, TOTAL, True)
    assert shown(reply).count("total") == 1


@only(["gemini"])
def test_a_stream_that_ends_with_no_reason_is_tried_again(client, lab):
    unended = {"content": '{"total": 1', "rewrite": [[',?"finishReason":"STOP"', ""]]}
    assert client.ask("gemini", script(at_first(unended, TOTAL))).text == TOTAL


@only(["qwen", "copilot"])
def test_an_answer_that_ran_into_the_length_limit_is_whole_or_not_ok(client, lab):
    cut = {"content": '{"total": 1', "finishReason": "length"}
    reply = client.ask(lab.agent, script(at_first(cut, TOTAL), "7}"))
    expected = {"qwen": ("truncated", '{"total": 1' + TOTAL), "copilot": ("ok", TOTAL)}
    assert (reply.status, reply.text) == expected[lab.agent]


@only([*BUILT_IN, "codex-default"])
def test_a_quiet_agent_goes_on_and_a_frozen_one_is_caught(lab, monkeypatch):
    session = lab.spawn()
    session.ask(script("Warm."))
    monkeypatch.setattr("acp_magic.turns.driver.PING_S", 5)
    assert session.ask(script({"content": "At last.", "pause": 12})).text == "At last."

    top = psutil.Process(session.pid)
    for process in (top, *top.children(recursive=True)):
        os.kill(process.pid, signal.SIGSTOP)
    with pytest.raises(acp.AgentTimeout, match="no sign of life"):
        session.ask(script("Never."))


@only(["copilot", "opencode"])
def test_a_rate_limit_is_waited_out(lab, monkeypatch):
    session = lab.spawn()
    session.ask(script("Warm."))
    monkeypatch.setattr("acp_magic.turns.driver.PING_S", 5)
    busy = {"error": {"message": "Slow down"}, "status": 429, "retryAfter": 12}
    reply = session.ask(script(at_first(busy, "At last.")))
    assert (reply.text, reply.turn.duration_s > 12) == ("At last.", True)


@only(["codex-default"])
def test_a_sleep_is_shown(client, lab):
    reply = client.ask("codex", script(call("clock.sleep", duration_ms=1500), "Rested."))
    assert "✓ Sleep for 1.5 s" in shown(reply)


@only(["codex"])
def test_a_codex_that_drops_our_hook_is_refused_before_anything_is_sent(client, lab):
    old = PACKAGES.with_name("old-codex") / "node_modules" / ".bin"
    lab.configure({"ACP_MAGIC_PATH": str(old)}, {})
    assert client.get_agent("codex").version == "0.118.0"
    with pytest.raises(acp.BadInput, match="did not load the hook"):
        client.ask("codex", script(lab.cli.read(".env"), "Read."), deny="read(.env)")
    assert lab.requests() == []
    assert client.ask("codex", script("Fine.")).text == "Fine."


@only(["copilot", "qwen"])
def test_a_hook_that_was_not_loaded_is_noticed(client, lab, monkeypatch):
    usual = builtin.part(lab.agent, "deny")

    def mislaid(*given):
        return Extras(hook=usual(*given).hook)

    monkeypatch.setattr(f"acp_magic.agents.builtin.{lab.agent}.deny", mislaid)
    with pytest.raises(acp.BadInput, match="did not load the hook"):
        client.ask(lab.agent, script("Never."), deny="read(.env)")
    assert lab.requests() == []


@only(CODEXES)
@pytest.mark.parametrize("isolate", [False, True])
def test_an_allowed_codex_command_has_the_network(client, lab, folder, isolate):
    # One that fails at once is run again outside the sandbox, which would hide the fault.
    fetch = f"fetch('{lab.url}/health').then(r => console.log('status', r.status))"
    commands = [f'sleep 1; node -e "{fetch}"', "sleep 1; git init -q ."][: 2 - isolate]
    steps = map(lab.cli.shell, commands)
    reply = client.ask("codex", script(*steps, "Done."), allow_all=True, isolate=isolate)
    assert "status 200" in reply.tool_calls[0].output
    assert (folder / ".git" / "HEAD").exists() != isolate


@only(["codex"])
def test_a_sandbox_that_the_user_chose_is_kept(client, lab):
    lab.configure({}, {".codex/config.toml": 'sandbox_mode = "workspace-write"\n' + CODEX})
    fetch = lab.cli.shell(f"sleep 1; node -e \"fetch('{lab.url}/health')\"")
    assert (
        client.ask("codex", script(fetch, "Done."), allow_all=True).tool_calls[0].status == "failed"
    )


@only(["claude", "qwen"])
def test_it_asks_before_it_makes_a_worktree(client, lab, folder):
    commit = "git init -q && git -c user.name=a -c user.email=a@b commit -q --allow-empty -m a"
    subprocess.run(commit, shell=True, check=True)
    steps = {
        "claude": [call("EnterWorktree", name="w")],
        "qwen": [
            call("tool_search", query="select:enter_worktree"),
            call("enter_worktree", name="w"),
        ],
    }[lab.agent]
    for allowed in (False, True):
        reply = client.ask(lab.agent, script(*steps, "Done."), allow_all=allowed)
        assert reply.tool_calls[-1].decision == ("allowed" if allowed else "denied")
        assert (folder / ".git" / "worktrees").exists() == allowed


def use_tool(lab, tool):
    lab.configure({"GEMINI_CLI_TRUST_WORKSPACE": "true"}, {})
    session = lab.client.ask(lab.agent, script("Ready."), tools=[tool]).session
    offered = (entry["function"]["name"] for entry in lab.last_request()["tools"])
    name = next((n for n in offered if n.endswith(tool.__name__)), f"mcp__kernel__{tool.__name__}")
    search = [call("tool_search", query=f"select:{name}")] * (lab.agent == "qwen")
    session.ask(script(*search, call(name), "Done."), tools=[tool])
    return json.dumps(lab.last_request()["messages"][-2:])


@only(["claude"])
@pytest.mark.timeout(900)
def test_no_agent_gives_up_on_a_kernel_tool_that_takes_minutes(client, lab):
    """All at once, as the most patient of them would wait five minutes."""

    def train() -> str:
        """Train the model."""
        time.sleep(310)
        return "accuracy 0.9"

    def ask(agent):
        name = {"copilot": "kernel-train", "gemini": "mcp_kernel_train", "goose": "kernel__train"}
        name |= {"opencode": "kernel_train"}
        steps = [call("tool_search", query="select:mcp__kernel__train")] * (agent == "qwen")
        steps += call(name.get(agent, "mcp__kernel__train")), echo
        env = {key: value.replace("URL", lab.url) for key, value in CLIS[agent].env.items()}
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        return client.ask(agent, script(*steps), tools=[train], env=env).text

    echo = {"content": "FOUND", "find": r"accuracy 0\.9|script<"}
    for agent in WITH_TOOLS:
        lab.configure({}, CLIS[agent].files)
    with ThreadPoolExecutor(len(WITH_TOOLS)) as pool:
        answers = dict(zip(WITH_TOOLS, pool.map(ask, WITH_TOOLS), strict=True))
    assert answers == dict.fromkeys(WITH_TOOLS, "accuracy 0.9")


@only(WITH_TOOLS)
def test_our_tools_are_not_reached_through_a_proxy(lab):
    def feed() -> str:
        """Feed the cat."""
        return "Miso has eaten"

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        lab.configure(dict.fromkeys(("HTTP_PROXY", "http_proxy"), address), {})
        lab.configure({"NO_PROXY": "example.test"}, {})
        assert "Miso has eaten" in use_tool(lab, feed)
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


# Gemini CLI tells its client nothing of it.
@only(name for name in WITH_TOOLS if name != "gemini")
def test_an_mcp_server_that_failed_is_named(client, lab, folder):
    (folder / "mcp.json").write_text('{"mcpServers": {"zoo": {"command": "/bin/false"}}}')
    reply = client.ask(lab.agent, script({"content": "Hello.", "pause": 1}), mcp_config="mcp.json")
    assert shown(reply).count("The MCP server zoo failed to start") == 1


@only(["claude", "codex", "copilot", "opencode"])
def test_a_refusal_is_not_ok(client, lab):
    stopped = {"content": "Here is how"}
    refusal = {
        "claude": {**stopped, "rewrite": [["end_turn", "refusal"]]},
        "codex": {"error": {"message": "Flagged", "code": "cyber_policy"}, "status": 400},
    }.get(lab.agent, {**stopped, "finishReason": "content_filter"})
    # Claude Code asks once more, and tells the model not to give the rest.
    reply = client.ask(lab.agent, script(refusal, "I cannot go on."))
    assert reply.status == "refused"
    assert "Refused after" in shown(reply)


@only(["gemini"])
def test_thoughts_count_as_output(client, lab):
    counted = '"candidatesTokenCount":7'
    answer = {"content": "Yes.", "rewrite": [[counted, f'"thoughtsTokenCount":500,{counted}']]}
    assert client.ask("gemini", script(answer)).metrics["output_tokens"] == 507


@only(["claude", "codex", "copilot", "opencode"])
def test_compaction_is_shown_and_its_summary_is_no_answer(lab):
    session = lab.spawn()
    session.ask(script("The summary."))
    reply = session.ask("/compact")
    eventually(lambda: "was summarised" in shown(reply))
    assert "The summary." not in reply.text


@only(["codex-default"])
def test_a_quota_warning_and_another_model_are_shown(client, lab):
    window = {"x-codex-primary-used-percent": "91", "x-codex-primary-window-minutes": "300"}
    answer = {"content": "Hello.", "headers": {**window, "openai-model": "gpt-other"}}
    reply = client.ask("codex", script(answer))
    assert (reply.text, reply.metrics["model"]) == ("Hello.", "gpt-other")
    assert "91% of your five-hour usage limit" in shown(reply)


@only(["claude"])
def test_a_subscriptions_limit_is_shown(client, lab):
    del os.environ["ANTHROPIC_API_KEY"]
    lab.configure({"CLAUDE_CODE_OAUTH_TOKEN": "dummy"}, {})
    reset = str(int(time.time()) + 9000)
    limit = {"status": "allowed_warning", "representative-claim": "five_hour", "reset": reset}
    limit |= {"5h-utilization": "0.92", "5h-surpassed-threshold": "0.9", "5h-reset": reset}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    reply = client.ask("claude", script({"content": "Hello.", "headers": headers}))
    assert "92% of your five-hour usage limit" in shown(reply)


@only(CODEXES)
def test_a_commands_output_is_shown_while_it_runs(client, lab):
    count = lab.cli.shell("for n in 1 2 3; do sleep 0.5; echo $n; done")
    reply = client.ask("codex", script(count, "Done."), allow_all=True)
    outputs = [e.changes.get("output") for e in reply.events if isinstance(e, ToolUpdate)]
    assert ("1\n" in outputs, outputs[-1]) == (True, "1\n2\n3\n")


@only(["codex-default"])
@pytest.mark.parametrize("thinking_s", [0, 2], ids=["while it works", "after it has stopped"])
def test_the_answer_to_a_question_reaches_codex(client, lab, thinking_s):
    def answer(form):
        time.sleep(thinking_s)
        return {form.fields[0].name: "polars"}

    question = {"title": "Which library?", "options": ["pandas", "polars"]}
    steps = call("request_user_input_async", questions=[question]), {"content": "Hm.", "pause": 1}
    reply = client.ask("codex", script(*steps, "Then polars."), on_question=answer)
    assert reply.text.endswith("Then polars.") or not thinking_s
    assert r"Which library?\npolars" in json.dumps(lab.last_request()["messages"])
