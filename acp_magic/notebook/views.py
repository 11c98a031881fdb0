"""How a cell shows its turn: in a terminal, in a notebook run unattended, or live."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from IPython.display import DisplayHandle, clear_output

from acp_magic.core.text import printable
from acp_magic.core.turn import Passage, ToolCall
from acp_magic.render import plain, wording
from acp_magic.sessions.desk import Inquiry
from acp_magic.sessions.exchange import Exchange
from acp_magic.sessions.watcher import Watcher

if TYPE_CHECKING:
    from acp_magic.notebook.live import LiveCards

#: A turn that ends sooner than this needs no widget at all.
FIRST_PAINT_S = 0.15


class View(Watcher):
    """Shows nothing."""

    def finish(self, exchange: Exchange) -> None:
        """Called once, however the turn ended."""


class TerminalView(View):
    def __init__(self) -> None:
        super().__init__()
        self._block = self._chunk = 0
        self._pending: list[ToolCall] = []
        self._mid_line = False

    def attend(self, exchanges: Sequence[Exchange]) -> float:
        self._catch_up(exchanges[0])
        if exchanges[0].waiting:
            self._line("")
        return super().attend(exchanges)

    def finish(self, exchange: Exchange) -> None:
        self._catch_up(exchange)
        turn = exchange.turn
        if turn.error and exchange.options.no_raise_error:
            self._line(f"{type(turn.error).__name__}: {turn.error}")
        if exchange.sent:
            self._line(f"{turn.agent_name} · {wording.footer(turn)}")

    def _line(self, text: str) -> None:
        print("\n" * self._mid_line + text, end="\n" if text else "", flush=True)
        self._mid_line = False

    def _report_finished_tools(self, exchange: Exchange) -> None:
        turn = exchange.turn
        for call in [call for call in self._pending if call.id not in turn.running_tools]:
            self._pending.remove(call)
            self._line(plain.tool_line(call, turn))

    def _catch_up(self, exchange: Exchange) -> None:
        blocks = exchange.turn.blocks
        self._report_finished_tools(exchange)
        for block in blocks[self._block :]:
            if isinstance(block, ToolCall):
                self._pending.append(block)
                self._report_finished_tools(exchange)
            elif not isinstance(block, Passage):
                self._line(plain.block_text(block, exchange.turn))
            elif not block.thought:
                if text := printable("".join(block.chunks[self._chunk :])):
                    print(text, end="", flush=True)
                    self._mid_line = not text.endswith("\n")
                if block is blocks[-1]:
                    self._chunk = len(block.chunks)
                    return
            self._block, self._chunk = self._block + 1, 0


class StaticView(View):
    """One output at the end. With no widget, a notebook run unattended saves no widget state."""

    def __init__(self, *, quiet: bool = False) -> None:
        super().__init__()
        self._quiet = quiet
        self._handle = DisplayHandle()

    def attend(self, exchanges: Sequence[Exchange]) -> float:
        if not self._quiet:
            # Needed at the end in any case, so load it while the agent is busy.
            import acp_magic.render.bundle  # noqa: F401
        return super().attend(exchanges)

    def finish(self, exchange: Exchange) -> None:
        if output := self._output(exchange):
            self._handle.display(output, raw=True)
            self._follow(exchange)

    def _output(self, exchange: Exchange) -> dict[str, str]:
        turn = exchange.turn
        raises = turn.error is not None and not exchange.options.no_raise_error
        if self._quiet or (raises and not (turn.text or turn.tools)):
            return {}
        from acp_magic.render.bundle import bundle

        return bundle(turn, with_error=not raises)

    def _follow(self, exchange: Exchange) -> None:
        exchange.reply.on_amended = lambda: self._handle.update(self._output(exchange), raw=True)


class LiveView(StaticView):
    """Widgets while the turn runs, then the static output in their place."""

    def __init__(self, kernel: Any, *, quiet: bool, whole_cell: bool) -> None:
        super().__init__(quiet=quiet)
        self._kernel, self._whole_cell = kernel, whole_cell
        self._cards: LiveCards | None = None
        self._first_paint = math.inf if quiet else time.monotonic() + FIRST_PAINT_S
        self._typed = False

    def attend(self, exchanges: Sequence[Exchange]) -> float:
        asking = any(exchange.waiting for exchange in exchanges)
        if self._cards is None:
            if not asking and time.monotonic() < self._first_paint:
                return min(self._first_paint, super().attend(exchanges))
            from acp_magic.notebook.live import LiveCards

            self._cards = LiveCards(self._kernel, exchanges, quiet=self._quiet)
            self._handle.display(self._cards.bundle, raw=True)
        due = self._cards.refresh()
        for exchange in exchanges:
            # A text box would wait for the kernel to be idle, so forms are typed in any case.
            if isinstance(exchange.waiting, Inquiry) or (
                exchange.waiting and self._cards.buttons_are_dead
            ):
                self._typed = True
                self.ask(exchange)
        return due

    def finish(self, exchange: Exchange) -> None:
        if self._cards is None:
            super().finish(exchange)
            return
        try:
            output = self._output(exchange)
            if output and self._cards.seen and not (self._typed and self._whole_cell):
                self._handle.update(output, raw=True)
            else:
                # A front end that shows no widget may ignore updates too. Clearing also removes
                # what input() left, but would take a line magic's neighbours with it.
                if self._whole_cell:
                    clear_output(wait=bool(output))
                else:
                    self._handle.update({}, raw=True)
                self._handle = DisplayHandle()
                if output:
                    self._handle.display(output, raw=True)
            if output:
                self._follow(exchange)
        finally:
            self._cards.close()


def choose_view(shell: Any, *, quiet: bool, whole_cell: bool) -> View:
    kernel = getattr(shell, "kernel", None)
    if kernel is None:
        return View() if quiet else TerminalView()
    if kernel.get_parent().get("content", {}).get("allow_stdin"):
        return LiveView(kernel, quiet=quiet, whole_cell=whole_cell)
    return StaticView(quiet=quiet)
