"""A turn, from top to bottom. It is a coroutine, which loop.py steps beside other turns."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Literal, cast

from acp_magic.core import events as ev
from acp_magic.core.checks import commands_in, name_of
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.options import DEFAULTS, Options, needs_a_copy
from acp_magic.core.score import REFUSED, STOPPED, Score
from acp_magic.core.turn import KERNEL_SERVER, Turn
from acp_magic.turns import saving
from acp_magic.turns.driver import Driver
from acp_magic.turns.history import Entry
from acp_magic.turns.late import LateMessages
from acp_magic.turns.request import label_of_check, request_of, server_targets
from acp_magic.turns.run import Cancelled, Delegate, Phase, Run
lazy from acp_magic.turns import checking, confinement, modules, rescoring
lazy from acp_magic.turns.tool_calls import serving_tools

_SCORING: tuple[Literal["check", "check_timeout", "protect"], ...] = (
    "check",
    "check_timeout",
    "protect",
)
_REBUILT = (
    "Its private copy was rebuilt from its patch, so the ignored files, commits and stashes "
    "made there are gone."
)


async def run_turn(run: Run) -> None:
    run.on_late = LateMessages(run, partial(_amended, run)).handle
    try:
        await run.wait_in_line()
        with _next_in_conversation(run):
            if saved := saving.find(run):
                run.adopt(saved)
            elif run.skipped_for:
                raise run.skipped_for
            elif run.delegate:
                await saving.watch_files(run)
                run.adopt(await _run_on_worker(run, run.delegate))
            else:
                await _prepare(run)
                await saving.watch_files(run)
                run.end(await _drive(run))
    except Cancelled:
        run.end(ev.Ended("cancelled"))
    except AcpError as error:
        run.end(ev.Ended("failed", error))
    await _take_changes(run)
    await saving.save_turn(run)
    await _score(run)
    _explain_refusals(run)
    saving.finish(run)


@contextmanager
def _next_in_conversation(run: Run) -> Iterator[None]:
    """Before the turn, rewind if its cell has run before. After it, add it to the history."""
    conversation, reply = run.conversation, run.reply
    if error := conversation.killed_error():
        raise error
    if not conversation.isolation and (flag := needs_a_copy(run.options)):
        raise BadInput(f"{flag} is for a private copy, so it needs --isolate.")
    note = undo_rewind = None
    if run.cell and not run.options["keep"]:
        note, undo_rewind = conversation.rewind(run.cell)
    if note:
        run.add(ev.Notice(note, passing=True))
    launch = conversation.launch_with(run.options)
    passed_on = (s.get("env") or s.get("headers") or {} for s in launch.mcp_servers.values())
    privacy = conversation.privacy
    privacy.add_variables(launch.agent.env, launch.env, *passed_on)
    privacy.look_at_prompt(run.turn.prompt, (one.text for one in reply.attachments))
    try:
        reply.earlier = conversation.history.last_answer
        reply.previous = conversation.history.last_reply
        reply.is_follow_up = reply.previous is not None
        reply.request = request_of(run, launch)
        reply.servers = server_targets(launch.mcp_servers, privacy)
        _keep_check(run)
        reply.check_label = label_of_check(run.options)
        yield
    finally:
        scoring: dict[str, object] = {name: run.options[name] for name in _SCORING}
        entry = Entry(reply, run.cell, launch, scoring, tuple(conversation.granted))
        if run.adopted:
            conversation.add_adopted_turn(entry)
        elif run.sent:
            conversation.add_live_turn(entry)
        elif undo_rewind:  # A rerun that was refused must cost nothing.
            undo_rewind()
        conversation.started |= run.adopted or run.sent or reply.status == "ok"


def _keep_check(run: Run) -> None:
    """A follow-up in a copy amends one patch."""
    entries = run.conversation.history.entries
    if run.conversation.isolation and entries and not run.options["check"]:
        given, defaults = dict(run.options), dict(DEFAULTS)
        kept = {name: v for name, v in entries[-1].scoring.items() if given[name] == defaults[name]}
        run.options, run.inherits_check = cast(Options, given | kept), True


async def _run_on_worker(run: Run, delegate: Delegate) -> Turn:
    run.phase = Phase.DELEGATED
    theirs = await run.wait_for(*delegate())
    run.reply.privacy.folders |= theirs.privacy.folders
    run.reply.privacy.learn(theirs.privacy.redactor.secrets)
    run.reply.cli_version = theirs.cli_version
    if run.options["check"]:
        run.reply.check_inputs = checking.inputs_of(run)
    if run.reply.base and theirs.base:
        run.reply.base.start |= theirs.base.start
    return theirs.turn


async def _prepare(run: Run) -> None:
    """Find the agent's program, and under --isolate make its copy."""
    conversation, isolation = run.conversation, run.conversation.isolation
    conversation.locate_agent()
    run.reply.cli_version = conversation.version
    if not isolation:
        if commands_in(run.options["check"]):
            await checking.note_tests(run)
        return
    launch = conversation.launch_with(run.options)
    terms = checking.terms_of(launch, run.options)
    announcements = confinement.announced(launch)
    if not isolation.ready:
        run.phase, before, had_one = Phase.COPYING, isolation.workspace, isolation.home
        conversation.close()
        await run.in_thread(partial(isolation.prepare, terms))
        run.start_clock()  # Copying is no part of the agent's time.
        if had_one and isolation.workspace is not before:
            run.add(ev.Notice(_REBUILT, passing=True))
    if isolation.workspace:
        conversation.move_into(isolation.workspace, confined=terms.confined)
        run.turn.cwd = conversation.launch.cwd
    for event in announcements:
        run.add(event)


