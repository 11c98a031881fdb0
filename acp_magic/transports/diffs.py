"""Agents describe an edit in several ways; a turn holds it in one."""

import os
import re
from itertools import groupby
from typing import Any
lazy from difflib import SequenceMatcher

lazy from rapidfuzz.distance import Levenshtein

from acp_magic.core.events import Diff

_MAX_READ = 2_000_000
_MAX_WORK = 2_000_000_000


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _steps(before: list[str], after: list[str]) -> list[Any]:
    # difflib's own matching takes a second on 10,000 lines, and is quadratic.
    # With the hint, the time is lines times edits. So a vast rewrite is shown as just that.
    affordable = _MAX_WORK // (len(before) + len(after) + 1)
    if min(len(before), len(after)) > affordable and (
        Levenshtein.distance(before, after, score_cutoff=affordable, score_hint=64) > affordable
    ):
        return [("replace", 0, len(before), 0, len(after))]
    return list(Levenshtein.opcodes(before, after, score_hint=64).as_list())


def between(path: str, old: str | None, new: str | None) -> Diff:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    grouper: Any = SequenceMatcher()
    grouper.opcodes = _steps(before, after)
    lines = []
    for hunk in grouper.get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        for unchanged, steps in groupby(hunk, lambda step: step[0] == "equal"):
            run = list(steps)
            lines += [(" " if unchanged else "-") + line for line in before[run[0][1] : run[-1][2]]]
            lines += [] if unchanged else ["+" + line for line in after[run[0][3] : run[-1][4]]]
    return Diff(str(path), "\n".join(lines))


def overwriting(path: str, new: str) -> Diff:
    """For agents that send only the new content: the user must see what it would replace."""
    if not os.path.isfile(path):
        return between(path, None, new)
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            old = file.read(_MAX_READ)
    except OSError:
        old = "(the present content, which cannot be read)"
    return between(path, old, new)


def from_envelope(patch: str) -> list[Diff]:
    """The "*** Begin Patch" format, which several agents take from their models."""
    parts = re.split(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$", patch)
    return [
        Diff(path, body.replace("*** End Patch", "").strip("\n"))
        for path, body in zip(parts[1::2], parts[2::2], strict=True)
    ]
