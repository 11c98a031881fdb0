"""Choosing how a turn is scored: by a function or a command, in its folder or on copies."""

import threading
from pathlib import PurePosixPath

from acp_magic.core.flags import NOTHING
from acp_magic.core.options import Options
from acp_magic.core.text import some_of
from acp_magic.processes.launch import Launch
from acp_magic.scoring.function import score_by_function
from acp_magic.scoring.score import Score
from acp_magic.turns.run import Run
lazy from acp_magic.scoring.own_folder import tests_in, with_old_tests
lazy from acp_magic.scoring.referee import Terms
lazy from acp_magic.scoring.trial import Place, try_command, verdict
lazy from acp_magic.turns.confinement import confines
lazy from acp_magic.turns.isolation import Isolation
lazy from acp_magic.workspaces.contents import Contents
lazy from acp_magic.workspaces.patch import Patch


def terms_of(launch: Launch, options: Options) -> Terms:
    confined = confines(launch.wants_sandbox)
    return Terms(options["check_timeout"], launch.env, launch.add_dirs, confined)


async def note_tests(run: Run) -> None:
    """Before a turn in the user's own folder, as nothing else will tell what they were."""
    if run.options["protect"] != NOTHING:
        run.tests_before = await run.in_thread(lambda _: tests_in(run.conversation.folder))
        run.start_clock()


def score_of(run: Run, stop: threading.Event) -> Score:
    conversation, options = run.conversation, run.options
    check, timeout = options["check"], options["check_timeout"]
    if conversation.isolation:
        return _score_patch(run, conversation.isolation, stop)
    if callable(check):
        return score_by_function(check, run.reply, timeout, stop)
    place = Place(conversation.launch.cwd, conversation.launch.added_env)
    trial = try_command(str(check), place, timeout, stop)
    score = verdict(trial, by_status=options["protect"] == NOTHING)
    if score.passed and run.tests_before is not None:
        terms = Terms(timeout, place.env)
        return with_old_tests(score, str(check), place.cwd, run.tests_before, terms, stop)
    return score


def _score_patch(run: Run, isolation: Isolation, stop: threading.Event) -> Score:
    options, check = run.options, run.options["check"]
    referee = isolation.referee(terms_of(run.conversation.launch, options), stop)
    sides = isolation.base.sides(run.reply.changes or Patch())
    if callable(check):

        def call(edits: Contents) -> tuple[Score, bool]:
            with isolation.lending(edits) as copies:
                score = score_by_function(check, run.reply, options["check_timeout"], stop)
                return score, bool(copies)

        return referee.by_function(call, *sides, options["protect"])
    score = referee.by_command(str(check), *sides, options["protect"])
    ignored = isolation.workspace.ignored if isolation.workspace else []
    missed = [path for path in ignored if PurePosixPath(path).stem in f"{check}\n{score.output}"]
    if score.passed is False and missed and not score.problem:
        return score.failing(f"The patch lacks what git ignores: {some_of(missed)}.")
    return score
