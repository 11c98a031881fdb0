"""Load: many turns that crash, hang and are cancelled; many sessions; interrupts; killed kernels.

It fails if text is lost or reaches the wrong turn, or if anything is left behind.

    python -m benchmarks.soak [SEED]
"""

import gc
import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import acp_magic as acp
from tests.support.helpers import LOAD, SCRIPTED, descendants, eventually, is_running
from tests.support.kernel import Kernel

TURNS, SESSIONS, INTERRUPTS, KERNELS = 10_000, 64, 100, 20
#: What the agent does after speaking, how often, and the status that must come of it.
ENDINGS = {
    "answer": ("", 900, "ok"),
    "ask": ("run('ls')", 30, "ok"),
    "crash": ("os._exit(3)", 15, "failed"),
    "killed": ("os.kill(os.getpid(), 9)", 5, "failed"),
    "error": ("fail({'code': 1, 'message': 'No.'})", 10, "failed"),
    "cancel": ("cancelled.wait()", 25, "cancelled"),
    "deaf": ("time.sleep(60)", 2, "cancelled"),
    "timeout": ("cancelled.wait()", 13, "timeout"),
}
me = psutil.Process()


def usage():
    gc.collect()
    return {
        "threads": threading.active_count(),
        "descriptors": me.num_fds(),
        "processes": len(me.children(recursive=True)),
    }


def back_to(start):
    acp.manager.kill_all()
    try:
        eventually(lambda: usage() == start)
    except AssertionError:
        sys.exit(f"It began with {start}, and ended with {usage()}.")


def one_turn(session, tag, dice):
    [ending] = dice.choices(list(ENDINGS), [weight for _, weight, _ in ENDINGS.values()])
    script, _, status = ENDINGS[ending]
    words = [f"{tag}.{n} " for n in range(dice.randint(1, 20))]
    if ending == "timeout" and not session.alive:  # So that the limit does not hit its start-up.
        session.ask("say('awake')")

    def on_event(event):
        if status == "cancelled" and getattr(event, "text", "").endswith(words[-1]):
            session.cancel()

    reply = session.ask(
        f"say(*{words}); {script}",
        on_event=on_event,
        allow="shell(ls)",
        no_raise_error=True,
        stall_timeout=0.5 if ending == "timeout" else 60,
    )
    expected = "".join(words) + ("\n\nallowed" if ending == "ask" else "")
    assert (reply.status, reply.text) == (status, expected), (ending, reply.status, reply.error)
    return ending, reply, expected


def conversations(seed, count, turns, at_once):
    """Checks every reply again at the end, as text that came late could have joined one."""
    together = threading.Barrier(at_once)

    def converse(number):
        dice, session = random.Random(f"{seed} {number}"), acp.manager.spawn("fake")
        together.wait() if count == at_once else None
        done = [one_turn(session, f"{number}.{turn}", dice) for turn in range(turns)]
        session.kill()
        return done

    with ThreadPoolExecutor(at_once) as pool:
        done = [turn for turns in pool.map(converse, range(count)) for turn in turns]
    assert all(reply.text == expected for _, reply, expected in done)
    return Counter(ending for ending, _, _ in done)


def many_turns(seed):
    endings, memory = Counter(), []
    for part in range(10):
        endings += conversations(f"{seed} {part}", 20, TURNS // 200, 8)
        gc.collect()
        memory.append(me.memory_info().rss / 1e6)
    growth = (memory[-1] - memory[0]) * 1000 / (TURNS * 0.9)
    return f"{dict(endings)}; {memory[0]:.0f} to {memory[-1]:.0f} MB, {growth:.1f} kB a kept reply"


def many_sessions(seed):
    return str(dict(conversations(seed, SESSIONS, 20, SESSIONS)))


def interrupts(seed):
    """In a kernel, at any moment from before the cell starts until after it has ended."""
    dice, outcomes = random.Random(seed), Counter()
    usage_there = "[threading.active_count(), psutil.Process().num_fds()]"
    kernel = Kernel(Path.cwd())
    try:
        kernel.run(f"{LOAD}\nimport psutil, threading")
        kernel.run("%%acp fake\nsay('warm'); time.sleep(0.3)", live=True)
        kernel.run("%acp_kill --all")
        start = kernel.value(usage_there)
        for number in range(INTERRUPTS):
            script = f"for n in range(30): say(f'{number}.{{n}} '); cancelled.wait(0.01)"
            flags = dice.choice(["", "", "--new", "--isolate --new"])
            run = kernel.start(f"%%acp fake {flags}\n{script}", live=True)
            run.until(lambda message: message["msg_type"] == "execute_input")
            for _ in range(dice.choice([1, 1, 1, 2])):
                time.sleep(dice.uniform(0, 0.45))
                kernel.manager.interrupt_kernel()
            errors = [error["ename"] for error in run.finish().of_type("error")]
            assert set(errors) <= {"Interrupted", "KeyboardInterrupt"}, run.error
            outcomes[errors[0] if errors else "finished first"] += 1
            time.sleep(0.05)  # For a signal that is still on its way.
            after = kernel.run(f"%%acp fake --out r\nsay('after {number}')", live=True)
            assert not after.error, after.error
            assert kernel.value("r.text") == f"after {number}"
        kernel.run("%acp_kill --all")
        eventually(lambda: not psutil.Process(kernel.manager.provisioner.pid).children())
        eventually(lambda: kernel.value(usage_there) == start)
    finally:
        kernel.close()
    return str(dict(outcomes))


def killed_kernels(seed):
    dice, slowest = random.Random(seed), 0
    stubborn = "signal.signal(signal.SIGTERM, signal.SIG_IGN)"
    script = "subprocess.Popen(['sleep', '99'], start_new_session=True); say('x'); time.sleep(99)"
    for number in range(KERNELS):
        kernel = Kernel(Path.cwd())
        try:
            kernel.run(LOAD)
            flags = f"--env 'BEFORE={stubborn}'" * (number % 4 == 0) + " --isolate" * (number % 2)
            kernel.start(f"%%acp fake {flags}\n{script}", live=True)
            process = psutil.Process(kernel.manager.provisioner.pid)
            eventually(process.children)
            time.sleep(dice.uniform(0, 0.6))
            family = [child["pid"] for child in descendants(process)]
            os.kill(process.pid, signal.SIGKILL)
            began = time.monotonic()
            eventually(lambda family=family: not any(map(is_running, family)))
            slowest = max(slowest, time.monotonic() - began)
        finally:
            kernel.close()
    eventually(lambda: not list(Path(os.environ["TMPDIR"]).glob("acp-magic-copies-*")))
    return f"all processes and copies gone, the last after {slowest:.1f} s"


def main(seed="1"):
    parts = {
        f"{TURNS:,} turns": many_turns,
        f"{SESSIONS} sessions at once": many_sessions,
        f"{INTERRUPTS} interrupts": interrupts,
        f"{KERNELS} kernels killed": killed_kernels,
    }
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as scratch:
        os.chdir(work)
        os.environ["TMPDIR"] = scratch
        acp.register_agent(acp.Agent("fake", SCRIPTED))
        for name, part in parts.items():
            start, began = usage(), time.monotonic()
            result = part(seed)
            if part in (many_turns, many_sessions):
                back_to(start)
            print(f"{name}, {time.monotonic() - began:.0f} s: {result}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
