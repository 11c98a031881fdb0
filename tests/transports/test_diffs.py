import subprocess

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acp_magic.transports.diffs import between, overwriting

files = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- c\n"]), max_size=30).map("".join)


@given(old=files, new=files)
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_the_diff_that_is_shown_is_the_change_that_is_made(folder, old, new):
    (folder / "f").write_text(old)
    if patch := between("f", old, new).patch:
        subprocess.run(["git", "apply"], input=f"--- a/f\n+++ b/f\n{patch}\n".encode(), check=True)
    assert (folder / "f").read_text() == new


def test_overwriting_shows_what_would_be_lost(folder):
    (folder / "f").write_text("precious\n")
    assert overwriting("f", "new\n").patch == "@@ -1 +1 @@\n-precious\n+new"


def test_in_a_vast_file_one_edit_is_found_and_a_rewrite_is_shown_whole():
    old = "".join(f"line {n}\n" for n in range(200_000))
    assert between("f", old, old.replace("line 777\n", "new\n")).patch.count("\n") == 8
    rewritten = between("f", old, old.replace("0\n", "O\n")).patch
    assert [rewritten.count(f"\n{sign}line") for sign in "-+"] == [200_000, 200_000]
