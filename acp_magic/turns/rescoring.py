"""Scoring a saved turn: its verdict stands only if the check could not say anything else now."""

import threading
from pathlib import PurePosixPath

from acp_magic.core.flags import NOTHING
from acp_magic.core.text import some_of
from acp_magic.recordings.redaction import MARK
from acp_magic.scoring.score import Score
from acp_magic.turns import checking
from acp_magic.turns.run import Run
lazy from acp_magic.recordings.version_1 import AS_KEYED
lazy from acp_magic.scoring import settings_files
lazy from acp_magic.workspaces.patch import is_test_file


def _edited_tests(run: Run) -> list[str]:
    """In the user's own folder, where what they were before is not kept."""
    answer = run.place and run.place.answer
    edited = answer.record.get("edited", ()) if answer else ()
    return [p for p in edited if is_test_file(p) or PurePosixPath(p).name in settings_files.NAMES]


def score_again(run: Run, stop: threading.Event) -> Score:
    reply, is_command = run.reply, isinstance(run.options["check"], str)
    earlier = run.kept.verdict if run.kept else run.place and run.place.verdict
    only_replays = bool(run.recording and run.recording.only_replays)
    if earlier and is_command:
        reply.check_inputs = earlier.inputs
        if only_replays or earlier.inputs == AS_KEYED:
            return Score(*earlier[:3])
        if earlier.inputs and earlier.inputs == checking.inputs_of(run):
            return Score(*earlier[:3])
    if is_command and only_replays:
        return Score(None, "", "The recording has no verdict of this check.")
    try:
        score = checking.score_of(run, stop)
    except checking.NeedsProcess:
        if not earlier:
            raise
        return Score(*earlier[:3])
    reply.check_inputs = checking.inputs_of(run)
    if earlier and earlier.passed == score.passed:
        return score
    if not is_command and earlier and MARK in reply.text:
        return Score(*earlier[:3]) if only_replays else Score(None, "", checking.TAKEN_OUT)
    protects = is_command and run.options["protect"] != NOTHING
    if score.passed and protects and (tests := _edited_tests(run)):
        unsure = f"The agent changed {some_of(tests)}, and the old tests are not at hand."
        return Score(None, score.output, f"{unsure} Add --fresh, or --protect none.")
    return score
