"""Running a batch: the same loop as for one turn, fed a new run whenever a worker is free."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import count, product
from typing import Any

from acp_magic.agents import registry
from acp_magic.core.errors import BadInput, Interrupted, ReplayMiss
from acp_magic.core.options import Options
from acp_magic.evaluation import baseline
from acp_magic.evaluation.batch import Batch, Result
from acp_magic.evaluation.roster import parse_roster
from acp_magic.evaluation.tasks import Task, read_tasks
from acp_magic.evaluation.worker import run_one
from acp_magic.rules import parse_rules
from acp_magic.sessions import interrupts, loop
from acp_magic.sessions.check_identity import identity
from acp_magic.sessions.directory import current_folder
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.isolation import Origin
from acp_magic.sessions.manager import check_request, manager
from acp_magic.sessions.reply import ANSWERED
from acp_magic.sessions.run import Run
from acp_magic.sessions.session import Session
from acp_magic.sessions.supplies import only_inspecting
from acp_magic.sessions.targets import Target
from acp_magic.sessions.watcher import OnPermission, Unattended

DEFAULT_WORKERS = 4
#: An executor has its own idea of how many run at once; this only bounds what waits in it.
_MOST_DELEGATED = 256


class Runner:
    def __init__(
        self,
        prompts: Any,
        agents: str | Iterable[str],
        options: Options,
        executor: Executor | None = None,
        on_permission: OnPermission | None = None,
    ) -> None:
        if options.session or options.new or options.resume or options.continue_:
            raise BadInput("Every run of a batch is a fresh conversation: leave the session out.")
        if executor is not None and not hasattr(executor, "submit"):
            raise BadInput(f"executor= must be a concurrent.futures.Executor, not {executor!r}.")
        if executor and on_permission:
            raise BadInput(
                "on_permission cannot reach an executor's workers. Use allow= and deny=."
            )
        if executor and options.offered:
            raise BadInput("An executor's workers cannot reach this kernel's variables or tools.")
        if options.dry_run:
            raise BadInput("A batch has no dry run. Try one prompt with acp.ask(dry_run=True).")
        self._options = replace(only_inspecting(options), cwd=options.cwd or current_folder())
        self._executor, self._on_permission = executor, on_permission
        self._tasks = read_tasks(prompts)
        self._targets = parse_roster(agents, options, str(self._options.cwd))
        self._origins: dict[str | None, Origin] = {}
        #: By the id of a check function. Taken before any run, as a check may keep a tally.
        self._identities: dict[int, str] = {}
        self._places: dict[Exchange, tuple[int, Task, Target, int]] = {}
        self._spares: dict[Target, list[Session]] = {target: [] for target in self._targets}
        self._spent = 0.0
        self._refusal: BadInput | ReplayMiss | None = None
        self.batch = Batch(len(self._tasks), len(self._targets), options.repeats or 1)
        check_request(self._targets, replace(options, isolate=True))
        for target in self._targets if options.max_cost_usd else ():
            if registry.definition_or_stand_in(target.agent).reports_cost is False:
                raise _no_cost(target)

    def run(self, on_progress: Callable[[Batch], None]) -> Batch:
        options = self._options
        capped = options.max_cost_usd or not self._executor
        workers = options.workers or (DEFAULT_WORKERS if capped else _MOST_DELEGATED)

        def on_done(exchange: Exchange) -> None:
            self._collect(exchange)
            on_progress(self.batch)

        try:
            on_progress(self.batch)
            # Before any run, so that a folder that is too large or a wrong ref costs nothing.
            for task in self._tasks:
                if any(self._isolates(task, target) for target in self._targets):
                    with interrupts.held():
                        self._origin(task)
                    self._identify(self._options_for(task).check)
            checked = [(task, self._options_for(task)) for task in self._tasks]
            self.batch.already_passing = baseline.already_passing(checked, self._origins, workers)
            on_progress(self.batch)
            loop.run(self._runs(), Unattended(self._on_permission), workers, on_done)
        except Interrupted, KeyboardInterrupt:
            self.batch.interrupted, self.batch.stopped = (
                True,
                "Interrupted; the finished runs are kept.",
            )
        finally:
            manager.end(session for spares in self._spares.values() for session in spares)
            for origin in self._origins.values():
                origin.release()
        if self._refusal:
            self._refusal.reply = self.batch
            raise self._refusal
        return self.batch

    def _options_for(self, task: Task) -> Options:
        return replace(self._options, check=task.check or self._options.check)

    def _isolates(self, task: Task, target: Target) -> bool:
        options = self._options_for(task)
        may_write = (
            options.allow_all
            or self._on_permission
            or any(rule.kind in ("write", "shell") for rule in parse_rules(options.allow or ()))
            or registry.definition_or_stand_in(target.agent).consent is None
        )
        scored_by_command = isinstance(options.check, str)
        asked_for = options.isolate or options.exclude or options.share
        return bool(asked_for or may_write or scored_by_command or task.setup or task.ref)

    def _origin(self, task: Task) -> Origin:
        if task.ref not in self._origins:
            self._origins[task.ref] = Origin(str(self._options.cwd), self._options, task.ref)
        return self._origins[task.ref]

    def _identify(self, check: object) -> None:
        if callable(check) and id(check) not in self._identities:
            self._identities[id(check)] = identity(check, with_values=True)

    def _runs(self) -> Iterator[Run]:
        # Tasks may share a prompt, and each must still have its own answer in a recording.
        counters: dict[str, count[int]] = defaultdict(count)
        copies = {id(task): next(counters[task.prompt]) for task in self._tasks}
        # Repeat by repeat, so that a batch that is cut short has covered its tasks evenly.
        plan = product(range(self._options.repeats or 1), self._tasks, self._targets)
        for order, (repeat, task, target) in enumerate(plan):
            limit = self._options.max_cost_usd
            if limit and self._spent >= limit:
                self.batch.stopped = f"Stopped at ${self._spent:.2f}; the limit was ${limit:.2f}."
            if self.batch.stopped:
                return
            run = self._run(task, target)
            run.repeat, run.copy = repeat, copies[id(task)]
            self._places[run] = order, task, target, repeat
            yield run

    def _run(self, task: Task, target: Target) -> Run:
        options = replace(self._options_for(task), isolate=self._isolates(task, target))
        origin = self._origin(task) if options.isolate else None
        session = manager.create(target, options, origin, task.setup)
        run = Run(session, task.prompt, options)
        run.check_identity = self._identities.get(id(options.check)) if origin else None
        if self._executor:
            custom = registry.custom_definition(target.agent)
            files = origin.fingerprint if origin else None
            sent = (target, custom, replace(task, extra={}), options, files, os.urandom(8).hex())
            run.delegate = partial(self._executor.submit, run_one, *sent)
        elif self._spares[target] and not (options.isolate or options.offered):
            spare = self._spares[target].pop()
            session.connection.take_over(spare.connection)
            manager.end([spare], wait=False)
        return run

    def _collect(self, exchange: Exchange) -> None:
        order, task, target, repeat = self._places.pop(exchange)
        reply, session = exchange.reply, exchange.session
        if (
            session.alive
            and not (session.isolation or session.toolbox)
            and reply.status in ANSWERED
        ):
            self._spares[target].append(session)
        else:
            manager.end([session], wait=False)
        if exchange.cut_short:
            return
        self.batch.add(Result(order, task, str(target), repeat, reply))
        cost = reply.turn.usage.cost_usd
        self._spent += cost or 0
        if isinstance(reply.error, ReplayMiss):
            self._refusal = self._refusal or ReplayMiss(str(reply.error))
        elif self._options.max_cost_usd and cost is None and reply.status in ANSWERED:
            self._refusal = self._refusal or _no_cost(target)
        if self._refusal:
            self.batch.stopped = str(self._refusal)


def _no_cost(target: Target) -> BadInput:
    return BadInput(f"{target} reports no cost, so max_cost_usd could not stop it. Leave it out.")
