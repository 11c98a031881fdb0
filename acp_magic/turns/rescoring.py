"""Scoring a saved turn: its verdict stands only if the check could not say anything else now."""

import re
import threading
from pathlib import PurePosixPath

from acp_magic.core.checks import Judge, OneCheck, by_name, commands_in
from acp_magic.core.flags import NOTHING
from acp_magic.core.score import Score, combined
from acp_magic.core.text import some_of
from acp_magic.recordings.redaction import MARK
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


def _overtaken(run: Run, check: OneCheck) -> Score | None:
    """Why the user's folder cannot show what this turn did, if it cannot."""
    if run.reply.origin or not run.place or (callable(check) and not looks_at_files(check)):
        return None
    paths = run.place.overtaken()
    unsure = f"It cannot be scored again, as {some_of(paths)} is not as this turn left it."
    return (
        Score(None, "", f"{unsure} Add --fresh; with --isolate it always can.") if paths else None
    )


def score_again(run: Run, stop: threading.Event) -> Score:
    reply, check = run.reply, run.options["check"]
    verdict = run.kept.verdict if run.kept else run.place.verdict if run.place else None
    earlier = verdict.score.by_name if verdict else {}
    inputs = reply.check_inputs = verdict.inputs if verdict and commands_in(check) else None
    is_current = _only_replays(run) or bool(
        inputs and inputs in (AS_KEYED, checking.inputs_of(run))
    )

    def again(one: OneCheck, before: Score | None) -> Score:
        before = before if before and before.passed is not None else None
        # A judge is given only what the saved turn holds.
        if before and (isinstance(one, Judge) or (isinstance(one, str) and is_current)):
            return before
        if _only_replays(run) and not callable(one):
            return Score(None, "", "The recording has no verdict of this check.")
        # With no copy, a function has always been given the folder itself.
        needs_copy = callable(one) and run.turn.changes and looks_at_files(one)
        if run.lacks_files and (isinstance(one, str) or needs_copy):
            return Score(None, "", run.lacks_files)
        return _score_anew(run, one, before, stop)

    return combined({name: again(one, earlier.get(name)) for name, one in by_name(check).items()})


def _only_replays(run: Run) -> bool:
    return bool(run.recording and run.recording.only_replays)


def _score_anew(run: Run, check: OneCheck, earlier: Score | None, stop: threading.Event) -> Score:
    try:
        score = checking.score_of(run, check, stop)
    except checking.NeedsProcess:
        if earlier:
            return earlier
        raise
    agrees = earlier and earlier.value == score.value
    if not agrees and (doubt := _doubt(run, check, score, has_verdict=bool(earlier))):
        return earlier if earlier and _only_replays(run) else doubt
    if isinstance(check, str):
        run.reply.check_inputs = checking.inputs_of(run)
    # So that the card stays the same.
    return earlier if earlier and _without_times(earlier) == _without_times(score) else score


def _doubt(run: Run, check: OneCheck, score: Score, *, has_verdict: bool) -> Score | None:
    """Why a new verdict may not be about the agent's work at all."""
    if isinstance(check, Judge):
        return None
    if callable(check) and (has_verdict or run.kept) and MARK in run.reply.text:
        return Score(None, "", checking.TAKEN_OUT)
    protects = isinstance(check, str) and run.options["protect"] != NOTHING
    if score.passed and protects and (tests := _edited_tests(run)):
        unsure = f"The agent changed {some_of(tests)}, and the old tests are not at hand."
        return Score(None, score.output, f"{unsure} Add --fresh, or --protect none.")
    return _overtaken(run, check)
