"""How a cell shows its turns: in a terminal, in a notebook run unattended, or live."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from IPython.display import DisplayHandle, clear_output

from acp_magic.core.events import ANSWERED, Notice
from acp_magic.core.threads import on_main_thread
from acp_magic.notebook.tap import is_attended, tap_of
from acp_magic.turns.pending import Choice, PendingForm, PendingPermission
from acp_magic.turns.run import Run
from acp_magic.turns.watcher import Watcher
lazy from acp_magic.core.codec import encode
lazy from acp_magic.evaluation.comparison import Comparison
lazy from acp_magic.notebook.live import LiveCards
lazy from acp_magic.notebook.presence import LOST_S, Presence
lazy from acp_magic.notebook.terminal import TerminalView
lazy from acp_magic.notebook.voting import offer_buttons
lazy from acp_magic.recordings.history import HistoryFile
lazy from acp_magic.render.bundle import bundle
lazy from acp_magic.render.markdown import Document

#: A turn that ends sooner than this needs no widget at all.
FIRST_PAINT_S = 0.15


class StaticView(Watcher):
    """One output at the end. With no widget, a notebook run unattended saves no widget state."""

    def __init__(self, runs: Sequence[Run], comparison: Comparison | None) -> None:
        super().__init__()
        self._runs, self._comparison = runs, comparison
        self._options = runs[0].options
        self._handle = DisplayHandle()
        self._reserved = False
        self._events_drawn = 0
        self._first_paint = math.inf if self._options["quiet"] else time.monotonic() + FIRST_PAINT_S

    def reserve_place(self) -> None:
        """For --bg: a thread's output lands in whichever cell runs, but an update does not."""
        if not self._options["quiet"]:
            self._handle.display({"text/plain": "Working in the background…"}, raw=True)
            self._reserved = True

    def show(self, runs: Sequence[Run]) -> float:
        """What the output will need is loaded meanwhile: the parser only if there is time."""
        if self._options["quiet"]:
            return math.inf
        _ = bundle, encode, HistoryFile
        if time.monotonic() < self._first_paint:
            return self._first_paint
        _ = Document
        return math.inf

    def finish(self) -> None:
        """Called once, however the turns ended."""
        if output := self._output():
            if self._reserved:
                self._handle.update(output, raw=True)
            else:
                self._handle.display(output, raw=True)
            self._follow()

    def _events(self) -> int:
        return sum(len(run.turn.events) for run in self._runs)

    def _output(self) -> dict[str, str]:
        self._events_drawn = self._events()
        if self._options["quiet"]:
            return {}
        if self._comparison is not None:
            return self._comparison._repr_mimebundle_()
        reply = self._runs[0].reply
        raises = reply.error is not None and not (
            self._options["no_raise_error"] or self._options["bg"]
        )
        if raises and not (reply.text or reply.turn.tools):
            return {}
        return bundle(reply.card, with_error=not raises)

    def _follow(self) -> None:
        for run in self._runs:
            run.reply.on_amended = self._redraw
        if self._events() > self._events_drawn:  # Late text came while we drew.
            self._redraw()

    def _redraw(self) -> None:
        self._handle.update(self._output(), raw=True)


class PrintedView(StaticView):
    """In a terminal, where several streams at once could not be read."""

    def reserve_place(self) -> None:
        pass

    def finish(self) -> None:
        if output := self._output():
            print(output["text/plain"])


