"""One `%%acp` cell: find its session, run its turn, and show it in the way that fits."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

lazy from IPython.display import display

from acp_magic.core.errors import BadInput, Interrupted
from acp_magic.core.options import Options
from acp_magic.core.text import printable
from acp_magic.core.variables import value_of
from acp_magic.notebook.line import Line
from acp_magic.notebook.views import choose_view
from acp_magic.recordings.recording import Recording
from acp_magic.sessions import interrupts, loop
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.manager import manager
from acp_magic.sessions.reply import ANSWERED, Reply
from acp_magic.sessions.session import Session, checked_prompt
from acp_magic.sessions.supplies import supplied
from acp_magic.sessions.targets import Target, names_several, parse_target
from acp_magic.sessions.watcher import Watcher
lazy from acp_magic.evaluation.comparison import begin_comparison
lazy from acp_magic.evaluation.runner import Runner
lazy from acp_magic.notebook.progress import progress_bar
lazy from acp_magic.sessions.preview import preview

#: The sessions of each cell's last comparison, which a rerun of the cell replaces.
_compared_in: dict[str, tuple[Cell, list[Session]]] = {}


class CellRun:
    def __init__(
        self,
        shell: Any,
        line: Line,
        cell: Cell | None,
        *,
        whole_cell: bool,
        attachments: tuple[Any, ...] = (),
    ) -> None:
        self._shell, self._cell, self._whole_cell = shell, cell, whole_cell
        options = replace(Options.from_flags(line.options), attachments=attachments)
        if options.check and callable(function := value_of(str(options.check), shell.user_ns)):
            options = replace(options, check=function)
        if (options.workers or options.max_cost_usd) and not options.repeats:
            raise BadInput("--workers and --max-cost-usd go with -n.")
        if sum(map(bool, (options.bg, options.code, options.repeats))) > 1:
            raise BadInput("Only one of --bg, --code and -n can be given.")
        named = manager.targets_named(options.session) if options.session else []
        self._targets = line.targets or ",".join(map(str, named)) or manager.default_agent
        self._options = supplied(options)

    def send(self, prompt: str) -> Any:
        checked_prompt(prompt)
        if self._options.dry_run:
            return self._preview(prompt)
        if self._options.repeats:
            return self._repeat(prompt)
        with interrupts.held():
            if self._targets and names_several(self._targets):
                return self._compare(self._targets, prompt)
            return self._ask(prompt)

    def _ask(self, prompt: str) -> object:
        session = manager.conversation(self._target(), self._options, self._cell)
        exchange = session.exchange(prompt, self._options, cell=self._cell)
        return self._show([exchange], None, exchange.reply, partial(loop.complete, exchange))

    def _target(self) -> Target | None:
        by_id = self._options.session in {session.id for session in manager.sessions()}
        implied = by_id and self._targets == manager.default_agent
        return None if implied or not self._targets else parse_target(self._targets)

    def _show(
        self,
        exchanges: Sequence[Exchange],
        comparison: Any,
        result: object,
        complete: Callable[[Watcher], object],
    ) -> object:
        view = choose_view(self._shell, exchanges, comparison, whole_cell=self._whole_cell)

        def run() -> object:
            try:
                return complete(view)
            finally:
                view.finish()

        if self._options.bg:
            view.reserve_place()
            self._keep(future := loop.in_background(run, detached=True))
            return future
        self._keep(result)
        run()
        if self._options.code:
            self._offer_code([exchange.reply for exchange in exchanges])
        return result

    def _offer_code(self, replies: list[Reply]) -> None:
        """Not on a replay: the cell that it made then is already in the notebook."""
        live = [reply for reply in replies if not reply.replayed and reply.status in ANSWERED]
        blocks = [
            f"# From {reply.turn.agent}\n" * (len(replies) > 1) + printable(reply.code)
            for reply in live
            if reply.code
        ]
        if blocks:
            self._shell.set_next_input("\n\n".join(blocks).rstrip("\n"), replace=False)
        elif live and Recording.current is None:
            print("The answer has no Python code to put in a cell.", file=sys.stderr)

    def _preview(self, prompt: str) -> str:
        several = self._options.repeats or names_several(self._targets or "")
        target = None if several else self._target()
        session = target and manager.peek(target, self._options.session)
        self._keep(text := preview(prompt, self._options, session, self._cell))
        print(printable(text))
        return text

    def _keep(self, result: object) -> None:
        if self._options.out:
            self._shell.user_ns[self._options.out] = result

    def _compare(self, targets: str, prompt: str) -> Any:
        options, cell = self._options, self._cell
        comparison = begin_comparison(targets, prompt, options, cell)
        if cell and not (options.session or options.keep):
            last_run, sessions = _compared_in.get(cell.id, (cell, []))
            if last_run != cell:
                manager.end(sessions, wait=False)
                sessions = []
            _compared_in[cell.id] = cell, [*sessions, *(run.session for run in comparison.runs)]
        return self._show(comparison.runs, comparison, comparison, comparison.complete)

    def _repeat(self, prompt: str) -> Any:
        runner = Runner([prompt], self._targets or str(manager.default_target()), self._options)
        self._keep(runner.batch)
        with progress_bar(hidden=self._options.quiet) as show:
            batch = runner.run(show)
        if not self._options.quiet:
            display(batch)
        if batch.interrupted:
            raise Interrupted(batch.stopped or "")
        return batch
