"""Having git write the patch between two sets of files, byte for byte."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from acp_magic.core import places
from acp_magic.core.errors import AcpError
from acp_magic.core.files import parents
from acp_magic.workspaces import contents
from acp_magic.workspaces.contents import Contents, content_of
from acp_magic.workspaces.git import blank_repository, git, quoted
from acp_magic.workspaces.patch import Patch

MAX_CHANGED_BYTES = 200_000_000

Files = Mapping[str, Path]


def patch_between(before: Files, after: Files) -> Patch:
    if not (before or after):
        return Patch()
    for side in (before, after):
        _refuse_if_large(side)
    not_utf8: set[str] = set()

    def commits() -> Iterator[bytes]:
        for branch, files in ((b"before", before), (b"after", after)):
            yield b"commit refs/heads/%s\ncommitter <> 0 +0000\ndata 0\n" % branch
            for path, location in sorted(files.items()):
                mode, data = content_of(location)
                if data.decode(errors="ignore").encode() != data:
                    not_utf8.add(path)
                yield b"M %o inline %s\ndata %d\n" % (mode, quoted(path), len(data))
                yield data

    with blank_repository() as folder:
        git(folder, folder, "fast-import", "--quiet", given=commits(), user_settings=False)
        # These go as binary, so that the patch is valid text wherever it is shown or stored.
        with open(folder / "info/attributes", "ab") as attributes:
            for path in not_utf8:
                attributes.write(quoted("/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)) + b" -diff\n")
        # git cannot apply the rename of a link whose place a folder has taken.
        displaced = any(folder in before for path in after for folder in parents(path))
        renames = "--no-renames" if displaced else "--find-renames"
        arguments = ("diff-tree", "--patch", "--binary", renames, "before", "after", "--")
        printed = git(folder, folder, *arguments, user_settings=False)
    return Patch(printed.decode(errors="surrogateescape"))


def _refuse_if_large(files: Files) -> None:
    sizes = {path: location.lstat().st_size for path, location in files.items()}
    if sum(sizes.values()) > MAX_CHANGED_BYTES:
        largest = max(sizes, key=sizes.__getitem__)
        raise AcpError(
            f"The changed files hold more than {MAX_CHANGED_BYTES / 1e6:g} MB, the most that goes "
            f"into a patch. The largest is {files[largest]} ({sizes[largest] / 1e6:,.0f} MB). "
            "List such files in .gitignore."
        )


def patch_of_contents(before: Contents, after: Contents) -> Patch:
    with tempfile.TemporaryDirectory(prefix=places.SCRATCH) as name:
        sides = []
        for top, files in ((Path(name, "before"), before), (Path(name, "after"), after)):
            contents.write(top, files)
            sides.append({path: top / path for path, content in files.items() if content})
        return patch_between(*sides)