class LiveView(StaticView):
    """Widgets while the turns run, then the static output in their place."""

    def __init__(
        self,
        runs: Sequence[Run],
        comparison: Comparison | None,
        kernel: Any,
        whole_cell: bool,
    ) -> None:
        super().__init__(runs, comparison)
        self._tap, self._whole_cell = tap_of(kernel), whole_cell
        #: The message that ran the cell.
        self._request = kernel.get_parent()
        self._cards: LiveCards | None = None
        self._typed = False
        self._for_buttons: DisplayHandle | None = None

    @property
    def stops_cell(self) -> bool:
        return bool(self._cards and self._cards.all_stopped) and not self._options["bg"]

    def show(self, runs: Sequence[Run]) -> float:
        if self._cards is None:
            if not any(run.waiting for run in runs) and time.monotonic() < self._first_paint:
                return super().show(runs)
            self._open_cards()
        assert self._cards is not None
        if self._cards.presence.was_cleared():
            self._display_again(self._cards.root.bundle)
        return self._cards.refresh()

    def will_ask(self, run: Run) -> bool:
        assert self._cards is not None
        # A text box would wait for the kernel to be idle, so forms are typed in any case.
        presence, is_form = self._cards.presence, isinstance(run.waiting, PendingForm)
        if presence.can_type:
            return is_form or presence.lacks_widgets
        return (is_form or not presence.drawn) and presence.waited_in_vain

    def ask(self, run: Run) -> None:
        assert self._cards is not None
        presence = self._cards.presence
        with presence.until_page_changes() if on_main_thread() else nullcontext():
            if presence.can_type:
                self._typed = True
                super().ask(run)
            elif presence.waited_in_vain:
                _refuse(run)

    def reserve_place(self) -> None:
        self._open_cards()
        self._reserved = True
        if self._options["blind"]:
            self._for_buttons = _empty_output()

    def _open_cards(self) -> None:
        home, targets = self._request["header"]["session"], list(self._comparison or ())
        self._cards = LiveCards(self._tap, home, self._runs, targets)
        self._handle.display(self._cards.root.bundle, raw=True)

    def _display_again(self, data: dict[str, Any]) -> None:
        """In our own cell, whichever is running."""
        self._handle = DisplayHandle()
        place = {"display_id": self._handle.display_id}
        content = {"data": data, "metadata": {}, "transient": place}
        self._tap.send("display_data", content, self._request)

    def finish(self) -> None:
        self._finish_cards()
        race = self._comparison
        if not (race and race.ballot) or self._options["quiet"]:
            return
        if any(reply.status in ANSWERED for reply in race.values()):
            place = self._for_buttons or _empty_output()
            offer_buttons(self._tap, race.ballot, place, self._redraw)

    def _finish_cards(self) -> None:
        if self._cards is None:
            super().finish()
            return
        try:
            self._cards.paint_final()
            output = self._output()
            self._replace_cards(output, self._cards.presence)
            if output:
                self._follow()
        finally:
            self._cards.close(self._output)

    def _replace_cards(self, output: dict[str, str], presence: Presence) -> None:
        is_tidy = not (self._typed and self._whole_cell)
        if output and presence.is_cleared:
            self._display_again(output)
        elif self._reserved or (output and presence.seen and is_tidy):
            self._handle.update(output, raw=True)
        else:
            # A front end that shows no widget may ignore updates too. Clearing also removes what
            # input() left, but would take a line magic's neighbours with it.
            if self._whole_cell:
                clear_output(wait=bool(output))
            else:
                self._handle.update({}, raw=True)
            self._handle = DisplayHandle()
            if output:
                self._handle.display(output, raw=True)


def _empty_output() -> DisplayHandle:
    handle = DisplayHandle()
    handle.display({"text/plain": ""}, raw=True)
    return handle


def _refuse(run: Run) -> None:
    reason = f"No page could take this question for {LOST_S} s, so the answer was no."
    run.mailbox.post(partial(run.add, Notice(reason, passing=True)))
    match run.waiting:
        case PendingPermission() as question:
            run.decide(question, Choice.DENY, "nobody")
        case PendingForm() as form:
            run.fill(form, None)


def choose_view(
    shell: Any, runs: Sequence[Run], comparison: Comparison | None, *, whole_cell: bool
) -> StaticView | TerminalView:
    kernel = getattr(shell, "kernel", None)
    if kernel is None:
        options = runs[0].options
        alone = comparison is None and not (options["quiet"] or options["bg"])
        return TerminalView(runs[0]) if alone else PrintedView(runs, comparison)
    if is_attended(kernel):
        return LiveView(runs, comparison, kernel, whole_cell)
    return StaticView(runs, comparison)
