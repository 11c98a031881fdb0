"""We read ignore rules without git, and a patch would lose a file if we read them wrongly."""

import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from acp_magic.workspaces.checkout import Checkout
from tests.workspaces.test_copies import sh, write

FILES = [
    f"{folder}{name}"
    for folder in ("", "a/", "a/b/", "b/", "b/a/", "a/b/a/")
    for name in ("x", "y.log", ".z", "é")
]
part = st.sampled_from(["a", "b", "x", "*", "**", "*.log", "?", "[a-x]", "[!a]", ".*", "é"])
rule = st.tuples(
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(part, min_size=1, max_size=3).map("/".join),
    st.sampled_from(["", "", "/", " "]),
).map("".join)
rules = st.lists(rule, max_size=4).map("\n".join)


@settings(max_examples=200)
@given(rules, rules)
def test_a_file_is_ignored_if_git_ignores_it(top, inner):
    with tempfile.TemporaryDirectory() as folder:
        write(folder, {**dict.fromkeys(FILES, ""), ".gitignore": top, "a/.gitignore": inner})
        sh("git init -q --template=", folder)
        listing = ["git", "ls-files", "--others", "--exclude-standard", "-z"]
        kept = subprocess.check_output(listing, cwd=folder, text=True).split("\0")
        checkout = Checkout(Path(folder))
        ours = [path for path in FILES if not checkout.ignores(path, folder=False)]
        assert ours == [path for path in FILES if path in kept]
