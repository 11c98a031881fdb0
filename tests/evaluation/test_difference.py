"""`race.diff` compares the files that two agents left, from their patches alone."""

import subprocess

import pytest

import acp_magic as acp
from acp_magic.transports.diffs import between
from tests.support.helpers import SCRIPTED

START = "".join(f"line {n}\n" for n in range(1, 61))


@pytest.fixture
def diff(client, folder):
    subprocess.run(["git", "init", "-q"], check=True)
    (folder / "f").write_text(START)
    client.set_custom_agents(acp.Agent(name, SCRIPTED, env={"NAME": name}) for name in "ab")

    def of(**scripts):
        prompt = f"exec({scripts!r}.get(os.environ['NAME'], '')); say('Done')"
        return client.compare("a,b", prompt, isolate=True).diff("a", "b")

    return of


def writes(text, name="f"):
    return f"open({name!r}, 'wb').write({text.encode()!r})"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (START.replace("line 30", "x"), START.replace("line 30", "y")),
        (START.replace("line 10\n", ""), START.replace("line 50", "line 50\nnew")),
        ("top\n" + START.replace("line 40", "x"), "top\n" + START + "end\n"),
        ("", START.replace("line 1\n", "++\n")),
    ],
    ids=range(4),
)
def test_it_is_the_diff_of_the_two_files(diff, first, second):
    assert diff(a=writes(first), b=writes(second)) == f"f\n{between('f', first, second).patch}"


def test_equal_edits_are_no_difference_and_others_are_named(diff):
    both = writes("same\n")
    shown = diff(a=f"{both}; {writes('\0a', 'bin')}", b=f"{both}; {writes('\0b', 'bin')}")
    assert shown == "bin (by a)\n(binary file)\nbin (by b)\n(binary file)"
    assert diff(b=writes("x\n", "new")) == "new (changed only by b)\n@@ -0,0 +1 @@\n+x"
    assert diff(a="os.remove('f')").startswith("f (by a)\n(deleted)")


def test_a_last_newline_is_a_difference(diff, folder):
    (folder / "f").write_text("x")
    assert diff(b=writes("x\n")).endswith("\n-x (no newline at the end)\n+x")


def test_beside_a_rename_each_agents_own_change_is_shown(diff):
    shown = diff(a="os.rename('f', 'g')", b=writes("x\n", "g"))
    assert shown == "g (by a)\n(renamed from f)\ng (by b)\n@@ -0,0 +1 @@\n+x"


def test_the_paths_of_their_copies_are_no_difference(diff):
    assert diff(a="say(os.getcwd() + '/f ')", b="say(os.getcwd() + '/f ')") == ""
