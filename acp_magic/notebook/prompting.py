"""One `%%acp` cell: find its session, run its turn, and show it in the way that fits."""

from dataclasses import replace
from typing import Any

from acp_magic.core.errors import BadInput, Interrupted
from acp_magic.core.options import Options
from acp_magic.notebook.line import Line
from acp_magic.notebook.views import choose_view
from acp_magic.sessions import loop
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.manager import manager
from acp_magic.sessions.session import Session, checked_prompt
from acp_magic.sessions.targets import names_several, parse_target

#: The sessions of each cell's last comparison, which a rerun of the cell replaces.
_compared_in: dict[str, tuple[Cell, list[Session]]] = {}


class CellRun:
    def __init__(self, shell: Any, line: Line, cell: Cell | None, *, whole_cell: bool) -> None:
        self._shell, self._cell, self._whole_cell = shell, cell, whole_cell
        options = Options.from_flags(line.options)
        if callable(function := shell.user_ns.get(options.check)):
            options = replace(options, check=function)
        if (options.workers or options.max_cost_usd) and not options.repeats:
            raise BadInput("--workers and --max-cost-usd go with -n.")
        named = manager.targets_named(options.session) if options.session else []
        self._targets = line.targets or ",".join(map(str, named)) or manager.default_agent
        self._options = options

    def send(self, prompt: str) -> Any:
        checked_prompt(prompt)
        if self._options.repeats:
            return self._repeat(prompt)
        if self._targets and names_several(self._targets):
            return self._compare(self._targets, prompt)
        by_id = self._options.session in {session.id for session in manager.sessions()}
        implied = by_id and self._targets == manager.default_agent
        target = None if implied or not self._targets else parse_target(self._targets)
        session = manager.conversation(target, self._options, self._cell)
        exchange = session.exchange(prompt, self._options, cell=self._cell)
        view = choose_view(self._shell, [exchange], None, whole_cell=self._whole_cell)
        self._keep(exchange.reply)
        try:
            return loop.complete(exchange, view)
        finally:
            view.finish()

    def _keep(self, result: object) -> None:
        if self._options.out:
            self._shell.user_ns[self._options.out] = result

    def _compare(self, targets: str, prompt: str) -> Any:
        from acp_magic.evaluation.comparison import begin_comparison

        options, cell = self._options, self._cell
        comparison = begin_comparison(targets, prompt, options, cell)
        if cell and not (options.session or options.keep):
            last_run, sessions = _compared_in.get(cell.id, (cell, []))
            if last_run != cell:
                manager.end(sessions, wait=False)
                sessions = []
            _compared_in[cell.id] = cell, [*sessions, *(run.session for run in comparison.runs)]
        view = choose_view(self._shell, comparison.runs, comparison, whole_cell=self._whole_cell)
        self._keep(comparison)
        try:
            return comparison.complete(view)
        finally:
            view.finish()

    def _repeat(self, prompt: str) -> Any:
        from IPython.display import display

        from acp_magic.evaluation.runner import Runner
        from acp_magic.notebook.progress import progress_bar

        runner = Runner([prompt], self._targets or str(manager.default_target()), self._options)
        self._keep(runner.batch)
        with progress_bar(hidden=self._options.quiet) as show:
            batch = runner.run(show)
        if not self._options.quiet:
            display(batch)
        if batch.interrupted:
            raise Interrupted(batch.stopped or "")
        return batch
