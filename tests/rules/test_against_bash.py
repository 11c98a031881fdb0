"""Bash is the oracle: what it really runs and writes, the rules must have foreseen."""

import os
import shlex
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_magic.core.turn import ToolCall
from acp_magic.rules import allowing, denying, parse_rules, shell
from tests.rules.test_rules import here, verdicts

SPELLINGS = [
    "bad",
    "'bad'",
    'b"a"d',
    "\\bad",
    "b\\\nad",
    "$'bad'",
    "{bad,}",
    "ok",
    "ok x",
    "ok bad",
]
NOISE = [*" \n\t\r;&|#'\"\\`(){}$<>=!", "\\\n", "$(", "${", "<<E\n", "\nE\n", "ok", "bad", ">f"]
FORMS = [
    *("(@)", "{ @; }", "ok $(@)", 'ok "`@`"', "ok <(@)", "! @", "env @", "A=1 @", "time @", "@ >f"),
    *("ok ${x:-$(@)}", "ok <<E\n$(@)\nE", "ok <<'E'\nx\nE\n@", "ok #@", "ok '@'", "2>&1 @"),
    *("if ok; then @; fi", "g() { @; }; g", "ok <<<x @", "ok <<E | @\nx\nE"),
]


def grown(inner):
    return st.one_of(
        st.builds(lambda form, x: form.replace("@", x), st.sampled_from(FORMS), inner),
        st.builds(str.join, st.sampled_from([";", "&&", " | ", "\n"]), st.tuples(inner, inner)),
        st.builds("{} {}".format, st.sampled_from(["bash -c", "eval"]), inner.map(shlex.quote)),
        st.builds(
            lambda x, n, y: x[:n] + y + x[n:], inner, st.integers(0, 12), st.sampled_from(NOISE)
        ),
    )


COMMANDS = st.one_of(
    st.recursive(st.sampled_from(SPELLINGS), grown, max_leaves=4),
    st.lists(st.sampled_from(NOISE), max_size=6).map(lambda noise: f"ok {''.join(noise)}bad"),
)
STUBS = {
    "ok": "",
    "bad": "echo ran >&$REPORT",
    "show": 'printf "%s\\0" "$@" >&$REPORT',
    "where": "pwd -P >&$REPORT",
}


@pytest.fixture
def bash(tmp_path):
    """Runs a command, and returns what the stubs reported."""
    stubs = tmp_path / "bin"
    stubs.mkdir()
    for name, body in STUBS.items():
        (stubs / name).write_text(f"#!/bin/bash\n{body}\n")
        (stubs / name).chmod(0o755)
    for name in ("bash", "env", "cat", "git"):
        (stubs / name).symlink_to(shutil.which(name, path=os.defpath))

    def reported(command):
        reader, writer = os.pipe()
        with open(reader, "rb") as report:
            subprocess.run(
                ["/bin/bash", "-c", command],
                env={"PATH": str(stubs), "REPORT": str(writer)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                pass_fds=[writer],
            )
            os.close(writer)
            return report.read().decode()

    return reported


def test_bash_does_nothing_that_the_rules_did_not_see(bash, folder):
    cwd, outcomes = str(folder), set()

    @settings(max_examples=400)
    @given(COMMANDS)
    def check(command):
        ran = bool(bash(command))
        written = [path.unlink() for path in folder.iterdir()]
        call = ToolCall("1", kind="execute", command=command)
        allowed = bool(allowing(parse_rules(["shell(ok:*)"]), call, cwd))
        outcomes.add((ran, allowed))
        assert not (allowed and (ran or written))
        assert not ran or denying(parse_rules(["shell(bad)"]), call, cwd)
        assert not written or denying(parse_rules(["write"]), call, cwd)

    check()
    assert {(True, False), (False, True)} <= outcomes


PROSE = [*NOISE, "$(bad)", "`bad`", "\nbad\n", "\nEOF", "EOF", ')"', "é"]
HERE_DOCUMENTS = st.builds(
    here,
    st.lists(st.sampled_from(PROSE), max_size=5).map("".join),
    st.sampled_from(["'EOF'", '"EOF"', "\\EOF", "EOF", "-'EOF'", "'EOF'; bad"]),
    st.sampled_from(["EOF\n", "EOF\n  ", "EOF", "\tEOF\n", "EOF\nbad\n"]),
)


def test_an_allowed_here_document_is_the_text_that_the_rules_took_it_for(bash):
    outcomes = set()

    @settings(max_examples=400)
    @given(st.lists(HERE_DOCUMENTS, min_size=1, max_size=2).map(" ".join))
    def check(arguments):
        command = f"show {arguments}"
        report, allowed = bash(command), verdicts("shell(show:*)", command)[0]
        ran = "ran\n" in report
        outcomes.add((ran, allowed and bool(report)))
        assert not ran or (verdicts("shell(bad)", command)[1] and not allowed)
        if allowed and report:
            [[_, *words]] = shell.parse(command).commands
            assert report.split("\0")[:-1] == [word.text for word in words]

    check()
    assert {(True, False), (False, True)} <= outcomes


MOVES = st.recursive(
    st.sampled_from(["a", "a/b", "b", "..", "../..", "out", "out/..", "deep", "absent", "-"]).map(
        "cd {}".format
    ),
    lambda inner: st.one_of(
        st.builds(str.format, st.sampled_from(["({})", "{{ {}; }}", "! {}", "{} && where"]), inner),
        st.builds(
            str.join, st.sampled_from([" && ", "; ", "\n", " || ", " | "]), st.tuples(inner, inner)
        ),
    ),
    max_leaves=4,
)


def test_no_allowed_cd_leaves_the_folder(bash, folder, tmp_path):
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/out").symlink_to(tmp_path / "bin")
    (folder / "deep").symlink_to("a/b")
    outcomes = set()

    @settings(max_examples=400)
    @given(MOVES, st.sampled_from([" && ", "; "]))
    def check(moves, joint):
        command = f"{moves}{joint}where"
        visited = map(Path, bash(command).splitlines())
        left = not all(path.is_relative_to(folder.resolve()) for path in visited)
        allowed = verdicts("shell(where)", command)[0]
        outcomes.add((left, allowed))
        assert not (left and allowed)

    check()
    assert {(True, False), (False, True)} <= outcomes


def test_a_git_sub_command_is_denied_just_when_git_runs_it(bash, tmp_path):
    (tmp_path / "bin/git-bad").symlink_to("bad")
    assert "ran" in bash("git init && git bad")
    options = ["", "-C .", "-c a.b=bad", "--no-pager", "--git-dir .git", "--work-tree=."]
    options += ["--namespace bad", "--namespace -C"]
    for words in product(options, options, ["bad", "stash bad", "log --grep bad"]):
        command = " ".join(["git", *words])
        assert verdicts("shell(git bad)", command)[1] == bool(bash(command)), command
