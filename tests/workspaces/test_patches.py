"""Taking an agent's changes, and bringing them home."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

from acp_magic.core.errors import AcpError, BadInput
from acp_magic.workspaces import diffing
from acp_magic.workspaces.base import Base
from acp_magic.workspaces.patch import Patch
from tests.workspaces import test_copies
from tests.workspaces.test_copies import sh, state, write

repo, source, temporary = test_copies.repo, test_copies.source, test_copies.temporary

ODD_NAMES = [
    "with space.txt",
    'qu"ote\\',
    "naïve [1]*.txt",
    "line\nbreak",
    ":colon",
    "-dash",
    "x b/y",
]


def new_file(path, mode="100644"):
    return (
        f"diff --git a/{path} b/{path}\nnew file mode {mode}\n"
        f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+..\n\\ No newline at end of file\n"
    )


@pytest.mark.parametrize("in_git", [True, False])
def test_every_kind_of_change_comes_home_exactly(folder, source, monkeypatch, in_git):
    lines = "".join(f"line {number}\n" for number in range(30))
    write(folder, dict.fromkeys(["gone", "old name", "run.sh", "to_folder", "to_file/x"], lines))
    write(folder, {"sub/crlf.txt": "a\r\nb\r\n", "latin.txt": b"caf\xe9\n", "image": b"\0\1"})
    write(folder, {"to_link/x": "x", "was_file": "1", ".gitattributes": "* text=auto\n"})
    os.symlink("sub", "was_link")
    if in_git:
        sh("git init -q; git config apply.whitespace fix; git add .; git commit -qm first")
    index = state(folder, git=True).get(".git/index")
    copy = source("sub" if in_git else ".").copy()
    sh(
        """rm -r gone to_folder to_file to_link was_link was_file; mv 'old name' sub/nëw
        chmod +x run.sh; ln -s sub to_link; ln -s image was_file; touch empty""",
        copy.root,
    )
    write(copy.root, {"sub/crlf.txt": "a\r\nc  \r\n", "latin.txt": b"th\xe9\n", "image": b"\0\xff"})
    write(copy.root, {"to_folder/x": "", "to_file": "no newline", "was_link/crlf.txt": "other"})
    write(copy.root, {"a.patch": new_file("nested"), "sep": "a\u2028b\x0cc\rd\n"})
    write(copy.root, {name: name.encode() + b"\xe9" for name in ODD_NAMES})
    patch = copy.changes()
    before, after = state(folder), state(copy.root)
    assert patch.files == sorted({name for name, _ in before.items() ^ after.items()})
    stored = json.dumps(pickle.loads(pickle.dumps(patch)), ensure_ascii=False).encode()
    monkeypatch.chdir("sub")
    Base().apply(Patch(json.loads(stored)), copy.origin)
    assert state(folder) == after
    assert state(folder, git=True).get(".git/index") == index


@pytest.mark.parametrize(
    "then", ["git add -A; git commit -qm agent", "rm -rf .git", "git add -f .; git checkout -qb b"]
)
def test_the_patch_is_of_the_agents_work_whatever_it_does_to_git(repo, source, then):
    write(repo, {"a.py": "one\nmine\n", "tracked.csv": "1\n", "rows.csv": "1\n", "old.csv": ""})
    sh("git add -f tracked.csv; echo private >> .git/info/exclude")
    copy = source().copy()
    write(copy.root, dict.fromkeys(["tracked.csv", "rows.csv", "out.csv", "private"], "2\n"))
    write(copy.root, dict.fromkeys(["__pycache__/a.pyc", "env/pyvenv.cfg", "env/lib/x.py"], ""))
    sh(f"echo theirs >> a.py; touch pkg/b.py; rm old.csv; {then}", copy.root)
    assert copy.changes().diffs == [
        ("a.py", "@@ -1,2 +1,3 @@\n one\n mine\n+theirs"),
        ("tracked.csv", "@@ -1 +1 @@\n-1\n+2"),
    ]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_rename_comes_home_under_any_name(repo, source, name):
    write(repo, {name: "kept\n"})
    copy = source().copy()
    (copy.root / name).rename(copy.root / f"{name} é")
    patch = copy.changes()
    assert patch.diffs == [(f"{name} é", f"(renamed from {name})")]
    Base().apply(patch, repo)
    assert state(repo) == state(copy.root)


def test_an_edit_that_keeps_size_and_time_is_seen(repo, source):
    copy = source().copy()
    sh("touch -r a.py ../time; echo uno > a.py; touch -r ../time a.py", copy.root)
    assert copy.changes().files == ["a.py"]


def test_what_setup_did_is_no_part_of_the_patch(repo, source):
    copy = source().copy()
    sh("echo broken > a.py; rm pkg/b.py; touch made", copy.root)
    copy.rebase()
    assert copy.changes() == ""
    sh("echo mended > a.py", copy.root)
    assert copy.changes().diffs == [("a.py", "@@ -1 +1 @@\n-broken\n+mended")]


def test_the_card_is_told_what_hunks_cannot_show(repo, source):
    copy = source().copy()
    sh(r"mv a.py c.py; chmod +x pkg/b.py; printf '\0' > d.bin; touch e", copy.root)
    assert dict(copy.changes().diffs) == {
        "c.py": "(renamed from a.py)",
        "d.bin": "(binary file)",
        "e": "(new empty file)",
        "pkg/b.py": "(made executable)",
    }


def test_changed_tests_and_their_settings_are_named(repo, source):
    settings = '[project]\nname = "x"\n' + "\n" * 9 + "[tool.pytest.ini_options]\n"
    write(repo, {"pyproject.toml": settings, "tests/moved.py": "assert False\n"})
    copy = source().copy()
    tests = ["conftest.py", "pkg/b_test.py", "pytest.ini", "test_a.py", "web/a.spec.ts"]
    write(copy.root, dict.fromkeys([*tests, "latest.py", "contest/a.py", "a.py"], "new"))
    write(copy.root, {"pyproject.toml": settings.replace('"x"', '"y"')})
    assert copy.changes().test_files == tests
    sh("""mv tests/moved.py .; echo 'addopts = "-k easy"' >> pyproject.toml""", copy.root)
    assert set(copy.changes().test_files) == {*tests, "pyproject.toml", "tests/moved.py"}


@pytest.mark.parametrize(
    ("meanwhile", "named"),
    [
        ("echo mine > pkg/b.py", "pkg/b.py"),
        ("rm pkg/b.py", "pkg/b.py"),
        ("mkdir new; echo mine > new/c.py", "new/c.py"),
        ("mkdir -p new/c.py; touch new/c.py/mine", "new/c.py"),
        ("echo mine > new", "work/new"),
    ],
)
def test_a_conflict_names_the_file_and_changes_nothing(repo, source, meanwhile, named):
    copy = source().copy()
    write(copy.root, dict.fromkeys(["a.py", "pkg/b.py", "new/c.py"], "theirs\n"))
    sh(meanwhile)
    before = state(repo), sorted(os.listdir())
    base = Base()
    with pytest.raises(AcpError, match=named):
        base.apply(copy.changes(base), repo)
    assert (state(repo), sorted(os.listdir())) == before


def test_a_write_that_fails_halfway_is_undone(repo, source, monkeypatch):
    copy = source().copy()
    sh("echo new > a.py; rm -r pkg; mkdir y; touch y/x z", copy.root)
    patch, before, move = copy.changes(), state(repo), shutil.move

    def until_the_disk_is_full(old, new):
        if new.name == "z":
            raise OSError("No space left on device")
        move(old, new)

    monkeypatch.setattr(shutil, "move", until_the_disk_is_full)
    with pytest.raises(AcpError, match="undone: No space"):
        Base().apply(patch, repo)
    assert state(repo) == before
    assert sorted(os.listdir()) == [".git", ".gitignore", "a.py", "pkg"]


def test_the_users_other_edits_and_permissions_are_kept(repo, source):
    write(repo, {"a.py": "top\n" + "same\n" * 9 + "end\n"})
    Path("a.py").chmod(0o600)
    copy = source().copy()
    write(copy.root, {"a.py": "top\n" + "same\n" * 9 + "theirs\n"})
    write(repo, {"a.py": "mine\n" + "same\n" * 9 + "end\n"})
    base = Base()
    base.apply(copy.changes(base), repo)
    assert Path("a.py").read_text() == "mine\n" + "same\n" * 9 + "theirs\n"
    assert Path("a.py").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "text",
    [
        new_file("../escaped"),
        new_file(".git/hooks/pre-commit"),
        new_file("up/escaped"),
        new_file("link", "120000") + new_file("link/escaped"),
        new_file("fine") + "--- /dev/null\n+++ b/up/escaped\n@@ -0,0 +1 @@\n+x\n",
        "not a patch",
    ],
)
def test_a_patch_that_leaves_the_folder_is_refused(repo, tmp_path, text):
    os.symlink("..", "up")
    before = state(tmp_path, git=True)
    with pytest.raises(AcpError, match=r"escaped|pre-commit|not a git patch"):
        Base().apply(Patch(text), repo)
    assert state(tmp_path, git=True) == before


def test_an_empty_patch_does_nothing_and_a_missing_folder_is_named(folder):
    Base().apply(Patch(), folder)
    assert not os.listdir(folder)
    with pytest.raises(BadInput, match="no folder"):
        Base().apply(Patch(new_file("x")), "missing")


def test_a_huge_change_is_refused_by_name(repo, source):
    copy = source().copy()
    write(copy.root, {"model.bin": ""})
    os.truncate(copy.root / "model.bin", diffing.MAX_CHANGED_BYTES + 1)
    with pytest.raises(AcpError, match=r"model\.bin \(200 MB\)"):
        copy.changes()
