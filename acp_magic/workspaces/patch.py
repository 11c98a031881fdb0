"""A git patch as a string that knows its files."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from acp_magic.core.events import Diff
from acp_magic.core.text import well_formed
from acp_magic.workspaces.git import unquoted

is_test_file = re.compile(
    r"(^|/)(tests?|__tests__|testdata|__snapshots__|__mocks__)/|^(testing|specs?)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py|noxfile\.py|tox\.(ini|toml)|\.?pytest\.(ini|toml))$"
    r"|(^|/)((jest|vitest|playwright)\.(config|setup|workspace)|setupTests|\.mocharc)\.\w+$"
    r"|([._](tests?|spec)|[a-z]Tests?)\.\w+$"
).search
# Files that configure tests among much else, and the words that show which part was changed.
_SETTINGS_FILE = re.compile(r"(^|/)(pyproject\.toml|setup\.cfg|package\.json|Makefile)$")
_TEST_SETTING = re.compile(
    r"(?m)^[ +-]\s*(\[tool[.:]pytest|\"?(test|jest)\"?\s*:)"
    r"|^[+-]\s*(addopts|testpaths|norecursedirs|python_(files|classes|functions)|filterwarnings)\b"
)


class Change(NamedTuple):
    old: str
    new: str
    header: str
    hunks: str

    @property
    def is_only_text(self) -> bool:
        """Its hunks tell all of it."""
        return not re.search(
            r"(?m)^(rename|copy|old mode|deleted|GIT binary)|\b120000$", self.header
        )

    @property
    def diff(self) -> Diff:
        """The hunks, after a line for what they cannot show, such as a rename."""
        signs = {
            "\nrename from ": f"renamed from {self.old}",
            "\nnew mode 100755": "made executable",
            "\nnew mode 100644": "no longer executable",
            "\nnew file mode 120000": "new link",
            "\ndeleted file mode": "deleted",
            "\nGIT binary patch": "binary file",
        }
        found = [remark for sign, remark in signs.items() if sign in self.header]
        remarks = ", ".join(found) or ("" if self.hunks else "new empty file")
        lines = filter(None, [remarks and f"({remarks})", self.hunks])
        return Diff(well_formed(self.new), well_formed("\n".join(lines)))


def _parse(section: str) -> Change:
    header, marker, hunks = section.partition("\n@@ ")
    names = re.findall(r"(?m)^(?:rename|copy) (?:from|to) (.*)", header)
    if len(names) == 2:
        old, new = map(unquoted, names)
    else:
        both = header.partition("\n")[0]
        old = new = unquoted(both[: len(both) // 2]).removeprefix("a/")
    return Change(old, new, header, (marker + hunks)[1:].removesuffix("\n"))


class Patch(str):
    """The changes made in a private copy, as `git apply` takes them. Empty if there are none.

    Paths start at the top of the folder that was copied.
    """

    __slots__ = ()

    def changes(self) -> list[Change]:
        return [_parse(section) for section in re.split(r"(?m)^diff --git ", self)[1:]]

    @property
    def diffs(self) -> list[Diff]:
        return [change.diff for change in self.changes()]

    @property
    def files(self) -> list[str]:
        """Every path that it touches; a renamed file has two."""
        return sorted({path for change in self.changes() for path in (change.old, change.new)})

    @property
    def test_files(self) -> list[str]:
        """Those of `files` that are tests, or whose change configures tests."""
        configuring = {
            change.new
            for change in self.changes()
            if _SETTINGS_FILE.search(change.new) and _TEST_SETTING.search(change.hunks)
        }
        return [path for path in self.files if path in configuring or is_test_file(path)]

    def with_lines_of(self, files: Mapping[str, bytes], mark: str) -> Patch:
        """Old lines that hold `mark` are taken from `files`, which the patch was made from."""
        lines, old, at = self.split("\n"), list[bytes](), None
        paths = (change.old for change in self.changes())
        for n, line in enumerate(lines):
            if line.startswith("diff --git "):
                old, at = files.get(next(paths), b"").split(b"\n"), None
            elif hunk := re.match(r"@@ -(\d+)", line):
                at = int(hunk[1]) - 1
            elif at is not None and line.startswith((" ", "-")):
                if mark in line and at < len(old):
                    lines[n] = line[0] + old[at].decode(errors="surrogateescape")
                at += 1
        return Patch("\n".join(lines))

    @property
    def moves(self) -> dict[str, str]:
        return {change.old: change.new for change in self.changes() if change.old != change.new}

    @property
    def starting_ids(self) -> dict[str, str]:
        """The start of each changed file's blob id. Empty if only its name or mode changed."""
        return {
            change.old: "".join(re.findall(r"\nindex (\w+)\.\.", change.header))
            for change in self.changes()
            if "\nnew file mode " not in change.header
        }