async def _drive(run: Run) -> ev.Ended:
    conversation = run.conversation
    launch = conversation.launch_with(run.options)
    has_tools = run.options["offered"] or conversation.toolbox
    with serving_tools(run, launch) if has_tools else nullcontext(launch) as launch:
        launch = run.policy.applied_to(launch)
        try:
            ended = await Driver(run, launch).drive()
        finally:
            if run.sent:  # Only then, so that an option that was refused does not stay.
                conversation.keep_launch(launch)
    toolbox = conversation.toolbox
    if ended.status == "ok" and run.options["offered"] and toolbox and not toolbox.reached:
        run.add(
            ev.Notice(f"{launch.agent.name} never connected to the MCP server {KERNEL_SERVER}.")
        )
    return ended


async def _take_changes(run: Run) -> None:
    isolation = run.conversation.isolation
    if not run.sent:
        return
    if isolation and (workspace := isolation.workspace):
        run.phase = Phase.CHECKING
        try:
            # An agent's own sandbox may mount the copy read-only, which keeps no access times.
            if run.reply.watch and (run.turn.sandboxed or sys.platform != "linux"):
                run.reply.watch.opened = workspace.opened()
            run.add(await run.in_thread(lambda _: isolation.changes_in(workspace)))
        except AcpError as error:
            run.add(ev.Notice(f"Its changes could not be taken: {error}"))
    elif any(call.acts for call in run.turn.tools.values()) and (
        edited := modules.edited_since(run.conversation.folder, run.reply.began_at)
    ):
        run.add(ev.Notice(modules.reload_note(edited)))


async def _score(run: Run) -> None:
    reply, check = run.reply, run.options["check"]
    lacks_patch, name = reply.origin and not reply.turn.changes, name_of(check)
    if name and reply.status == "refused" and reply.passed is not False:
        run.add(ev.Checked(name, *REFUSED))
    if not (check and (run.sent or reply.replayed) and reply.status in ev.SCORABLE):
        return
    if run.cut_short or lacks_patch:
        return
    run.phase = Phase.CHECKING
    try:
        scorer = rescoring.score_again if reply.replayed else checking.first_score
        score = await run.in_thread(partial(scorer, run))
    except AcpError as error:
        score = Score(None, "", str(error))
    reply.privacy.look_at_output("\n".join(part.output for part in score.by_name.values()))
    run.add(ev.Checked(name, *(Score(None, score.output, STOPPED) if run.cut_short else score)))


def _explain_refusals(run: Run) -> None:
    isolation = run.conversation.isolation
    if isolation and isolation.workspace and not run.adopted:
        for notice in confinement.explained(run.turn, run.conversation.launch, isolation.workspace):
            run.add(notice)


def _amended(run: Run) -> None:
    saving.save_the_rest(run)
    if run.reply.on_amended:
        run.reply.on_amended()
