"""Several agents on one prompt."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import acp_magic as acp
from acp_magic.render import styles
from tests.support.helpers import SCRIPTED, eventually, is_running

ME = "os.environ['ME']"
# Each writes its own name into calc.py, after asking.
EDIT = f"""
if ask(kind="edit", locations=[{{"path": os.path.abspath("calc.py")}}]) == "y":
    open("calc.py", "w").write("WHO = %r\\n" % {ME})
say("done")
"""


def register(client, *names, **fields):
    for name in names:
        client.register_agent(acp.Agent(name, SCRIPTED, env={"ME": name}, **fields))


@pytest.fixture(autouse=True)
def two_agents(client, folder):
    register(client, "a", "b")
    (folder / "calc.py").write_text("WHO = None\n")


def test_all_run_at_once_and_sixteen_lose_no_text(client, folder):
    names = [f"n{n}" for n in range(16)]
    register(client, *names)
    script = f"""
open({ME} + ".here", "w").close()
while sum(name.endswith(".here") for name in os.listdir()) < 16: time.sleep(0.01)
for n in range(500): say("%s.%d " % ({ME}, n))
"""
    race = client.compare(names, script, stall_timeout=60)
    assert list(race) == list(race.metrics.index) == names
    assert all(race[name].text.split() == [f"{name}.{n}" for n in range(500)] for name in names)


def test_one_failure_spoils_only_its_own_column(client):
    race = client.compare("A, b,claude", f"say('half'); {ME} == 'b' and os._exit(1)")
    assert race.metrics.status.to_dict() == {"a": "ok", "b": "failed", "claude": "failed"}
    shown = race._repr_mimebundle_()["text/html"]
    assert "exited with code 1" in shown
    assert "npm install" in shown
    assert race.ask("say('on')").metrics.status.tolist() == ["ok", "ok", "failed"]


def test_it_raises_only_if_none_answered(client):
    with pytest.raises(acp.AgentExited, match=r"(?s)No agent answered\.\n  a: .*\n  b: ") as caught:
        client.compare(["a", "b"], "say('half'); os._exit(1)")
    assert caught.value.reply["a"].text == "half"


def test_they_start_equal_and_can_be_followed_up(client):
    count = "say(str(len(received)))"
    first = client.compare("a,b", count)
    assert client.compare("a,b", count)["a"].text == first["a"].text == "3"
    assert first.ask(count)["b"].text == "4"
    assert first["a"].session.ask(count).text == "5"
    assert [client.compare("a,b", count, session="s")["b"].text for _ in range(2)] == ["3", "4"]


def test_all_means_those_that_may_run(client):
    register(client, "wild", consent="unasked")
    assert list(client.compare("all", "say('x')")) == ["a", "b"]
    assert list(client.compare("all", "say('x')", allow_all=True)) == ["a", "b", "wild"]


@pytest.mark.parametrize(
    ("agents", "message"), [("a,a", "named twice"), ("a,", "missing"), ("a,cluade", "Did you mean")]
)
def test_a_bad_roster_starts_nothing(client, agents, message):
    with pytest.raises(acp.AcpError, match=message):
        client.compare(agents, "say('x')")
    assert client.manager.sessions() == []


def test_diff_and_lookup(client):
    race = client.compare("demo:brief,a", "say('x')")
    assert race["demo"] is race["demo:brief"]
    assert race.diff("demo", "a").endswith("\n+x")
    assert race.diff("a", "a") == ""
    assert len(race.plot().axes[0].get_yticklabels()) == 2


def test_in_one_folder_edits_are_denied_with_a_hint(client, folder):
    race = client.compare("a,b", EDIT, on_permission=lambda _: True)
    assert (folder / "calc.py").read_text() == "WHO = None\n"
    assert "add --isolate" in race._repr_mimebundle_()["text/plain"]
    client.compare("a,b", EDIT, allow="write(calc.py)")
    assert (folder / "calc.py").read_text() != "WHO = None\n"


def test_isolate_score_and_keep_the_winner(client, folder):
    check = "python -B -c 'import calc; assert calc.WHO == \"b\", calc.WHO'"
    race = client.compare("a,b", EDIT, isolate=True, check=check)
    assert (folder / "calc.py").read_text() == "WHO = None\n"
    assert race.metrics.passed.tolist() == [False, True]
    assert "AssertionError: a" in race._repr_mimebundle_()["text/html"]
    assert "+WHO = 'b'" in race["b"].changes
    assert race.diff("a", "b") == "calc.py\n@@ -1 +1 @@\n-WHO = 'a'\n+WHO = 'b'"
    copies = [Path(reply.session.cwd) for reply in race.values()]
    client.manager.kill_all()
    assert not any(copy.exists() for copy in copies)
    assert race["b"].apply() == ["calc.py"]
    with pytest.raises(acp.AcpError, match=r"calc\.py"):
        race["a"].apply()
    assert (folder / "calc.py").read_text() == "WHO = 'b'\n"


def test_apply_from_a_subfolder(client, folder):
    subprocess.run(["git", "init", "-q"], check=True)
    (folder / "sub").mkdir()
    os.chdir(folder / "sub")
    assert client.ask("a", EDIT, isolate=True).apply() == ["sub/calc.py"]
    assert (folder / "sub" / "calc.py").read_text() == "WHO = 'a'\n"


def test_in_a_copy_commands_and_other_paths_still_ask(client, folder):
    paths = ["inside", str(folder / "calc.py"), "../outside", ".git/hooks/pre-commit"]
    script = f"for p in {paths}: say(ask(p, kind='edit', locations=[{{'path': p}}]))\nrun('ls')"
    assert client.ask("a", script, isolate=True).text.split() == ["y", "z", "z", "z", "denied"]


def test_a_copy_outlives_a_crash_and_stays_with_the_session(client):
    crashed = client.ask("a", f"{EDIT}\nos._exit(1)", isolate=True, no_raise_error=True)
    assert "+WHO = 'a'" in crashed.changes
    assert crashed.session.ask("say(open('calc.py').read())").text == "WHO = 'a'\n"
    with pytest.raises(acp.BadInput, match="--new"):
        client.ask("a", "say('x')").session.ask("say('x')", isolate=True)


def test_changed_tests_and_a_check_that_could_not_run_are_marked(client):
    script = "open('test_calc.py', 'w').close(); say('done')"
    race = client.compare("a,b", script, isolate=True, check="no-such-program")
    assert race.metrics.tests_changed.all()
    assert race.metrics.passed.isna().all()
    assert "could not run, with tests changed" in race._repr_mimebundle_()["text/plain"]


def asserting(reply):
    assert reply.text == "y"


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        (lambda r: r.text == "x", True),
        (lambda r: 0, False),
        (asserting, False),
        (lambda r: 1 / 0, False),
        (lambda r: (False, "why"), None),
        (lambda r: pytest.fail("no"), False),
        (lambda r: r.session.ask("say(1)"), False),
    ],
)
def test_a_function_as_the_check(client, check, passed):
    assert client.ask("a", "say('x')", check=check).passed is passed


def test_stopping_a_check_keeps_the_answer(client, folder):
    session = client.manager.spawn("a")
    future = session.submit("say('x')", check="touch begun; sleep 100")
    eventually((folder / "begun").exists)
    session.cancel()
    assert (future.result().text, future.result().passed) == ("x", None)


def test_the_cell(kernel, folder):
    cell = f"%%acp fake, demo:brief --isolate --check {sys.executable!r} --out race\nsay('x')"
    [output] = kernel.run(cell, cell_id="c").outputs
    assert output["text/html"].count("acp-card") == 2
    first = Path(kernel.value("race['fake'].session.cwd"))
    kernel.run(cell, cell_id="c")
    eventually(lambda: not first.exists())
    kernel.run("def says_x(reply): return reply.text == 'x'")
    kernel.run("%acp fake,demo:brief --session s --check says_x say('x')")
    kernel.run("%%acp --session s --check says_x --out race\nsay('x')")
    assert kernel.value("race.metrics.passed.to_dict()") == {"fake": True, "demo:brief": False}
    assert kernel.value("race['fake'].number") == 2


def test_rerunning_an_isolated_cell_starts_from_the_files_as_they_are_now(kernel, folder):
    cell = "%%acp fake --isolate --out r\nsay(open('calc.py').read())"
    kernel.run(cell, cell_id="c")
    (folder / "calc.py").write_text("edited")
    kernel.run(cell, cell_id="c")
    assert kernel.value("r.text") == "edited"


def test_a_slow_check_function_holds_up_nobody_and_has_a_limit(client):
    b_has_ended = threading.Event()

    def check(reply):
        if reply.session.agent == "b":
            threading.Event().wait()
        return b_has_ended.wait(10)

    def answer_b(_):
        b_has_ended.set()
        return True

    script = f"{ME} == 'b' and (time.sleep(0.3) or run('ls')); say('x')"
    race = client.compare("a,b", script, check=check, check_timeout=2, on_permission=answer_b)
    assert race["a"].passed is True
    assert "still running after 2 s" in race.metrics.error["b"]


def test_killing_a_session_stops_its_check_and_records_no_verdict(client, folder):
    with client.recording("answers.jsonl"):
        session = client.manager.spawn("a", isolate=True, add_dir=folder)
        future = session.submit("say('x')", check=f"echo $$ > {folder}/pid; exec sleep 100")
    pid = int(eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text()))
    session.kill()
    assert future.result().passed is None
    eventually(lambda: not is_running(pid))
    [line] = (folder / "answers.jsonl").read_text().splitlines()
    assert ('"turn"' in line, "verdict" in line) == (True, False)


def test_a_command_cannot_score_agents_that_share_a_folder(client):
    with pytest.raises(acp.BadInput, match="Add --isolate"):
        client.compare("a,b", "say('x')", check="true")
    assert client.manager.sessions() == []


def test_the_scores_come_first_without_the_users_time_and_a_failed_check_is_red(client):
    race = client.compare("a,b", "say('x')", check=lambda reply: reply.turn.agent == "a")
    turn = race["a"].redacted
    turn.duration_s, turn.waiting_s = 42.5, 40
    forms = race._repr_mimebundle_()
    assert forms["text/plain"].split("\n")[1].split() == ["a", "ok", "passed", "2.5", "s"]
    assert "Done in 2.5 s · 40.0 s more waiting for you" in forms["text/plain"]
    assert forms["text/html"].index("<table") < forms["text/html"].index("acp-card")
    assert re.findall(r'color:(#\w+)">●', forms["text/html"]) == [styles.GREEN, styles.RED]
