"""Explaining what a sandbox refused. It tells nobody, so this is read from what was printed."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from acp_magic.processes.sandbox import Sandbox, is_inside
from acp_magic.workspaces.copy import Copy

_MOST = 3
_REFUSED = re.compile(r"(?i)permission ?denied|EACCES|operation not permitted")
_QUOTES = "'\"`\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}"
_START = r"(?:/|~/|\.\./)"
_PATH = re.compile(
    rf"[{_QUOTES}]({_START}[^{_QUOTES}]*)[{_QUOTES}]|(?<![\w./:])({_START}[^\s{_QUOTES}:,)]+)"
)


def _unwrapped(text: str) -> str:
    """Some agents run commands in a terminal of 80 columns."""
    return re.sub(r"(?m)^(.{80})(?<!denied)(?<!  )\n", r"\1", text)


def is_refusal(text: str) -> bool:
    return bool(_REFUSED.search(_unwrapped(text)))


def _paths(texts: Iterable[str], cwd: Path) -> Iterator[Path]:
    for text in texts:
        for line in filter(_REFUSED.search, _unwrapped(text).splitlines()):
            # The first path may be that of the program which complains.
            if found := _PATH.findall(line[:2000].replace("\0", "")):
                yield Path(os.path.realpath(cwd / os.path.expanduser("".join(found[-1]))))


def _explained(path: Path, sandbox: Sandbox, copy: Copy) -> str | None:
    folder = next(up for up in (path, *path.parents) if os.path.isdir(up))
    if is_inside(str(path), [str(copy.home.parent)]):
        return None
    granted = is_inside(str(path), sandbox.writable)
    is_read = granted or is_inside(str(path), sandbox.readable)
    if not is_read and is_inside(str(path), (*sandbox.hidden, *sandbox.unread)):
        return f"The sandbox kept {path} from this run, as it may give the answer away."
    holds_hidden = any(is_inside(one, [str(folder)]) for one in sandbox.hidden)
    we_could = os.access(path if os.path.exists(path) else folder, os.W_OK)
    if (granted and not holds_hidden) or not we_could:
        return None  # It would be refused without a sandbox too.
    if holds_hidden:
        own = " The run has its own $TMPDIR." * os.path.samefile(folder, tempfile.gettempdir())
        return f"The sandbox refused access to {path}.{own} Only --no-sandbox allows it."
    flag = f"--add-dir {shlex.quote(str(folder))}"
    if folder.is_relative_to(copy.origin):
        return f"The sandbox refused a write to {path}, in your own folder. {flag} allows it."
    return f"The sandbox refused a write to {path}. {flag} allows it."


def refusals(sandbox: Sandbox | None, copy: Copy, texts: Iterable[str]) -> list[str]:
    if sandbox is None:
        return []
    paths = dict.fromkeys(_paths(texts, copy.cwd))
    return list(filter(None, (_explained(path, sandbox, copy) for path in paths)))[:_MOST]
