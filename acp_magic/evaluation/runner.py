"""Running a batch: the same loop as for one turn, fed a new run whenever a worker is free."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any

from acp_magic.core.errors import BadInput, Interrupted, ReplayMiss
from acp_magic.core.events import ANSWERED
from acp_magic.core.options import Options, folder_of, starts_afresh
from acp_magic.evaluation.batch import Batch
from acp_magic.evaluation.result import Result
from acp_magic.evaluation.tasks import Task, read_tasks
from acp_magic.sessions.inputs import only_inspecting
from acp_magic.sessions.session import Session
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Target
from acp_magic.turns import interrupts, loop
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import OnPermission, Unattended
lazy from acp_magic.evaluation.baseline import already_passing
lazy from acp_magic.evaluation.worker import Job, delegate
lazy from acp_magic.rules import parse_rules
lazy from acp_magic.turns.check_identity import identity
lazy from acp_magic.turns.isolation import Origin

DEFAULT_WORKERS = 4
#: An executor has its own idea of how many run at once; this only bounds what waits in it.
_MOST_DELEGATED = 256


class Runner:
    def __init__(
        self,
        store: SessionStore,
        prompts: Any,
        agents: str | Iterable[str],
        options: Options,
        executor: Executor | None = None,
        on_permission: OnPermission | None = None,
    ) -> None:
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
        self._tasks = read_tasks(prompts)
        self._targets = store.targets.several(agents, options)
        self._origins: dict[str | None, Origin] = {}
        #: By the id of a check function. Taken before any run, as a check may keep a tally.
        self._identities: dict[int, str] = {}
        self._places: dict[Run, tuple[int, Task, Target, int]] = {}
        self._spares: dict[Target, list[Session]] = {target: [] for target in self._targets}
        self._spent = 0.0
        self._refusal: BadInput | ReplayMiss | None = None
        self.batch = Batch(len(self._tasks), len(self._targets), options["repeats"] or 1)
        store.check_request(self._targets, options | {"isolate": True})
        for target in self._targets if options["max_cost_usd"] else ():
            if store.agents.definition(target.agent, or_stand_in=True).reports_cost is False:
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
            for task in self._tasks:
                if any(self._isolates(task, target) for target in self._targets):
                    with interrupts.held():
                        self._origin(task)
                    self._identify(self._options_for(task)["check"])
            checked = [(task, self._options_for(task)) for task in self._tasks]
            self.batch.already_passing = already_passing(
                self._store, checked, self._origins, workers
            )
            on_progress(self.batch)
            loop.run_all(self._runs(), Unattended(self._on_permission), workers, on_done)
        except Interrupted, KeyboardInterrupt:
            self.batch.interrupted = True
            self.batch.stopped = "Interrupted; the finished runs are kept."
        finally:
            self._store.end(session for spares in self._spares.values() for session in spares)
            for origin in self._origins.values():
                origin.release()
        if self._refusal:
            self._refusal.reply = self.batch
            raise self._refusal
        return self.batch

    def _options_for(self, task: Task) -> Options:
        return {**self._options, "check": task.check or self._options["check"]}

    def _isolates(self, task: Task, target: Target) -> bool:
        options = self._options_for(task)
        may_write = (
            options["allow_all"]
            or self._on_permission
            or any(rule.kind in ("write", "shell") for rule in parse_rules(options["allow"]))
            or self._store.agents.definition(target.agent, or_stand_in=True).consent is None
        )
        scored_by_command = isinstance(options["check"], str)
        asked_for = options["isolate"] or options["exclude"] or options["share"]
        return bool(asked_for or may_write or scored_by_command or task.setup or task.ref)

    def _origin(self, task: Task) -> Origin:
        if task.ref not in self._origins:
            self._origins[task.ref] = self._store.origin(self._options, task.ref)
        return self._origins[task.ref]

    def _identify(self, check: object) -> None:
        if callable(check) and id(check) not in self._identities:
            whole = bool(self._store.recorder.current)
            self._identities[id(check)] = identity(check, with_values=True, whole=whole)

    def _runs(self) -> Iterator[Run]:
        # Tasks may share a prompt, and each must still have its own answer in a recording.
        counters: dict[str, count[int]] = defaultdict(count)
        duplicates = {id(task): next(counters[task.prompt]) for task in self._tasks}
        # Repeat by repeat, so that a batch that is cut short has covered its tasks evenly.
        plan = product(range(self._options["repeats"] or 1), self._tasks, self._targets)
        for order, (repeat, task, target) in enumerate(plan):
            limit = self._options["max_cost_usd"]
            if limit and self._spent >= limit:
                self.batch.stopped = f"Stopped at ${self._spent:.2f}; the limit was ${limit:.2f}."
            if self.batch.stopped:
                return
            run = self._run(task, target)
            run.repeat, run.duplicate = repeat, duplicates[id(task)]
            self._places[run] = order, task, target, repeat
            yield run

    def _run(self, task: Task, target: Target) -> Run:
        options = self._options_for(task) | {"isolate": self._isolates(task, target)}
        origin = self._origin(task) if options["isolate"] else None
        session = self._store.create(target, options, origin, task.setup)
        run = session.begin(task.prompt, options)
        run.check_identity = self._identities.get(id(options["check"])) if origin else None
        if self._executor:
            custom = self._store.agents.custom.get(target.agent)
            files = origin.fingerprint if origin else None
            secret_env = self._store.settings.secret_env
            job = Job(target, custom, replace(task, extra={}), options, files, secret_env)
            run.delegate = partial(delegate, self._executor, job)
        elif self._spares[target] and not (options["isolate"] or options["offered"]):
            self._store.hand_over(self._spares[target].pop(), session)
        return run

    def _collect(self, run: Run) -> None:
        order, task, target, repeat = self._places.pop(run)
        reply, session, conversation = run.reply, run.reply.session, run.conversation
        reusable = session.alive and not (conversation.isolation or conversation.toolbox)
        if reusable and reply.status in ANSWERED:
            self._spares[target].append(session)
        else:
            self._store.end([session], wait=False)
        if run.cut_short:
            return
        self.batch.add(Result(order, task.name, task.extra, str(target), repeat, reply))
        cost = reply.turn.usage.cost_usd
        self._spent += cost or 0
        if isinstance(reply.error, ReplayMiss):
            self._refusal = self._refusal or ReplayMiss(str(reply.error))
        elif self._options["max_cost_usd"] and cost is None and reply.status in ANSWERED:
            self._refusal = self._refusal or _no_cost(target)
        if self._refusal:
            self.batch.stopped = str(self._refusal)


def _no_cost(target: Target) -> BadInput:
    return BadInput(f"{target} reports no cost, so max_cost_usd could not stop it. Leave it out.")
