"""`%acp_record`. It prints only what will be the same on a replay."""

import sys

from acp_magic.core.errors import BadInput
from acp_magic.sessions.store import SessionStore
lazy from acp_magic.replies import records


def record(
    store: SessionStore,
    paths: list[str],
    *,
    mode: str | None = None,
    save_earlier: bool = False,
    prune: bool = False,
    off: bool = False,
) -> None:
    recorder, recording = store.recorder, store.recorder.current
    if len(paths) > 1:
        raise BadInput("%acp_record takes one file. Put quotes around a name with spaces.")
    if off and not (save_earlier or prune):
        recorder.standing = None
        return
    if paths:
        recording = recorder.standing = recorder.open(paths[0], mode or "auto")
    elif recording is None:
        raise BadInput("Name the file to record to: %acp_record answers.jsonl")
    elif mode:
        recording = recorder.standing = recorder.open(recording.path, mode)
    elif not (save_earlier or prune):
        print(f"Recording to {recording.path.name}, in {recording.mode} mode.")
    if off:
        recorder.standing = None
    if save_earlier and recording.mode != "replay":
        recorder.save_earlier_facts(recording)
        if left_out := records.save_earlier(store.replies, recording):
            print(
                f"{left_out} earlier turn(s) could not be saved, as their starting files or large "
                "data were not read when they ran.",
                file=sys.stderr,
            )
    if prune:
        recording.prune()
