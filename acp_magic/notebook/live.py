"""The cards of running turns, as core ipywidgets.

A front end draws anew all that follows a changed child, so each box here only grows at its end.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from acp_magic.notebook.live_style import HEAD, themed
from acp_magic.notebook.presence import BACKGROUND_HANDSHAKE_S, HANDSHAKE_S, Presence
from acp_magic.notebook.stand_ins import Root
from acp_magic.notebook.tap import Tap
from acp_magic.notebook.widget_factory import WidgetFactory
from acp_magic.render import html, styles, wording
from acp_magic.render.budget import MAX_PROSE
from acp_magic.render.pages import Pages
from acp_magic.turns.pending import Choice, Pending, PendingPermission
from acp_magic.turns.run import Phase, Run
lazy from acp_magic.render.columns import score_table

REPAINT_S = 0.05
_LONG_STREAM = 40
_QUIET_S = 10
#: Characters of new answer in one repaint. A flood is shown late, and does not hold up its turn.
_AT_ONCE = 12_000


def _state(run: Run) -> str:
    return "" if run.done else "waiting" if run.waiting else run.phase.value.lower()


class _Card:
    def __init__(
        self, run: Run, factory: WidgetFactory, stop: Callable[[], None], *, short: bool
    ) -> None:
        self._run, self._factory = run, factory
        #: How fast an answer comes would give its agent away, so a blind card only takes questions.
        self._is_blind = run.options["blind"]
        self._pages = (
            None if run.options["quiet"] or self._is_blind else Pages(run.turn, run.reply.privacy)
        )
        self._page_widgets: list[Any] = []
        self._question: Pending | None = None
        self._panel: list[Any] = []
        self._finished = False
        self._header, self._plan = factory.make(widgets.HTML), factory.make(widgets.HTML)
        self._top = factory.box("acp-top", self._header, factory.button("Stop", stop))
        self._body, self._bottom = factory.box("acp-body"), factory.box("acp-bottom")
        middle = factory.box("acp-short", self._body) if short else self._body
        self.box = factory.box("acp-live", self._top, middle, self._bottom)

    @property
    def question_changed(self) -> bool:
        return self._question is not self._run.waiting

    def paint(self, *, with_buttons: bool) -> None:
        if self._finished:
            return
        self._paint_body()
        if self._run.done and not self._is_blind:  # While others in a comparison go on.
            self._paint_ending()
            return
        self._paint_header()
        if self.question_changed:
            self._question = asked = self._run.waiting
            self._panel = [self._make_panel(asked)] if isinstance(asked, PendingPermission) else []
        self._bottom.children = self._panel if with_buttons else ()

    def _paint_header(self) -> None:
        run = self._run
        state, doing = "working", run.phase.value
        if run.waiting:
            state, doing = "waiting", "Waiting for you"
        elif self._is_blind:
            doing = "Hidden until all have finished"
        elif run.phase is not Phase.QUEUED:
            doing += f" · {int(run.elapsed_s - run.turn.waiting_s)} s"
            if run.is_running and run.quiet_s >= _QUIET_S:
                doing += f" · quiet for {int(run.quiet_s)} s"
        self._header.value = themed(html.header(run.asking, state, doing))

    def _paint_ending(self) -> None:
        turn = self._run.reply.card
        self._finished, self._question = True, None
        self._header.value = themed(html.header(turn, html.state_of(turn)))
        self._top.children, self._bottom.children = (self._header,), ()
        ending = themed(html.ending(turn, wording.failure(turn)))
        self.box.children += (self._factory.make(widgets.HTML, ending),)

    def _paint_body(self) -> None:
        turn = self._run.turn
        if self._pages is None:
            return
        # It came from a recording or a worker, or text that was drawn has been taken back.
        if self._pages.turn is not turn or self._pages.retractions != turn.retractions:
            self._pages = Pages(turn, self._run.reply.privacy)
        self._plan.value = themed(html.plan(self._pages.plan))
        is_last_word = self._run.done or self._run.waiting
        pages = [*map(themed, self._pages.render(MAX_PROSE if is_last_word else _AT_ONCE))]
        for widget, page in zip(self._page_widgets, pages, strict=False):
            widget.value = page
        for page in pages[len(self._page_widgets) :]:
            self._page_widgets.append(self._factory.make(widgets.HTMLMath, page))
        self._body.children = self._plan, *self._page_widgets[: len(pages)]

    def _make_panel(self, question: PendingPermission) -> Any:
        """New buttons for each question, so that a second click cannot answer the next one."""
        factory, run = self._factory, self._run
        buttons = [
            factory.button(
                choice.value,
                partial(run.decide, question, choice),
                "primary" if choice is Choice.ONCE else "",
            )
            for choice in question.choices
        ]
        text = themed(html.question(question.call, list(map(str, question.grants)), run.asking))
        parts = factory.make(widgets.HTML, text), factory.box("acp-choices", *buttons)
        return factory.box("acp-question", *parts)


class LiveCards:
    """`targets` name the runs of a comparison."""

    def __init__(self, tap: Tap, home: str, runs: Sequence[Run], targets: Sequence[str]) -> None:
        self._tap, self._runs, self._targets = tap, runs, targets
        self._factory = factory = WidgetFactory(tap)
        self._stopped: set[Run] = set()
        #: Stop was pressed on the last turn that was running.
        self.all_stopped = False
        self._next_paint, self._paints = 0.0, 0
        handshake_s = BACKGROUND_HANDSHAKE_S if runs[0].options["bg"] else HANDSHAKE_S
        short = len(runs) > styles.MOST_IN_A_ROW
        with factory.together():
            self.presence = Presence(tap, factory, home, handshake_s)
            self._cards = [_Card(r, factory, partial(self._stop, r), short=short) for r in runs]
            self._table = factory.make(widgets.HTML)
            head = factory.make(widgets.HTML, HEAD, _dom_classes=["acp-unseen"])
            row = factory.box("acp-row", *(card.box for card in self._cards))
            everything = factory.box("acp-cards", head, self.presence.probes, self._table, row)
            self.root = Root(tap, everything)

    def _stop(self, run: Run) -> None:
        if not run.done:
            self._stopped.add(run)
            self.all_stopped = all(each.done or each in self._stopped for each in self._runs)
            run.cancel()

    def refresh(self) -> float:
        """Repaint if it is time to, and return when it next will be."""
        began = time.monotonic()
        if began >= self._next_paint or any(card.question_changed for card in self._cards):
            self._paint()
            ended = time.monotonic()
            self._next_paint = ended + max(REPAINT_S, 2 * (ended - began))
        return self._next_paint

    def paint_final(self) -> None:
        """Only after a long stream, whose static output will take a while to appear."""
        if self._paints > _LONG_STREAM:
            self._paint()

    def _paint(self) -> None:
        self._paints += 1
        with self._factory.together():
            for card in self._cards:
                card.paint(with_buttons=not self.presence.lacks_widgets)
            options = self._runs[0].options
            if self._targets and not (options["quiet"] or options["blind"]):
                turns = {t: run.turn for t, run in zip(self._targets, self._runs, strict=True)}
                table = score_table(turns, [*map(_state, self._runs)])
                self._table.value = themed(table["text/html"])

    def close(self, output: Callable[[], dict[str, str]]) -> None:
        """`output` gives what has taken their place."""
        with self._tap.lock:
            self.presence.close()
            self.root.end(output)
            self._factory.close()
