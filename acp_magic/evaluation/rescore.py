"""Scoring finished turns by another check. No agent is started, unless it is a judge."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack

from acp_magic.core import events as ev
from acp_magic.core.checks import judges_in
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.options import Options
from acp_magic.core.turn import Turn
from acp_magic.evaluation.grounds import SavedRow, check_digest
from acp_magic.evaluation.result import Ground, Result
from acp_magic.evaluation.tasks import Task
from acp_magic.evaluation.threads import workers_for
from acp_magic.replies.journal import Kept
from acp_magic.replies.reads import Reads
from acp_magic.replies.reply import Reply
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Target
from acp_magic.turns import interrupts, loop
from acp_magic.turns.isolation import Origin
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import Unattended

_NO_COPY = "It ran with no private copy, so there is no patch to try."


def scoring_run(
    store: SessionStore, turn: Turn, task: Task, options: Options, origin: Origin | None
) -> Run:
    """One that takes the turn as it is, and only scores it. Its session must be ended."""
    unscored = Turn(turn.agent, turn.agent_name, turn.prompt, turn.cwd)
    unscored.waiting_s = turn.waiting_s
    for event in turn.events:
        if not isinstance(event, ev.Checked):
            unscored.add(event)
    options = options if origin else options | {"hide": (), "protect": (), "has_own_sandbox": False}
    session = store.create(Target(turn.agent), options, origin, task.setup)
    run = session.begin_aside(turn.prompt, options)
    run.kept, run.recording = Kept(unscored, None, Reads({}, {}), None), None
    run.reply.task = task.row
    return run


class _Rescorer:
    def __init__(self, store: SessionStore, options: Options, held: ExitStack) -> None:
        self._store, self._options, self._held = store, options, held
        self._origins: dict[tuple[str, Ground], Origin | str] = {}

    def _origin(self, ground: Ground, options: Options) -> Origin | str:
        """Or why there is none."""
        if (key := (str(options["cwd"]), ground)) not in self._origins:
            try:
                with interrupts.held():
                    origin = self._store.origin(options, ground.commit, only_for_trials=True)
                    self._held.callback(origin.release)
                is_same = origin.files_found.source == ground.source
                changed = (
                    f"The code in {origin.selection.origin} is not what the agent started from."
                )
                self._origins[key] = origin if is_same else changed
            except AcpError as error:
                self._origins[key] = f"{error} If the folder has moved, pass cwd=."
        return self._origins[key]

    def terms(self, result: Result, ground: Ground) -> tuple[Task, Options]:
        old, given = result.reply, self._options
        if lacking := sorted({*ground.env} - given["env"].keys()):
            raise BadInput(f"The batch's check had the variable {lacking[0]}. Pass env= again.")
        if ground.attached and not old.attachments and judges_in(given["check"]):
            raise BadInput("A judge would need the tasks' attachments, which are not saved.")
        task = Task(
            result.task,
            old.turn.prompt,
            setup=ground.setup,
            ref=ground.commit,
            cwd=str(given["cwd"] or old.privacy.folder),
            hide=ground.hide,
            solution=ground.solution,
            extra=result.extra,
        )
        exclude, share = given["exclude"] or ground.exclude, given["share"] or ground.share
        shaped: Options = {**given, "exclude": exclude, "share": share}
        return task, task.options_in({**shaped, "attachments": old.attachments})

    def run(self, old: Reply, ground: Ground, task: Task, options: Options) -> Run:
        found = self._origin(ground, options) if old.origin and old.is_whole else _NO_COPY
        origin = found if isinstance(found, Origin) else None
        run = scoring_run(self._store, old.turn, task, options, origin)
        run.reply.task, run.reply.is_loaded = old.task, old.is_loaded
        if old.is_loaded:
            run.reply.task = SavedRow.of(old.task or {}, ground)
        run.kept = run.kept and run.kept._replace(cli_version=old.cli_version)
        run.lacks_files = None if origin else f"It cannot be scored again. {found}"
        run.conversation.privacy.learn(old.privacy.redactor.secrets)
        run.conversation.privacy.folders |= old.privacy.folders
        self._held.callback(self._store.end, [run.reply.session])
        return run


def rescore(
    store: SessionStore,
    results: Iterable[Result],
    grounds: Mapping[Hashable, Ground],
    options: Options,
    on_result: Callable[[Result, Ground], None],
) -> None:
    store.check_checks(options)
    with ExitStack() as held:
        rescorer, places = _Rescorer(store, options, held), dict[Run, Result]()
        known = [(result, grounds.get(result.task, Ground())) for result in results]
        plan = [(result, ground, *rescorer.terms(result, ground)) for result, ground in known]

        def runs() -> Iterator[Run]:
            for number, (result, ground, task, own) in enumerate(plan):
                places[run := rescorer.run(result.reply, ground, task, own)] = result
                run.duplicate = number  # Equal answers each keep their own verdict from a judge.
                yield run

        def on_done(run: Run) -> None:
            result, reply = places.pop(run), run.reply
            store.end([reply.session], wait=False)
            reply.stand_for(result.reply)
            if not run.cut_short:
                ground = grounds.get(result.task, Ground())._replace(
                    check=check_digest(run.options)
                )
                on_result(result._replace(reply=reply), ground)

        loop.run_all(runs(), Unattended(), workers_for(options), on_done)
