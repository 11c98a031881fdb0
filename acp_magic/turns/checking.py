"""Choosing how a turn is scored: by a function or a command, in its folder or on copies."""

import threading
from functools import cache
from pathlib import PurePosixPath

from acp_magic.core.checks import Judge, OneCheck, by_name, commands_in
from acp_magic.core.errors import AcpError
from acp_magic.core.flags import NOTHING
from acp_magic.core.options import Function, Options
from acp_magic.core.score import Score, combined
from acp_magic.core.text import some_of
from acp_magic.processes.launch import Launch
from acp_magic.scoring.function import score_by_function
from acp_magic.turns.run import Run
lazy from acp_magic.replies.reads import name_of
lazy from acp_magic.scoring.own_folder import tests_in, with_old_tests
lazy from acp_magic.scoring.referee import Terms
lazy from acp_magic.scoring.trial import Place, try_command, verdict
lazy from acp_magic.turns.confinement import confines
lazy from acp_magic.turns.isolation import Isolation
lazy from acp_magic.workspaces import inputs
lazy from acp_magic.workspaces.contents import Contents
lazy from acp_magic.workspaces.patch import Patch
lazy from acp_magic.workspaces.scoring_copy import ScoringCopy
lazy from acp_magic.workspaces.selection import Selection

TAKEN_OUT = "A secret was taken out of the saved turn, so it cannot be scored again. Add --fresh."


def terms_of(launch: Launch, options: Options) -> Terms:
    confined = confines(launch.wants_sandbox)
    return Terms(options["check_timeout"], launch.check_env, launch.add_dirs, confined)


async def note_tests(run: Run) -> None:
    """Before a turn in the user's own folder, as nothing else will tell what they were."""
    if run.options["protect"] != NOTHING:
        run.tests_before = await run.in_thread(lambda _: tests_in(run.conversation.folder))
        run.start_clock()


class NeedsProcess(AcpError):
    """A recording in replay mode starts none."""


def inputs_of(run: Run) -> str | None:
    """A digest of all that its check commands could read; None if that is not known."""
    isolation, options, place = run.conversation.isolation, run.options, run.place
    if not (check := "\n".join(commands_in(options["check"]))):
        return None
    if isolation:
        return inputs.of_command(check, isolation.origin.selection, isolation.origin.inputs)
    if place is None:
        return None
    folder = run.conversation.folder

    def before_any_turn(path: str, state: str) -> str:
        """Otherwise one turn would be scored again on the edits of those after it."""
        return place.recording.lineage.first(place.path_of(name_of(path, folder)), state)

    selection = Selection(folder, options["exclude"], options["share"])
    return inputs.of_command(check, selection, inputs.of_folder(selection, before_any_turn))


def first_score(run: Run, stop: threading.Event) -> Score:
    checks = by_name(run.options["check"]).items()
    score = combined({name: score_of(run, check, stop) for name, check in checks})
    run.reply.check_inputs = inputs_of(run)  # Afterwards, as a check may leave files behind.
    return score


def score_of(run: Run, check: OneCheck, stop: threading.Event) -> Score:
    conversation, options = run.conversation, run.options
    timeout = options["check_timeout"]
    if isinstance(check, Judge):
        return run.ask_judge(check, run, stop)
    if conversation.isolation:
        return _score_patch(run, check, conversation.isolation, stop)
    if callable(check):
        return score_by_function(check, run.reply, timeout, stop)
    place = Place(conversation.launch.cwd, conversation.launch.check_env)
    trial = try_command(check, place, timeout, stop)
    score = verdict(trial, by_status=options["protect"] == NOTHING)
    if score.passed and run.tests_before is not None:
        terms = Terms(timeout, place.env)
        return with_old_tests(score, check, place.cwd, run.tests_before, terms, stop)
    return score


def _score_patch(
    run: Run, check: str | Function, isolation: Isolation, stop: threading.Event
) -> Score:
    options, reply = run.options, run.reply
    terms = terms_of(run.conversation.launch, options)
    referee, solution = isolation.referee(terms, stop), options["solution"]
    hidden = isolation.origin.hidden_tests

    @cache
    def sides() -> tuple[Contents, Contents]:
        if reply.replayed:
            if run.recording and run.recording.only_replays:
                raise NeedsProcess(
                    "Its check needs a copy, and the recording has no verdict of it."
                )
            if reply.turn.changes and reply.turn.changes.redacted:
                raise AcpError(TAKEN_OUT)
            if isolation.setup:
                isolation.prepare(terms, stop)
        return isolation.base.sides(reply.changes or Patch())

    if callable(check):

        def call(edits: Contents | None) -> tuple[Score, bool]:
            def copy() -> ScoringCopy:
                own = sides()[1] if edits is None else edits
                return isolation.copy_with(hidden(solution).over(own) if solution else own)

            with isolation.lending(copy) as copies:
                score = score_by_function(check, reply, options["check_timeout"], stop)
            if copies and isinstance(copies[0], AcpError):
                raise copies[0]
            return score, bool(copies)

        return referee.by_function(call, sides, options["protect"])
    if solution:
        score = hidden(solution).score(referee, check, *sides(), options["protect"])
    else:
        score = referee.by_command(check, *sides(), options["protect"])
    ignored = isolation.workspace.ignored if isolation.workspace else []
    missed = [path for path in ignored if PurePosixPath(path).stem in f"{check}\n{score.output}"]
    if score.passed is False and missed and not score.problem:
        return score.failing(f"The patch lacks what git ignores: {some_of(missed)}.")
    return score
