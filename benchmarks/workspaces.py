"""Times four private copies of a repository, beside four `cp -r` of its files. Medians."""

import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from acp_magic.workspaces.fingerprint import StartingFiles
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.storage import Storage

COPIES = 4
ROUNDS = {50: 5, 5_000: 5, 50_000: 3}


def make_repository(root, files):
    for number in range(files):
        path = root / f"files/package{number // 50}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{number} = {number}\n" * 100)
    git = "git -c user.name=bench -c user.email=bench@example.invalid -c gc.auto=0"
    script = f"git init -q && git add . && {git} commit -qm files"
    subprocess.run(script, shell=True, cwd=root, check=True)


def measure(root, rounds):
    seconds = defaultdict(list)

    @contextmanager
    def timing(name):
        subprocess.run("sync")
        began = time.perf_counter()
        yield
        seconds[name].append(time.perf_counter() - began)

    # Nothing is removed until the end: a file system is slow to reuse what was just freed.
    with tempfile.TemporaryDirectory() as floor, ThreadPoolExecutor(COPIES) as pool:
        made = []
        for _ in range(rounds):
            commands = [
                ["cp", "-r", root / "files", tempfile.mkdtemp(dir=floor)] for _ in range(COPIES)
            ]
            with timing("floor"):
                list(pool.map(subprocess.check_call, commands))
            with timing("copies"):
                source = Source(Selection(root), Storage())
                made += pool.map(Source.copy, [source] * COPIES)
            (made[-1].root / "files/package0/module0.py").write_text("changed\n")
            with timing("patch"):
                assert len(made[-1].changes().files) == 1
            with timing("fingerprint"):
                StartingFiles(Selection(root))
            source.close()
        for workspace in made:
            workspace.remove()
    return {name: median(values) for name, values in seconds.items()}


def main():
    print("| files | four workspaces | four `cp -r` at once | ratio | a patch | fingerprint |")
    print("|---|---|---|---|---|---|")
    for files, rounds in ROUNDS.items():
        with tempfile.TemporaryDirectory() as name:
            make_repository(Path(name), files)
            took = measure(Path(name), rounds)
        print(
            f"| {files:,} | {took['copies']:.2f} s | {took['floor']:.2f} s "
            f"| {took['copies'] / took['floor']:.1f} | {took['patch']:.2f} s "
            f"| {took['fingerprint']:.2f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
