"""Scoring a saved turn: its verdict stands only if the check could not say anything else now."""

import re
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
lazy from acp_magic.scoring.code import looks_at_files
lazy from acp_magic.workspaces.patch import is_test_file


def _edited_tests(run: Run) -> list[str]:
    """In the user's own folder, where what they were before is not kept."""
    answer = run.place and run.place.answer
    edited = answer.record.get("edited", ()) if answer else ()
    return [p for p in edited if is_test_file(p) or PurePosixPath(p).name in settings_files.NAMES]


def _without_times(score: Score) -> Score:
    return score._replace(output=re.sub(r"\d+(\.\d+)? ?m?s\b", "", score.output))


def _overtaken(run: Run) -> Score | None:
    """Why the user's folder cannot show what this turn did, if it cannot."""
    check = run.options["check"]
    if run.reply.origin or not run.place or (callable(check) and not looks_at_files(check)):
        return None
    paths = run.place.overtaken()
    unsure = f"It cannot be scored again, as {some_of(paths)} is not as this turn left it."
    return (
        Score(None, "", f"{unsure} Add --fresh; with --isolate it always can.") if paths else None
    )


def score_again(run: Run, stop: threading.Event) -> Score:
    reply, is_command = run.reply, isinstance(run.options["check"], str)
    verdict = run.kept.verdict if run.kept else run.place.verdict if run.place else None
    earlier = verdict and Score(*verdict[:3])
    only_replays = bool(run.recording and run.recording.only_replays)
    inputs = verdict.inputs if verdict else None
    reply.check_inputs = inputs if is_command else None
    if is_command and only_replays:
        return earlier or Score(None, "", "The recording has no verdict of this check.")
    if earlier and is_command and inputs and inputs in (AS_KEYED, checking.inputs_of(run)):
        return earlier
    try:
        score = checking.score_of(run, stop)
    except checking.NeedsProcess:
        if earlier:
            return earlier
        raise
    agrees = earlier and earlier.passed == score.passed
    if not agrees and (doubt := _doubt(run, score, has_verdict=bool(earlier))):
        return earlier if earlier and only_replays else doubt
    reply.check_inputs = checking.inputs_of(run)
    # So that the card stays the same.
    return earlier if earlier and _without_times(earlier) == _without_times(score) else score


def _doubt(run: Run, score: Score, *, has_verdict: bool) -> Score | None:
    """Why a new verdict may not be about the agent's work at all."""
    is_command = isinstance(run.options["check"], str)
    if not is_command and has_verdict and MARK in run.reply.text:
        return Score(None, "", checking.TAKEN_OUT)
    protects = is_command and run.options["protect"] != NOTHING
    if score.passed and protects and (tests := _edited_tests(run)):
        unsure = f"The agent changed {some_of(tests)}, and the old tests are not at hand."
        return Score(None, score.output, f"{unsure} Add --fresh, or --protect none.")
    return _overtaken(run)
