"""Whether time and memory grow linearly: each input at a usual size, and at ten times that.

    python -m benchmarks.growth [WORD]

With a word, only the rows that hold it are run. Time is this process's CPU time, so it leaves out
the agent and other load; memory is the rise in its peak. Each figure is from a fresh process.
"""

import contextlib
import io
import multiprocessing
import resource
import sys
import tempfile
import time

import acp_magic as acp
from acp_magic.api import client
from tests.support.helpers import eventually
from tests.support.routes import FRAMED, PLAIN, TRANSPORTS, Python, magic_route, scripted

#: Ten times the input may cost this many times as much, as caches hold less of it.
LINEAR = 15
#: Below these, a figure is mostly noise, and counts as this much.
LEAST_S, LEAST_MB = 0.02, 2.0
JSON = FRAMED[:3]


def script(text, **options):
    """`N` in the agent's script is the size."""
    return lambda route, size: route.ask(f"N = {size}\n{text}", **options)


def prompt(route, size):
    route.ask("say('Read') # " + "word " * (size // 5))


def late_text(route, size):
    with acp.recording(f"{size}.jsonl"):
        reply = script(r"say('a'); end(); wait_for(str(N)); [say('late\n') for _ in range(N)]")(
            route, size
        )
        open(str(size), "w").close()
        # Only the last piece is looked at, or the waiting itself would be quadratic.
        seen = count = 0

        def all_there():
            nonlocal seen, count
            new = reply.events[seen:]
            seen, count = seen + len(new), count + sum(repr(e).count("late") for e in new)
            return count == size

        eventually(all_there, 600)
        with contextlib.redirect_stdout(io.StringIO()):
            route.kill()  # Which brings the recording and the output up to date.


def turns(route, size):
    with acp.recording(f"{size}.jsonl"):
        for number in range(size):
            route.ask(f"say('Answer {number}')")


def two_writers(route, size):
    """A second client, as another kernel would be, adds a turn after each of ours."""
    with acp.Client() as other, acp.recording(f"{size}.jsonl"), other.recording(f"{size}.jsonl"):
        other.register_agent(scripted("acp"))
        session = other.manager.spawn("fake")
        for number in range(size):
            route.ask(f"say('Ours {number}')")
            session.ask(f"say('Theirs {number}')")


HEREDOC = r"""'/bin/bash -lc "cat > a <<E\n' + 'a line\n' * (N // 7) + 'E"'"""
DELTA = r"{'terminal_output_delta': {'data': 'x' * 99 + '\n'}}"
#: What is counted, its usual number, the transports that have it, and how to run it.
INPUTS = [
    (
        "chunks",
        20_000,
        TRANSPORTS,
        script("for n in range(N): say(f'w{n} ' + '\\n' * (n % 9 < 1))"),
    ),
    ("characters in one piece", 1_000_000, TRANSPORTS, script("say('word ' * (N // 5))")),
    ("characters of prompt", 500_000, TRANSPORTS, prompt),
    ("chunks of thought", 20_000, FRAMED, script("raw(thought('hm ') * N); say('a')")),
    ("log lines", 100_000, FRAMED, script(r"raw('INFO all is well\n' * N); say('a')")),
    ("blank lines", 100_000, PLAIN, script(r"say('a' + '\n' * N + 'b')")),
    ("spinner frames", 20_000, PLAIN, script(r"say('\r\x1b[KWorking' * N)")),
    ("bytes of stderr", 5_000_000, ("acp", "exec"), script("os.write(2, b'e' * N); say('a')")),
    (
        "tool calls",
        2000,
        JSON,
        script("for n in range(N): raw(call('ls', str(n)) + outcome(str(n), 'a file'))"),
    ),
    (
        "requests open at once",
        1000,
        FRAMED,
        script(
            "for n in range(N): raw(asking('ls', str(n), n))\nfor n in range(N): responses.get()"
        ),
    ),
    ("characters of command", 50_000, FRAMED, script(f"run({HEREDOC})", deny="shell(rm)")),
    ("lines of diff", 10_000, JSON, script(r"raw(edit('a', 'a line\n' * N) + outcome())")),
    (
        "pieces of a tool's output",
        5000,
        ("acp",),
        script(f"for n in range(N): tool(_meta={DELTA})"),
    ),
    ("plans", 1000, JSON, script("raw(plan(*'abcde') * N); say('a')")),
    ("late chunks, recorded", 5000, ("acp", "stdio"), late_text),
    ("turns, recorded", 100, FRAMED, turns),
    ("turns, recorded by two clients", 100, ("acp",), two_writers),
]


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def measure(row, transport, magic, size):
    run = INPUTS[row][3]
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        route = stack.enter_context(magic_route(client)) if magic else Python(client)
        stack.callback(acp.manager.kill_all)
        acp.register_agent(scripted(transport))
        run(route, 14)  # For the imports.
        memory, began = peak_mb(), time.process_time()
        run(route, size)
        return max(time.process_time() - began, LEAST_S), max(peak_mb() - memory, LEAST_MB)


def main(word=""):
    print("| input | transport | ms | ms at 10x | ratio | MB | MB at 10x | ratio | |")
    print("|---" * 9 + "|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for row, (what, usual, transports, _) in enumerate(INPUTS):
            # What the magics add is the same on every transport.
            for transport, magic in [
                *((name, False) for name in transports),
                (transports[0], True),
            ]:
                label = f"{usual:,} {what} | {transport}{', as a cell' * magic}"
                if word not in label:
                    continue
                (seconds, mb), (seconds_10, mb_10) = (
                    pool.apply(measure, (row, transport, magic, size))
                    for size in (usual, 10 * usual)
                )
                ratios = seconds_10 / seconds, mb_10 / mb
                print(
                    f"| {label} | {seconds * 1000:.0f} | {seconds_10 * 1000:.0f} | {ratios[0]:.1f} "
                    f"| {mb:.0f} | {mb_10:.0f} | {ratios[1]:.1f} "
                    f"| {'superlinear' * (max(ratios) > LINEAR)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
