"""Many prompts, many agents, many times."""

import contextlib
import os
import signal
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import acp_magic as acp
from tests.support.helpers import SCRIPTED, eventually, is_running

COST = "update('usage_update', used=1, size=1, cost={'amount': 0.4, 'currency': 'USD'}); say('x')"


@pytest.fixture(autouse=True)
def agents(client, fake):
    client.register_agent(acp.Agent("other", SCRIPTED, env={"OTHER": "1"}))


def test_a_row_per_run_and_a_summary(client):
    prompts = {f"t{n}": f"say('{n}' if 'OTHER' in os.environ else 'no')" for n in range(8)}
    prompts["crash"] = "say('half'); os._exit(1)"
    result = client.batch(prompts, ["fake", "other"], repeats=2, check=lambda r: r.text.isdigit())
    table = result.metrics
    assert len(table) == 36
    assert table.query("task == 't3' and target == 'other'").text.tolist() == ["3", "3"]
    assert table.query("task == 'crash'").text.tolist() == ["half"] * 4
    summary = result.summary()
    assert summary[["passed", "wrong", "errors", "clear_lead"]].to_dict("index") == {
        "other": {"passed": 16, "wrong": 0, "errors": 2, "clear_lead": True},
        "fake": {"passed": 0, "wrong": 16, "errors": 2, "clear_lead": False},
    }
    assert "36 runs" in result._repr_mimebundle_()["text/plain"]
    assert result.plot().axes
    assert client.manager.sessions() == []


def test_processes_are_reused_for_fresh_conversations(client, wire):
    result = client.batch(["say(heard, str(os.getpid()))"] * 12, "fake", workers=2)
    assert result.metrics.text.nunique() == 2
    assert sum(message["method"] == "session/new" for message in wire()) == 12


def test_a_table_of_tasks(client, folder):
    def commit(text):
        (folder / "version").write_text(text)
        subprocess.run("git add . && git -c user.name=t -c user.email=t@t commit -qm c", shell=True)

    subprocess.run(["git", "init", "-q"], check=True)
    commit("old")
    commit("new")
    tasks = pd.DataFrame(
        {
            "Prompt ": ["open('made', 'w').close(); say(open('version').read())"] * 4,
            "check": ["test -e made", "test -e version", None, "true"],
            "setup": [None, "echo set-up > version", "", "exit 3"],
            "ref": ["HEAD~1", None, None, None],
            "difficulty": [1, 2, 3, 4],
        },
        index=list("abcd"),
    )
    result = client.batch(tasks, "fake", check="false")
    table = result.metrics.set_index("task")
    assert table.text.tolist() == ["old", "set-up\n", "new", ""]
    assert table.passed.tolist() == [True, True, False, pd.NA]
    assert table.difficulty.tolist() == [1, 2, 3, 4]
    assert table.files_changed.tolist() == [1, 1, 1, 0]
    assert "setup failed" in table.error["d"]
    assert result.already_passing == ["b"]
    assert not (folder / "made").exists()


@pytest.mark.parametrize("may_write", [{"allow_all": True}, {"allow": "shell(ls)"}])
def test_a_run_that_may_write_is_isolated(client, folder, may_write):
    result = client.batch(["open('made', 'w').close(); say('x')"], "fake", **may_write)
    assert not (folder / "made").exists()
    assert result.replies[0].changes.files == ["made"]


def test_nobody_is_asked_and_denials_are_counted(client, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    summary = client.batch(["run('ls')"], "fake", check=lambda r: r.text == "allowed").summary()
    assert summary.loc["fake", ["denied", "wrong"]].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        ([], "no prompts"),
        (["ok", ""], "Task 1: The prompt is empty"),
        (pd.DataFrame({"promt": ["x"]}), "no `prompt` column. Did you mean promt"),
        (pd.DataFrame({"prompt": ["x"], "status": [1]}), "'status' of their own"),
        (pd.DataFrame({"prompt": ["x", "y"]}, index=[0, 0]), "Two tasks"),
    ],
)
def test_bad_tasks(client, prompts, message):
    with pytest.raises(acp.BadInput, match=message):
        client.batch(prompts, "fake")


def test_a_cost_limit_stops_new_runs(client):
    with pytest.warns(UserWarning, match=r"3 of 10 runs\. Stopped at \$1\.20"):
        assert len(client.batch([COST] * 10, "fake", workers=1, max_cost_usd=1)) == 3


@pytest.mark.parametrize(("agent", "runs"), [("demo", 0), ("fake", 1)])
def test_a_cost_limit_is_refused_where_no_cost_is_reported(client, agent, runs):
    with pytest.raises(acp.BadInput, match="reports no cost"):
        client.batch(["say('x')"] * 5, agent, workers=1, max_cost_usd=1)
    assert len(client.metrics()) == runs


