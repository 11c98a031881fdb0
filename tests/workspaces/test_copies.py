"""What goes into a copy, and that nothing done there reaches the user."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from acp_magic.core import places
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.workspaces import survey
from acp_magic.workspaces.base import Base
from acp_magic.workspaces.selection import Selection
from acp_magic.workspaces.source import Source
from acp_magic.workspaces.storage import Storage
from tests.support.helpers import ROOT, eventually

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def sh(script, cwd=".", env=None):
    env = {**os.environ, **IDENTITY, **(env or {})}
    done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(root, files):
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def state(root, git=False):
    """Each file's bytes and whether it is executable; each link's target."""
    return {
        str(path.relative_to(root)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in Path(root).rglob("*")
        if (path.is_symlink() or path.is_file()) and (git or ".git" not in path.parts)
    }


@pytest.fixture
def repo(folder):
    write(folder, {"a.py": "one\n", "pkg/b.py": "two\n", ".gitignore": "*.csv\n"})
    sh("git init -q -b main; git add .; git commit -qm first")
    return folder


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    path = tmp_path / "temporary"
    path.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    return path


@pytest.fixture
def source(temporary):
    """Makes sources, and sees that closing them and removing their copies leaves nothing."""
    endings = []

    class Tidy(Source):
        def copy(self, **how):
            endings.append((made := super().copy(**how)).remove)
            return made

    def make(cwd=".", **options):
        endings.append((made := Tidy(Selection(cwd, **options), Storage())).close)
        return made

    yield make
    for end in endings:
        end()
    assert not list(temporary.iterdir())


def test_a_copy_has_the_work_in_progress_and_data_but_no_environment(repo, source):
    write(repo, {"vendor/node_modules/kept.js": ""})
    sh("git add .; git commit -qm vendored; echo staged >> a.py; git add a.py; echo more >> a.py")
    write(repo, {"new.py": "", "data/big.csv": "1,2\n", "venv/notes.txt": "not an environment"})
    wanted, status = state(repo), sh("git status --short; git diff; git log")
    write(repo, dict.fromkeys(["env/pyvenv.cfg", "pkg/__pycache__/b.pyc", "node_modules/x.js"], ""))
    os.mkfifo("pipe")
    copy = source("pkg").copy()
    assert (copy.origin, copy.cwd) == (repo, copy.root / "pkg")
    assert state(copy.root) == wanted
    assert sh("git status --short; git diff; git log", copy.root) == status
    assert copy.changes() == ""


def test_a_folder_that_its_repository_ignores_is_copied_alone(repo, source):
    write(repo, {".gitignore": "scratch/\n", "scratch/x.py": ""})
    copy = source("scratch").copy()
    sh("echo 1 > x.py", copy.cwd)
    assert (copy.origin, copy.changes().files) == (repo / "scratch", ["x.py"])


def test_later_copies_equal_the_first_whatever_anyone_edits(repo, source):
    start, wanted = source(), state(repo)
    sh("echo agent > a.py", start.copy().root)
    sh("echo user >> a.py; rm pkg/b.py; git commit -qam second")
    with ThreadPoolExecutor() as pool:
        copies = list(pool.map(lambda _: start.copy(), range(4)))
    assert [state(copy.root) for copy in copies] == [wanted] * 4
    assert sh("git log --format=%s", copies[0].root) == "first\n"


@pytest.mark.parametrize("where", ["work", "linked"])
def test_git_in_a_copy_leaves_the_users_repository_alone(repo, tmp_path, source, where):
    sh(
        """git init -q ../library; git -C ../library commit -q --allow-empty -m library
        git -c protocol.file.allow=always submodule -q add ../library; git commit -qm submodule
        git worktree add -q ../linked; git remote add home "$PWD"
        git -C ../linked -c protocol.file.allow=always submodule -q update --init
        echo kept >> a.py; git stash -q
        printf '#!/bin/sh\\ntouch %s/hooked' "$PWD" > .git/hooks/post-commit
        chmod +x .git/hooks/post-commit; git config core.hooksPath "$PWD/.git/hooks"
        """
    )
    look = "git status -sb; git log --oneline; git stash list; git -C library log --oneline"
    seen = sh(look, tmp_path / where)
    before = [state(tmp_path / name, git=True) for name in ("work", "linked", "library")]
    copy = source(tmp_path / where).copy()
    assert sh(look, copy.root, copy.env) == seen
    sh(
        """git stash clear; echo x > a.py; git stash -q; git checkout -qb other
        echo in > library/new.txt; git -C library add .; git -C library commit -qm inner
        echo y > a.py; git commit -qam agent; git branch -D main; git config user.name agent
        git worktree add -q ../elsewhere; git worktree prune; git gc -q --prune=now
        if git push home other; then exit 1; fi""",
        copy.root,
        copy.env,
    )
    assert copy.changes().files == ["a.py", "library/new.txt"]
    assert [state(tmp_path / name, git=True) for name in ("work", "linked", "library")] == before


@pytest.mark.parametrize("forgets", [False, True])
def test_no_setting_lets_a_copy_push(repo, tmp_path, source, monkeypatch, forgets):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "global"))
    sh(
        """git init -q --bare ../far; git remote add one nowhere; git remote add two short:far
        git config remote.one.pushurl "$PWD/../far"
        git config --global "url.$PWD/../.pushInsteadOf" short:
        git push -q one main:a; git push -q two main:b"""
    )
    copy = source(exclude=["*.bin"] * forgets).copy()
    copy.conceal()
    for to in ("one", "two", "short:far", tmp_path / "far"):
        push = f"git -c protocol.file.allow=always push --no-verify {to} HEAD:refs/heads/c"
        assert "does-not-push" in sh(f"! {push} 2>&1", copy.root, copy.env)
    assert sh("git branch", tmp_path / "far").split() == ["a", "b"]


def test_no_write_through_a_link_reaches_an_original(folder, tmp_path, source):
    outside = tmp_path / "outside"
    write(tmp_path, {"work/a": "a", "outside/file": "file", "outside/data/rows": "rows"})
    sh(
        """ln -s a near; ln -s "$PWD/a" absolute; ln -s ../work/a around; ln a hard
        ln -s ../outside/file far; ln -s ../outside/data data; ln -s data/rows chained
        ln -s ../outside/missing dangling; ln -s .. up; ln -s . here; ln -s loop loop
        ln -s here/../outside/file crooked; ln -s ../../work/a ../outside/data/back
        ln -s ../data ../outside/data/circle"""
    )
    before = state(folder), state(outside)
    copy = source().copy()
    names = "near absolute around hard far data/rows chained crooked data/back"
    assert sh(f"cat {names}", copy.root) == "aaaafilerowsrowsfilea"
    assert copy.changes() == ""
    sh(f"for name in {names} dangling; do echo agent > $name; done", copy.root)
    assert (state(folder), state(outside)) == before
    base = Base()
    with pytest.raises(BadInput, match="data/rows, which lies beyond the link data"):
        base.apply(copy.changes(base), folder)


def test_what_is_excluded_is_absent_and_what_is_shared_is_linked(repo, source):
    write(repo, dict.fromkeys(["pkg/raw/1", "deep/er/x.bin", "models/w", "pkg/y.txt"], "data"))
    options = {"exclude": ["raw/", "*.bin", "../a.py"], "share": ["../models", "../models/w"]}
    copy = source("pkg", **options).copy()
    assert set(state(copy.root)) == {".gitignore", "pkg/b.py", "pkg/y.txt", "models"}
    assert (copy.root / "models").resolve() == repo / "models"
    sh("touch a.py new.bin models/more", copy.root)
    assert copy.changes().files == ["new.bin"]
    copy.remove()
    assert (repo / "models/w").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cwd": "nowhere"}, "no folder"),
        ({"share": ["nothing"]}, "there is no"),
        ({"share": [".."]}, "is outside"),
        ({"share": ["."]}, "nothing private"),
        ({"share": [".git"]}, "nothing private"),
        ({"hide": ["nothing"]}, "there is no"),
        ({"hide": [".."]}, "inside"),
        ({"hide": [".git"]}, "there is no"),
        ({"hide": ["pkg/b.py"], "share": ["pkg"]}, "overlaps"),
        ({"hide": ["pkg/b.py"], "exclude": ["pkg"]}, "leaves it out"),
        ({"ref": "--help"}, "no commit '--help'"),
        ({"cwd": "../temporary", "ref": "main"}, "not in a git repository"),
    ],
)
def test_bad_input_is_refused(repo, source, options, message):
    with pytest.raises(BadInput, match=message):
        source(**options)


def test_a_large_folder_is_refused_with_what_is_large(repo, source, monkeypatch):
    write(repo, {"data/raw/huge.csv": ""})
    os.truncate("data/raw/huge.csv", 3_000_000_000)
    with pytest.raises(
        BadInput, match=r"(?s)2 GB.*data/raw/huge.csv: 3,000 MB.*--exclude.*--share"
    ):
        source()
    source(share=["data"])
    monkeypatch.setattr(survey, "MAX_FILES", 20)
    write(repo, {f"images/{number}.png": "" for number in range(30)})
    with pytest.raises(BadInput, match=r"(?s)20 files.*--exclude \.\./images"):
        source("pkg", exclude=["data"])
    source("pkg", exclude=["data", "../images"])


def test_a_ref_starts_from_that_commit_alone(repo, source):
    sh(
        """git init -q inner; echo old > inner/v; git -C inner add .; git -C inner commit -qm old
        git add inner; git commit -qm pinned; git tag then"""
    )
    wanted = state(repo)
    write(repo, {"ignored.csv": "1"})
    sh(
        """echo new > inner/v; git -C inner commit -qam new; git rm -qr pkg
        echo later > c.py; git add .; git commit -qm later; echo dirty > a.py; touch untracked"""
    )
    before = state(repo, git=True)
    start = source(ref="then")
    copy, concealed = start.copy(for_setup=True), start.copy()
    concealed.conceal()
    assert sh("git status --short; git ls-files inner", concealed.root) == "inner/v\n"
    assert state(copy.root) == wanted
    assert sh("git status --short; git log -1 --format=%s", copy.root) == "pinned\n"
    assert copy.changes() == ""
    assert state(repo, git=True) == before


def test_a_copy_outlives_its_source(repo, source):
    start = source()
    copy = start.copy()
    start.close()
    sh("echo new > a.py; mkdir -p locked/in; chmod 0555 locked", copy.root)
    assert "-one\n+new" in copy.changes()
    with pytest.raises(AcpError, match="no longer kept"):
        start.copy()
    copy.remove()
    with pytest.raises(AcpError, match="has been removed"):
        copy.changes()


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_copies_go_when_their_process_ends(repo, temporary, ending):
    code = (
        f"import os; from {__name__} import Selection, Source, Storage\n"
        "copy = Source(Selection('.'), Storage()).copy()\n"
        f"print((copy.root / 'a.py').read_text(), flush=True); {ending}"
    )
    env = {**os.environ, "TMPDIR": str(temporary), "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert done.stdout == "one\n\n"
    eventually(lambda: not list(temporary.iterdir()))


def test_copies_left_by_a_power_cut_are_swept_and_live_ones_are_not(repo, temporary, source):
    live = source().copy()
    stale = temporary / f"{places.COPIES}stale"
    write(stale, {"in-use": "", "x/copy/a.py": ""})
    source()
    eventually(lambda: not stale.exists())
    assert live.changes() == ""


def test_copies_with_a_short_history_start_clean_and_share_nothing(repo, source):
    start = source(exclude=["*.bin"])
    first = start.copy()
    sh("echo more > new.txt && git add . && git commit -qm mine", first.root, first.env)
    second = start.copy()
    assert sh("git log --format=%s", first.root).splitlines() == ["mine", "The starting files"]
    assert sh("git log --format=%s; git status -s", second.root) == "The starting files\n"
