"""`%acp_record`. It prints only what will be the same on a replay."""

import sys

from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
from acp_magic.notebook.line import all_words
from acp_magic.recordings.recording import Recording
lazy from acp_magic.sessions.manager import manager
lazy from acp_magic.sessions.records import save_earlier

_FLAGS = ("--mode", "--save-earlier", "--prune", "--off")


def _read(line: str) -> tuple[str | None, str | None, set[str]]:
    words = all_words(line.replace("--mode=", "--mode "), "%acp_record")
    mode = None
    if "--mode" in words:
        at = words.index("--mode")
        mode, words = "".join(words[at + 1 : at + 2]), words[:at] + words[at + 2 :]
    flags, paths = {w for w in words if w.startswith("-")}, [w for w in words if w[:1] != "-"]
    for flag in flags - set(_FLAGS):
        raise BadInput(f"%acp_record has no flag {flag}.{suggestion(flag, _FLAGS)}")
    if len(paths) > 1:
        raise BadInput("%acp_record takes one file. Put quotes around a name with spaces.")
    return next(iter(paths), None), mode, flags


def record_by_line(line: str) -> None:
    path, mode, flags = _read(line)
    if flags == {"--off"}:
        Recording.current = None
        return
    current = Recording.current
    if path is not None:
        current = Recording(path, "auto" if mode is None else mode)
    elif current is None:
        raise BadInput("Name the file to record to: %acp_record answers.jsonl")
    elif mode is not None:
        current = Recording(current.path, mode)
    elif not flags:
        print(f"Recording to {current.path.name}, in {current.mode} mode.")
    Recording.current = None if "--off" in flags else current
    if "--save-earlier" in flags and (left_out := save_earlier(manager.replies, current)):
        print(
            f"{left_out} earlier turn(s) could not be saved, as their starting files or large "
            "data were not read when they ran.",
            file=sys.stderr,
        )
    if "--prune" in flags:
        current.prune()
