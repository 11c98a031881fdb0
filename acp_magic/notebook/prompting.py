"""A `%%acp` cell: find its sessions, run its turns, and show them in the way that fits."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

lazy from IPython.display import display

from acp_magic.core.checks import Judge
from acp_magic.core.errors import BadInput
from acp_magic.core.events import ANSWERED
from acp_magic.core.options import FLAGS, Options
from acp_magic.core.text import printable
from acp_magic.notebook.line import Line
from acp_magic.notebook.views import choose_view
from acp_magic.sessions.inputs import checked_prompt
from acp_magic.sessions.session import Session
from acp_magic.sessions.store import SessionStore
from acp_magic.sessions.targets import Target, names_several
from acp_magic.turns import interrupts, loop
from acp_magic.turns.history import Cell
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import Watcher
lazy from acp_magic.core.variables import value_of
lazy from acp_magic.evaluation import comparison
lazy from acp_magic.evaluation.runner import Runner
lazy from acp_magic.notebook.progress import progress_bar
lazy from acp_magic.sessions.preview import preview
lazy from acp_magic.turns import background

_CODE_WHEN_RECORDED = (
    "The code was put in a new cell when this turn was recorded, and a replay adds no other. "
    "With --out reply, it is in reply.code."
)


class Prompter:
    def __init__(self, shell: Any, store: SessionStore) -> None:
        self._shell, self._store = shell, store
        #: The sessions of each cell's last comparison, which a rerun of the cell replaces.
        self._compared_in: dict[str, tuple[Cell, list[Session]]] = {}

    def send(
        self,
        line: Line,
        prompt: str,
        cell: Cell | None,
        *,
        whole_cell: bool = False,
        attachments: tuple[Any, ...] = (),
    ) -> object:
        store, options = self._store, self._options(line, attachments)
        checked_prompt(prompt)
        named = store.named.targets_named(options["session"]) if options["session"] else []
        targets = line.targets or ",".join(map(str, named)) or store.settings.default_agent or ""
        if options["blind"] and (
            options["repeats"] or options["code"] or not names_several(targets)
        ):
            raise BadInput("--blind is for several agents, as in claude,codex; not -n or --code.")
        if options["dry_run"]:
            return self._preview(prompt, targets, options, cell)
        if options["repeats"]:
            return self._repeat(prompt, targets, options)
        with interrupts.held():
            if names_several(targets):
                race, runs = comparison.begin(store, targets, prompt, options, cell)
                self._replace_comparison(runs, options, cell)
                return self._show(runs, race, partial(comparison.complete, race, runs), whole_cell)
            session = store.continued(self._target(targets, options), options, cell)
            run = session.begin(prompt, options, cell=cell)
            return self._show([run], None, partial(loop.complete, run), whole_cell)

    def _options(self, line: Line, attachments: tuple[Any, ...]) -> Options:
        options = self._store.settings.from_flags(line.options)
        options["attachments"], check = attachments, options["check"]
        held = check and value_of(str(check), self._shell.user_ns)
        if callable(held) or isinstance(held, Judge | dict):
            options["check"] = FLAGS["check"].checked(held, f"--check {check}")
        for_batch = options["workers"] or options["max_cost_usd"] or options["retries"] is not None
        if for_batch and not options["repeats"]:
            raise BadInput("--workers, --retries and --max-cost-usd go with -n.")
        if sum(map(bool, (options["bg"], options["code"], options["repeats"]))) > 1:
            raise BadInput("Only one of --bg, --code and -n can be given.")
        return self._store.resolve(options)

    def _target(self, targets: str, options: Options) -> Target | None:
        """None leaves it to the session's id, or else to the default."""
        store = self._store
        implied = store.with_id(options["session"]) and targets == store.settings.default_agent
        return None if implied or not targets else store.targets.one(targets)

    def _show(
        self,
        runs: Sequence[Run],
        race: Any,
        complete: Callable[[Watcher], object],
        whole_cell: bool,
    ) -> object:
        options, view = runs[0].options, choose_view(self._shell, runs, race, whole_cell=whole_cell)

        def finish() -> object:
            try:
                return complete(view)
            finally:
                view.finish()

        if options["bg"]:
            view.reserve_place()
            return self._keep(background.submit(runs, finish), options)
        result = self._keep(runs[0].reply if race is None else race, options)
        finish()
        if options["code"]:
            self._offer_code(runs)
        return result

    def _offer_code(self, runs: Sequence[Run]) -> None:
        """Not on a replay: the cell that it made then is already in the notebook."""
        answers = [run.reply for run in runs if run.reply.status in ANSWERED]
        blocks = [
            f"# From {reply.turn.agent}\n" * (len(runs) > 1)
            + reply.privacy.redactor.text(printable(reply.code))
            for reply in answers
            if reply.code and not reply.replayed
        ]
        if blocks:
            self._shell.set_next_input("\n\n".join(blocks).rstrip("\n"), replace=False)
        if not answers:
            return
        if not any(reply.code for reply in answers):
            print("The answer has no Python code to put in a cell.", file=sys.stderr)
        elif any(reply.shown for reply in answers):  # For nbval, on the first run too.
            print(_CODE_WHEN_RECORDED)

    def _keep[T](self, result: T, options: Options) -> T:
        if options["out"]:
            self._shell.user_ns[options["out"]] = result
        return result

    def _preview(self, prompt: str, targets: str, options: Options, cell: Cell | None) -> str:
        several = options["repeats"] or names_several(targets)
        target = None if several else self._target(targets, options)
        session = target and self._store.peek(target, options["session"])
        text = self._keep(preview(prompt, options, session, cell), options)
        print(printable(text))
        return text

    def _replace_comparison(self, runs: list[Run], options: Options, cell: Cell | None) -> None:
        if cell and not (options["session"] or options["keep"]):
            last_run, sessions = self._compared_in.get(cell.id, (cell, []))
            if last_run != cell:
                self._store.end(sessions, wait=False)
                sessions = []
            self._compared_in[cell.id] = cell, [*sessions, *(run.reply.session for run in runs)]

    def _repeat(self, prompt: str, targets: str, options: Options) -> object:
        store = self._store
        runner = Runner(store, [prompt], targets or str(store.targets.default()), options)
        self._keep(runner.batch, options)
        with progress_bar(hidden=options["quiet"]) as show:
            batch = runner.run(show)
        if not options["quiet"]:
            display(batch)
        batch.raise_if_interrupted()
        return batch
