"""Which changes to a folder make a scored or isolated turn another turn."""

import shutil

import pytest

from acp_magic.core.errors import BadInput
from acp_magic.workspaces.fingerprint import StartingFiles
from acp_magic.workspaces.selection import Selection
from tests.workspaces import test_copies
from tests.workspaces.test_copies import sh, write

repo = test_copies.repo
RECORDING = '{"version": 1, "key": "a", "recorded": "now"}'


def of(cwd=".", **choices):
    return StartingFiles(Selection(cwd, **choices)).fingerprint


def test_it_is_the_same_in_a_clone_a_worktree_and_a_download(repo, tmp_path):
    first = of()
    sh("git clone -q work 'other place'; git -C work worktree add -q ../tree", tmp_path)
    other = tmp_path / "other place"
    write(other, {"n.ipynb": "{}", "pkg/answers.jsonl": RECORDING, "rows.csv": "1"})
    assert of(other / "pkg") == of(tmp_path / "tree/pkg") == first
    shutil.rmtree(other / ".git")
    assert of(other) == first


@pytest.mark.parametrize(
    "edit",
    [
        "echo ONE > a.py",
        "mv a.py c.py",
        "touch new.py",
        "echo {} > data.jsonl",
        "chmod +x a.py",
        "ln -s a.py link",
        "echo 2 > kept.csv",
        "echo 2 > node_modules/kept.js",
    ],
)
@pytest.mark.parametrize("index", ["--index-version 2", "--index-version 4", "--split-index"])
def test_it_follows_the_code_and_whatever_is_tracked(repo, index, edit):
    write(repo, {"kept.csv": "1", "node_modules/kept.js": "1"})
    sh(f"git add -f kept.csv node_modules; git update-index {index}")
    before = of()
    sh(edit)
    assert of() != before


def test_it_ignores_what_git_ignores(repo):
    rules = "out/\n/top.txt\n*.log\n!keep.log\ndata/**/raw\n\\#hash\nspace\\ \n[a-c].tmp\r\n"
    write(repo, {".gitignore": rules, "pkg/.gitignore": "!here.log\nlocal\n"})
    write(repo, {".git/info/exclude": "mine\n"})
    names = [
        *("out/x", "out/keep.log", "pkg/out/x", "top.txt", "pkg/top.txt", "x.log", "keep.log"),
        *("pkg/here.log", "here.log", "data/raw/x", "data/a/b/raw", "raw", "#hash", "space "),
        *("a.tmp", "d.tmp", "pkg/local", "local", "mine", "é.log", "é"),
    ]
    for name in names:
        before, listed = of(), sh("git status --porcelain -uall")
        write(repo, {name: "x"})
        assert (of() != before) == (sh("git status --porcelain -uall") != listed), name


def test_a_folder_with_the_name_of_an_ignore_file_is_just_a_folder(repo):
    (repo / "pkg/.gitignore").mkdir()
    before = of()
    sh("touch pkg/new.py")
    assert of() != before


def test_the_users_own_ignore_file_counts(repo):
    before = of()
    sh("echo mine > ../ignored; git config core.excludesFile $PWD/../ignored; touch mine")
    assert of() == before


def test_an_extension_of_git_stands_in_the_way_of_a_ref_alone(repo):
    before = of()
    sh("git config core.repositoryFormatVersion 1; git config extensions.preciousObjects true")
    assert of() == before
    with pytest.raises(BadInput, match="extension preciousObjects"):
        of(ref="main")


def test_a_damaged_index_is_named(repo):
    sh("head -c 40 .git/index > cut; mv cut .git/index")
    with pytest.raises(BadInput, match=r"index .* is damaged"):
        of()


def test_ignored_data_is_not_read_however_large(repo):
    before = of()
    with open("huge.csv", "wb") as file:
        file.truncate(10**11)
    assert of() == before


def test_shared_files_count_and_excluded_ones_do_not(repo):
    before = of(share=["pkg"]), of(exclude=["pkg"])
    sh("echo new > pkg/b.py")
    assert of(share=["pkg"]) != before[0]
    assert of(exclude=["pkg"]) == before[1]


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_a_ref_stands_for_its_files(folder, hashes):
    write(folder, {"a.py": "one"})
    sh(f"git init -q -b main --object-format={hashes}; git add .; git commit -qm a")
    first, commit = of(ref="main"), sh("git tag -am v1 v1; git rev-parse --short HEAD").strip()
    write(folder, {"n.ipynb": "{}", "answers.jsonl": RECORDING})
    sh("git add .; git commit -qm b; echo two > a.py")
    assert of(ref="main") == first
    sh("git commit -qam c; git gc -q")
    assert of(ref="main") != first
    assert {of(ref=ref) for ref in ("v1", commit, "HEAD~2", "main^", f"{commit}~0", "main^~1")} == {
        first
    }
    with pytest.raises(BadInput, match="has no commit 'nope'"):
        of(ref="nope")
