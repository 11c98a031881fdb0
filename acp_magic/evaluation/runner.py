"""Running a batch: the same loop as for one turn, fed a new run whenever a worker is free."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

from acp_magic.core.checks import by_name, commands_in, judges_in
from acp_magic.core.errors import BadInput, Interrupted, ReplayMiss
from acp_magic.core.events import ANSWERED
from acp_magic.core.options import DEFAULTS, Options, folder_of, needs_a_copy, starts_afresh
from acp_magic.core.turn import Turn
from acp_magic.evaluation.batch import Batch, refuse_shared_names
from acp_magic.evaluation.grounds import ground_of
from acp_magic.evaluation.result import Result
from acp_magic.evaluation.saved import SavedBatch, terms_of
from acp_magic.evaluation.schedule import Schedule, Slot
from acp_magic.evaluation.tasks import Start, Task, read_tasks
from acp_magic.recordings.privacy import Privacy
from acp_magic.replies.journal import Row, kept_of
from acp_magic.replies.prices import spent_on
from acp_magic.sessions.inputs import only_inspecting
from acp_magic.sessions.outages import Outages, delay_before
from acp_magic.sessions.session import Session
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Agents, Target
from acp_magic.turns import loop
from acp_magic.turns.request import label_of_check, server_targets
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import OnPermission, Unattended
lazy from acp_magic.evaluation.baseline import already_passing
lazy from acp_magic.evaluation.threads import Threads, workers_for
lazy from acp_magic.evaluation.worker import Job, delegate
lazy from acp_magic.replies.reads import changed_files
lazy from acp_magic.rules import parse_rules
lazy from acp_magic.turns.isolation import Origin

DEFAULT_WORKERS, DEFAULT_RETRIES = 4, 2
_FOR_RESCORING = ("env", "add_dir", "sandbox", "check_timeout", "protect")
#: An executor has its own idea of how many run at once; this only bounds what waits in it.
_MOST_DELEGATED = 256


class Runner:
    def __init__(
        self,
        store: SessionStore,
        prompts: Any,
        agents: Agents,
        options: Options,
        executor: Executor | None = None,
        on_permission: OnPermission | None = None,
    ) -> None:
        self._continues, options = options["continue_"], options | {"continue_": False}
        if self._continues and not store.settings.history:
            raise BadInput("continue_=True needs the history, which is turned off.")
        if self._continues and options["fresh"]:
            raise BadInput("continue_=True keeps earlier runs, so it cannot go with fresh=True.")
        if options["session"] or starts_afresh(options):
            raise BadInput("Every run of a batch is a fresh conversation: leave the session out.")
        if executor is not None and not hasattr(executor, "submit"):
            raise BadInput(f"executor= must be a concurrent.futures.Executor, not {executor!r}.")
        if executor and on_permission:
            raise BadInput(
                "on_permission cannot reach an executor's workers. Use allow= and deny=."
            )
        if executor and options["offered"]:
            raise BadInput("An executor's workers cannot reach this kernel's variables or tools.")
        self._store, self._options = store, only_inspecting(options) | {"cwd": folder_of(options)}
        self._executor, self._on_permission = executor, on_permission
        self._tasks = read_tasks(prompts, str(self._options["cwd"]))
        self._targets = store.targets.several(agents, options)
        self._attached = {id(task): self._attachments(task) for task in self._tasks if task.attach}
        self._origins: dict[Start, Origin] = {}
        self._saved: SavedBatch | None = None
        self._places: dict[Run, Slot] = {}
        repeats = options["repeats"] or 1
        self._schedule = Schedule(self._tasks, self._targets, repeats, self._begin)
        self._outages = Outages(
            DEFAULT_RETRIES if options["retries"] is None else options["retries"]
        )
        #: Idle processes, by target and folder.
        self._spares: dict[tuple[Target, str | None], list[Session]] = defaultdict(list)
        self._spent = 0.0
        self._refusal: BadInput | ReplayMiss | None = None
        self.batch = Batch(
            [task.name for task in self._tasks], list(map(str, self._targets)), repeats
        )
        self.batch.store = store
        self.batch.scoring = {name: dict(options)[name] for name in _FOR_RESCORING}
        store.check_request(self._targets, options | {"isolate": True})
        for task in self._tasks:
            check = task.options_in(self._options)["check"]
            refuse_shared_names(check, task.extra)
            if task.check:
                store.check_checks(options | {"check": task.check})
        for target in self._targets if options["max_cost_usd"] else ():
            agent = store.agents.definition(target.agent, or_stand_in=True)
            if agent.reports_cost is False and not agent.reports_tokens:
                raise _no_cost(target)

    def run(self, on_progress: Callable[[Batch], None]) -> Batch:
        options = self._options
        capped = options["max_cost_usd"] or not self._executor
        workers = options["workers"] or (DEFAULT_WORKERS if capped else _MOST_DELEGATED)

        def on_done(run: Run) -> None:
            self._collect(run)
            on_progress(self.batch)

        try:
            on_progress(self.batch)
            # Before any run, so that a folder that is too large or a wrong ref costs nothing.
            self._make_origins()
            checked = [(task, self._options_for(task)) for task in self._tasks]
            self.batch.grounds = {
                task.name: ground_of(task, own, self._origins.get(task.start))
                for task, own in checked
            }
            self._saved = self._open_history(checked) if self._store.settings.history else None
            self.batch.already_passing = already_passing(
                self._store, checked, self._origins, workers
            )
            if self._saved and self.batch.already_passing:
                self._saved.note(already_passing=self.batch.already_passing)
            on_progress(self.batch)
            loop.run_all(self._schedule, Unattended(self._on_permission), workers, on_done)
        except Interrupted, KeyboardInterrupt:
            self.batch.interrupted = True
            self.batch.stopped = "Interrupted; the finished runs are kept."
        finally:
            self._store.end(session for spares in self._spares.values() for session in spares)
            for origin in self._origins.values():
                origin.release()
        self._store.last_batch = self.batch
        if self._refusal:
            self._refusal.reply = self.batch
            raise self._refusal
        return self.batch

    def _options_for(self, task: Task) -> Options:
        attachments = self._attached.get(id(task), self._options["attachments"])
        return {**task.options_in(self._options), "attachments": attachments}

    def _attachments(self, task: Task) -> tuple[Any, ...]:
        own: Options = {**self._options, "attach": task.attach, "tools": (), "kernel": False}
        try:
            return self._store.resolve(own)["attachments"]
        except BadInput as error:
            raise BadInput(f"Task {task.name!r}: {error}") from None

    def _isolates(self, task: Task, target: Target) -> bool:
        options = self._options_for(task)
        may_write = (
            options["allow_all"]
            or self._on_permission
            or any(rule.kind in ("write", "shell") for rule in parse_rules(options["allow"]))
            or self._store.agents.definition(target.agent, or_stand_in=True).consent is None
        )
        scored_by_command = commands_in(options["check"])
        asked_for = (
            options["isolate"] or options["exclude"] or options["share"] or needs_a_copy(options)
        )
        return bool(asked_for or may_write or scored_by_command or task.setup or task.ref)

    def _make_origins(self) -> None:
        def make(task: Task) -> None:
            options, is_kept = self._options_for(task), self._store.settings.history
            self._origins[task.start] = self._store.origin(options, task.ref, is_kept=is_kept)

        isolated = (t for t in self._tasks if any(self._isolates(t, one) for one in self._targets))
        if starts := {task.start: task for task in isolated}:
            with Threads(workers_for(DEFAULTS)) as threads:
                list(threads.map(make, starts.values()))

    def _open_history(self, tasks: list[tuple[Task, Options]]) -> SavedBatch:
        origins = [self._origins.get(task.start) for task, _ in tasks]
        privacy = Privacy(str(self._options["cwd"]), self._store.settings.secret_env)
        privacy.add_variables(self._options["env"])
        servers = server_targets(self._options["mcp_servers"] or {}, privacy)
        terms = [
            terms_of(task, options, servers, origin.files_found.code if origin else None)
            for (task, options), origin in zip(tasks, origins, strict=True)
        ]
        saved = SavedBatch(self._tasks, terms, self._targets, self.batch, privacy.redactor)
        if self._continues:
            saved.take_over()
            saved.kept = {at: row for at, row in saved.kept.items() if _is_current(row)}
        saved.begin()
        return saved

    def _continue(self, run: Run, slot: Slot) -> Slot:
        """Give the run its earlier answer. After an error it runs again, as a retry."""
        row = self._saved and self._saved.kept.pop(self._saved.place_of(slot), None)
        if not row:
            return slot
        privacy = run.conversation.privacy
        kept = kept_of(row, slot.task.prompt, privacy.redactor.text(label_of_check(run.options)))
        if kept.turn.status in ANSWERED and (kept.turn.changes or not run.reply.origin):
            run.kept = kept
            privacy.folders |= row["folders"]
        return slot._replace(earlier=row["retried"] + (run.kept is None))

    def _begin(self, slot: Slot) -> Run | None:
        limit = self._options["max_cost_usd"]
        if limit and self._spent >= limit:
            self.batch.stopped = f"Stopped at ${self._spent:.2f}; the limit was ${limit:.2f}."
        if self.batch.stopped:
            return None
        run = self._run(slot.task, slot.target)
        run.repeat, run.duplicate = slot.repeat, slot.duplicate
        run.skipped_for = self._outages.reason_to_skip(slot.target)
        run.delay_s = 0.0 if run.skipped_for else delay_before(slot.retried)
        self._places[run] = slot = self._continue(run, slot)
        run.reply.in_batch, run.reply.task = True, slot.task.row
        if self._saved:
            run.journal = partial(self._saved.add, slot, slot.earlier + slot.retried)
        return run

    def _run(self, task: Task, target: Target) -> Run:
        options = self._options_for(task) | {"isolate": self._isolates(task, target)}
        origin = self._origins[task.start] if options["isolate"] else None
        session = self._store.create(target, options, origin, task.setup)
        run = session.begin(task.prompt, options)
        if self._executor:
            store, judges = self._store, judges_in(options["check"])
            named = {target.agent, *(store.targets.one(judge.agent).agent for judge in judges)}
            custom = [agent for name, agent in store.agents.custom.items() if name in named]
            files = origin.fingerprint if origin else None
            # Only a function looks at the other columns, which may not be picklable.
            has_function = any(map(callable, by_name(options["check"]).values()))
            sent = replace(task, extra=task.extra if has_function else {}, attach=())
            keys = dict(store.answer_keys) if task.solution else {}
            job = Job(target, custom, sent, options, files, store.settings.secret_env, keys)
            run.delegate = partial(delegate, self._executor, job)
        elif (spares := self._spares[target, task.cwd]) and not (origin or options["offered"]):
            self._store.hand_over(spares.pop(), session)
        return run

    def _collect(self, run: Run) -> None:
        order, task, target, repeat, _, retried, earlier = slot = self._places.pop(run)
        reply, session, conversation = run.reply, run.reply.session, run.conversation
        reusable = session.alive and not (conversation.isolation or conversation.toolbox)
        if reusable and reply.status in ANSWERED:
            self._spares[target, task.cwd].append(session)
        else:
            self._store.end([session], wait=False)
        if run.cut_short:
            return
        # A retry's row takes the place of this one, which stays if the batch ends before that.
        place = order, task.name, task.extra, str(target), repeat
        self.batch.add(Result(*place, reply, earlier + retried))
        if self._outages.deserves_retry(target, reply.error, retried):
            self._schedule.retry(slot)
        cost = spent_on(reply.turn) if self._options["max_cost_usd"] else 0
        self._spent += cost or reply.turn.usage.cost_usd or 0
        if isinstance(reply.error, ReplayMiss):
            self._refusal = self._refusal or ReplayMiss(str(reply.error))
        elif self._options["max_cost_usd"] and cost is None and reply.status in ANSWERED:
            self._refusal = self._refusal or _no_cost(target, reply.turn)
        if self._refusal:
            self.batch.stopped = str(self._refusal)


def _is_current(row: Row) -> bool:
    return not changed_files(row["read"], next(iter(row["folders"])))


def _no_cost(target: Target, turn: Turn | None = None) -> BadInput:
    who = f"{target} or its judge" if turn and turn.judges else target
    return BadInput(
        f"{who} reports no cost, nor tokens of a model with a list price, so max_cost_usd could "
        "not stop it. Leave it out."
    )
