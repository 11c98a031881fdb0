"""`%acp_record`. Starting one prints nothing, so that the cell is the same on a replay."""

import sys

from acp_magic.core.errors import BadInput
from acp_magic.sessions.store import SessionStore
lazy from acp_magic.recordings.recording import Recording
lazy from acp_magic.replies import records


def record(
    store: SessionStore,
    paths: list[str],
    *,
    mode: str | None = None,
    save_earlier: bool = False,
    prune: bool = False,
    everyones: bool = False,
    off: bool = False,
) -> None:
    recorder, recording = store.recorder, store.recorder.current
    if len(paths) > 1:
        raise BadInput("%acp_record takes one file. Put quotes around a name with spaces.")
    if everyones and not prune:
        raise BadInput("--all goes with --prune.")
    if off and not (save_earlier or prune):
        recorder.standing = None
        return
    if paths:
        recording = recorder.stand(paths[0], mode or "auto")
    elif recording is None:
        raise BadInput("Name the file to record to: %acp_record answers.jsonl")
    elif mode:
        recording = recorder.stand(recording.path, mode)
    elif not (save_earlier or prune):
        print(
            f"Recording to {recording.path.name}, in {recording.mode} mode: "
            f"{_turns(recording.use.replayed)} replayed, {recording.use.asked:,} asked."
        )
    if off:
        recorder.standing = None
    if save_earlier and recording.mode != "replay":
        recorder.save_earlier_facts(recording)
        if left_out := records.save_earlier(store.replies, recording):
            print(
                f"{_turns(left_out)} could not be saved, as large attachments were not read in "
                "full when they ran.",
                file=sys.stderr,
            )
    if prune:
        print(_prune(recording, everyones))


def _turns(count: int) -> str:
    return f"{count:,} turn{'s' * (count != 1)}"


def _prune(recording: Recording, everyones: bool) -> str:
    if recording.mode == "replay":
        return "Dropped nothing, as replay mode leaves the file alone."
    dropped, spared = recording.use.prune(recording.file, everyones=everyones)
    others = (
        f" Kept {_turns(spared)} that another notebook may need; --prune --all drops those too."
    )
    return f"Dropped {_turns(dropped)} from {recording.path.name}.{others * bool(spared)}"
