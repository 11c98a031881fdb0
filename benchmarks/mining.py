"""Tasks from a history, and a run of them, beside homefield and the tests' own time.

Each side is a fresh process in this Python. With `PATH SINCE`, it mines that clone instead of a
repository of its own making, and times a run of its tasks by an agent that copies in each solution.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from acp_magic.evaluation.mining.candidates import History
from acp_magic.scoring.referee import GO_ON
from benchmarks.floor import AGENT
from benchmarks.scoring import GIT, MESSAGES, seconds, shell

PEER = Path(__file__).parents[1] / ".cache/peers/homefield"
CANDIDATES, RUN_TASKS, REPEATS, LONG_HISTORY = 21, 12, 2, 50_000
COPIER = ["/bin/cp", "-R", "{prompt}", "."]
PYTEST = f"{sys.executable} -m pytest -q"


def make_library(root, *, has_other_tests):
    """Each fix has its test. A commit before it brings in the bug."""
    shell("git init -q -b main", cwd=root, check=True)
    if has_other_tests:
        (root / "test_other.py").write_text("def test_other(): pass\n")
    for number in range(CANDIDATES):
        for sign, tested in (("-", number), ("+", number + 1)):
            functions = [f"def add{n}(a, b): return a + b" for n in range(number)]
            functions.append(f"def add{number}(a, b): return a {sign} b")
            tests = [f"def test_{n}(): assert calc.add{n}(1, 2) == 3" for n in range(tested)]
            (root / "calc.py").write_text("\n".join([*functions, ""]))
            (root / "test_calc.py").write_text("\n".join(["import calc", *tests, ""]))
            shell(f"git add . && {GIT} commit -qm 'Have add{number} sum up; give:fix'", cwd=root)


def ours(root, code):
    """As a cell would take it, in a kernel that has imported pandas and no more."""
    lines = "import pandas, time", "began = time.perf_counter()", "import acp_magic as acp", code
    script = "\n".join([*lines, "print(time.perf_counter() - began)"])
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=root)
    return float(printed.split()[-1])


def theirs(root, *arguments):
    """It exits with 1 if it finds no task. What it left behind shows whether it worked."""
    command = [sys.executable, str(PEER / "homefield.py"), *arguments]
    return seconds(lambda: subprocess.run(command, cwd=root, check=False, capture_output=True))


def floor(root, tasks, work):
    """On all cores, in folders that were made beforehand: one untouched and one solved a task."""
    with tempfile.TemporaryDirectory() as top, ThreadPoolExecutor(os.process_cpu_count()) as pool:
        pairs = [(tempfile.mkdtemp(dir=top), tempfile.mkdtemp(dir=top)) for _ in tasks.index]
        for task, (untouched, solved) in zip(tasks.itertuples(), pairs, strict=True):
            shell(f"git archive {task.solution} | tar -x -C {solved}", cwd=root, check=True)
            shell(f"git archive {task.ref} | tar -x -C {untouched}", cwd=root, check=True)
            shell(f"cp {solved}/test_calc.py {untouched}", check=True)
        return seconds(lambda: list(pool.map(work, pairs)))


def six_runs(pair):
    for fails, folder in zip((True, False), pair, strict=True):
        for _ in range(3):
            assert shell(f"{PYTEST} test_calc.py", cwd=folder).returncode == fails


def agent_and_tests(pair):
    sent = "".join(json.dumps(message) + "\n" for message in MESSAGES).encode()
    subprocess.run(AGENT, cwd=pair[0], input=sent, capture_output=True, check=True)
    assert shell(f"{PYTEST} test_calc.py", cwd=pair[0]).returncode == 0
    if Path(pair[0], "test_other.py").exists():
        assert shell(PYTEST, cwd=pair[0]).returncode == 0


def mine(root, table, since):
    keywords = f"since={since!r}, check={PYTEST + ' {tests}'!r}"
    took = ours(root, f"acp.tasks_from_git({keywords}).to_csv({str(table)!r}, index=False)")
    flags = "--test-cmd", f"{PYTEST} {{files}}", "--since", f"{since} 00:00", "--limit", "1000"
    peer = theirs(root, "mine", *flags)
    [listing] = (root / ".homefield").glob("tasks.json*")
    found = listing.read_text().count('"spec_score"')
    print(f"tasks: {len(pd.read_csv(table))}, homefield {found}")
    return took, peer


def run(root, table):
    took = ours(
        root,
        f"acp.register_agent(acp.Agent('instant', {AGENT}))\n"
        f"result = acp.batch({str(table)!r}, 'instant', repeats={REPEATS})\n"
        "assert all(reply.passed for reply in result.replies)",
    )
    sent = "".join(json.dumps(message) + "\n" for message in MESSAGES)
    agent = f"instant=cmd:printf %s {shlex.quote(sent)} | {shlex.join(AGENT)}"
    flags = "--attempts", str(REPEATS), "--tasks", str(RUN_TASKS), "--agent", agent
    peer = theirs(root, "run", *flags)
    results = "".join(file.read_text() for file in (root / ".homefield").rglob("*.jsonl"))
    assert results.count('"solved"') == RUN_TASKS * REPEATS
    return took, peer


def run_solutions(root, table):
    """homefield finds other tasks, so this has only the floor: each task's tests, and then all."""
    tasks, answers = pd.read_csv(table).head(RUN_TASKS // 2), table.with_name("answers")
    files = {}
    for task in tasks.itertuples():
        (answers / task.solution).mkdir(parents=True)
        shell(f"git archive {task.solution} | tar -x -C {answers / task.solution}", cwd=root)
        changed = f"git diff --name-only --diff-filter=d {task.ref} {task.solution} -- '*test_*.py'"
        files[task.solution] = shell(changed, cwd=root).stdout.decode().split()
    tasks.assign(prompt=[f"{answers / one}/." for one in tasks.solution]).to_csv(table, index=False)
    took = ours(
        root,
        f"acp.register_agent(acp.Agent('copier', {COPIER}, transport='exec'))\n"
        f"result = acp.batch({str(table)!r}, 'copier', allow_all=True)\n"
        "assert all(reply.passed for reply in result.replies)",
    )

    def tests(solution):
        for names in (files[solution], []):
            shell(f"PYTHONPATH=src:. {PYTEST} {GO_ON} {shlex.join(names)}", cwd=answers / solution)

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        least = seconds(lambda: list(pool.map(tests, files)))
    print(f"a run of {len(tasks)}: {took:.1f} s; floor {least:.1f} s, {took / least:.2f}x")


def make_long_history(root):
    def entry(n):
        paths = [f"src/part{n % 40}/m{n % 997}.py", f"tests/test_{n % 499}.py"][: 1 + (n % 3 == 0)]
        files = "".join(f"M 644 inline {path}\ndata <<END\n{n}\nEND\n" for path in paths)
        who = f"committer bench <bench@example.invalid> {1_600_000_000 + n * 60} +0000"
        return f"commit refs/heads/main\n{who}\ndata <<END\nChange {n}\nEND\n{files}"

    stream = "".join(map(entry, range(LONG_HISTORY))).encode()
    shell("git init -q -b main && git fast-import --quiet", cwd=root, input=stream, check=True)


def report(name, took, peer, least=None):
    beside = f"; floor {least:.1f} s, {took / least:.2f}x" if least else ""
    print(f"{name}: {took:.1f} s; homefield {peer:.1f} s, {peer / took:.2f}x as fast{beside}")


def main(top):
    table = top / "tasks.csv"
    if sys.argv[1:]:
        report("mining", *mine(Path(sys.argv[1]), table, sys.argv[2]))
        run_solutions(Path(sys.argv[1]), table)
        return
    for has_other_tests in (False, True):
        print("With other test files" if has_other_tests else "With one test file")
        (root := top / str(has_other_tests)).mkdir()
        make_library(root, has_other_tests=has_other_tests)
        timings = mine(root, table, "2020-01-01")
        tasks = pd.read_csv(table)
        report("mining", *timings, floor(root, tasks, six_runs))
        (tasks := tasks.head(RUN_TASKS)).to_csv(table, index=False)
        repeated = pd.concat([tasks] * REPEATS, ignore_index=True)
        report("a run", *run(root, table), floor(root, repeated, agent_and_tests))
    (root := top / "long").mkdir()
    make_long_history(root)
    found, history = [], History(root, root)
    listing = seconds(lambda: found.extend(history.candidates(0)))
    first = seconds(lambda: next(history.candidates(0)))
    print(f"{len(found):,} candidates of {LONG_HISTORY:,} commits: {listing:.1f} s")
    least = seconds(lambda: shell("git log --raw --no-renames", cwd=root, check=True))
    print(f"the first of them: {first:.1f} s; git log --raw: {least:.1f} s")


if __name__ == "__main__":
    if not PEER.exists():
        install = "-m", "pip", "install", "-q", "--no-deps", "--target", PEER, "homefield==0.2.0"
        subprocess.run([sys.executable, *install], check=True)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory() as name:
        main(Path(name).resolve())