def test_an_interrupt_stops_the_caller_and_keeps_the_finished_rows(client):
    stuck = f"os.kill({os.getpid()}, {int(signal.SIGINT)}); cancelled.wait()"
    with pytest.raises(acp.Interrupted, match=r"2 of 4 runs.*last_batch") as caught:
        client.batch(["say('a')", "say('b')", stuck, "say('c')"], "fake", workers=1)
    result = client.manager.last_batch
    assert result is caught.value.reply
    assert "2 runs never happened, as the batch ended early" in result.summary().attrs["verdict"]
    assert result.metrics.text.tolist() == ["a", "b"]


def test_repeats_from_a_cell(kernel):
    run = kernel.run("%%acp fake,demo:brief -n 3 --out b\nsay('x')", live=True)
    [output] = run.outputs
    assert "6 runs" in output["text/plain"]
    assert any("0/6" in str(update["data"]) for update in run.of_type("comm_msg"))
    assert kernel.value("b.metrics.repeat.tolist()") == [0, 0, 1, 1, 2, 2]


def test_any_executor(client):
    with ThreadPoolExecutor(2) as pool:
        result = client.batch(["say('x')", "os._exit(4)"], "fake", executor=pool)
    assert result.metrics.status.tolist() == ["ok", "failed"]
    assert isinstance(result.replies[1].error, acp.AgentExited)
    assert len(client.metrics()) == 2


def test_a_worker_keeps_a_named_secret_out_of_its_errors(client, monkeypatch):
    monkeypatch.setenv("WAREHOUSE", "north-1234567")
    client.settings.secret_env.append("WAREHOUSE")
    leak = "print(os.environ['WAREHOUSE'], file=sys.stderr, flush=True); os._exit(1)"
    with ThreadPoolExecutor(1) as pool:
        [error] = client.batch([leak], "fake", executor=pool).metrics.error
    assert "[redacted:WAREHOUSE]" in error


def test_a_dask_cluster_that_loses_a_worker(client, folder, tmp_path):
    fatal = f"""
if not os.path.exists({str(tmp_path / "struck")!r}):
    open({str(tmp_path / "struck")!r}, "w").close()
    worker = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(os.getppid())]))
    os.kill(worker, signal.SIGKILL)
    time.sleep(60)
"""
    write = "open('made', 'w').close(); say('x')"
    tasks = pd.DataFrame(
        {
            "prompt": [write, fatal + write, "say('y')", "say('n')"],
            "check": ["test -e made"] * 2 + [lambda reply: reply.text == "y"] * 2,
        }
    )
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster,
        Client(cluster) as dask,
        client.recording(tmp_path / "runs.jsonl"),
    ):
        # The agent has to reach its worker, and to leave a mark outside its copy.
        options = {"executor": dask.get_executor(), "sandbox": False}
        result = client.batch(tasks, "other", repeats=2, **options)
        again = client.batch(tasks, "other", repeats=2, **options)
    assert (tmp_path / "struck").exists()
    assert result.metrics.passed.tolist() == [True, True, True, False] * 2
    assert again.metrics.replayed.all()
    assert result.replies[0].apply() == ["made"]


def test_a_run_that_the_agent_cancels_counts_against_it(client):
    result = client.batch(["say('x')", "end('cancelled')"], "fake", check=lambda _: True)
    assert result.summary().loc["fake", ["pass_rate", "errors"]].tolist() == [0.5, 1]


def test_what_is_excluded_is_not_seen(client, folder):
    (folder / "answers.txt").touch()
    assert (
        client.batch(["say(str(os.listdir()))"], "fake", exclude="answers.txt").replies[0].text
        == "[]"
    )


def test_a_worker_with_other_files_fails_its_run(client, folder):
    edit = f"open({str(folder / 'new.py')!r}, 'w').close(); say('x')"
    with ThreadPoolExecutor(1) as pool:
        table = client.batch(
            [edit, "say('x')"], "fake", isolate=True, add_dir=folder, executor=pool
        ).metrics
    assert table.status.tolist() == ["ok", "failed"]
    assert "not those that the batch began with" in table.error[1]


@contextlib.contextmanager
def dask_executor(workers):
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster = LocalCluster(n_workers=1, threads_per_worker=workers, **local)
    with cluster, Client(cluster) as dask:
        yield dask.get_executor()


@pytest.mark.parametrize("executor", [ThreadPoolExecutor, ProcessPoolExecutor, dask_executor])
def test_an_interrupt_stops_the_agents_on_the_workers(client, folder, executor):
    def interrupt():
        eventually(lambda: len(list(folder.glob("pid-*"))) == 2, 60)
        os.kill(os.getpid(), signal.SIGINT)

    deaf = "open(f'pid-{os.getpid()}', 'w'); time.sleep(600)"
    with executor(2) as pool:
        threading.Thread(target=interrupt).start()
        with pytest.raises(acp.Interrupted, match="0 of 6 runs"):
            client.batch([deaf] * 6, "fake", executor=pool)
        pids = [int(file.name[4:]) for file in folder.glob("pid-*")]
        eventually(lambda: not any(map(is_running, pids)))
    assert len(list(folder.glob("pid-*"))) == 2
