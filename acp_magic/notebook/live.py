"""The cards of running turns, as core ipywidgets."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from acp_magic.notebook.tap import Tap
from acp_magic.render import html, styles, wording
from acp_magic.render.pages import Pages
from acp_magic.turns.pending import Choice, Pending, PendingPermission
from acp_magic.turns.run import Phase, Run

REPAINT_S = 0.05
_LONG_STREAM = 40
_QUIET_S = 10
#: How long the front end has to say that it drew the card, before questions go to input().
HANDSHAKE_S = 3.0
BACKGROUND_HANDSHAKE_S = 600.0

_CSS = f"""<style>
.acp-style {{ display:none !important }}
.acp-cards {{ {styles.COLUMNS}; margin-right:20px; overflow:visible }}
.acp-cards > .acp-live {{ {styles.FRAME}; {styles.COLUMN}; overflow:visible }}
.acp-live .widget-html, .acp-live .widget-htmlmath {{ margin:0; min-width:0 }}
.acp-live .widget-html-content, .acp-live .widget-htmlmath-content {{ min-width:0; flex:1 }}
.acp-live .acp-top > :first-child {{ flex:1 }}
.acp-live .jupyter-button {{ width:auto; height:28px; line-height:26px; padding:0 14px;
  margin:8px 8px 0 0; border:1px solid {styles.LINE}; border-radius:6px; box-shadow:none }}
.acp-live .acp-top .jupyter-button {{ height:22px; line-height:20px; padding:0 10px;
  margin:0 0 0 12px; background:transparent }}
.acp-live .acp-question {{ border:1px solid {styles.AMBER}; border-radius:8px; padding:10px 14px;
  margin:2px 0 6px; background:rgba(201,138,11,.06) }}
.acp-live .acp-question .widget-hbox {{ flex-wrap:wrap }}
.acp-live .acp-working {{ animation:acp-pulse 1s ease-in-out infinite }}
@keyframes acp-pulse {{ 50% {{ opacity:.3 }} }}
</style>"""


def _themed(content: str) -> str:
    """Make widget HTML look as the static output will."""
    return content and (
        f'<div class="jp-RenderedHTMLCommon {styles.NO_MATH}" '
        f'style="{styles.PROSE};padding:0">{content}</div>'
    )


class _WidgetFactory:
    """Makes widgets that share their layout and style models, and closes them all afterwards."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._made: list[Any] = []
        self._shared: dict[type, Any] = {}

    def make(self, kind: Any, *arguments: Any, **traits: Any) -> Any:
        for name, trait in kind.class_traits().items():
            if name in ("layout", "style"):
                if trait.klass not in self._shared:
                    self._shared[trait.klass] = trait.klass()
                traits[name] = self._shared[trait.klass]
        self._made.append(kind(*arguments, **traits))
        return self._made[-1]

    def button(self, label: str, on_click: Callable[[], None], style: str = "") -> Any:
        def hear(data: dict[str, Any]) -> None:
            if data.get("content", {}).get("event") == "click":
                on_click()

        model_id = self._tap.listen(hear)
        return self.make(widgets.Button, description=label, button_style=style, model_id=model_id)

    def close(self) -> None:
        for widget in (*reversed(self._made), *self._shared.values()):
            widget.close()


class _Card:
    def __init__(self, run: Run, factory: _WidgetFactory, *, quiet: bool) -> None:
        self._run, self._factory = run, factory
        self._pages = None if quiet else Pages(run.turn, run.reply.privacy)
        self._page_widgets: list[Any] = []
        self._question: Pending | None = None
        self._panel: list[Any] = []
        self._finished = False
        self._header, self._plan = factory.make(widgets.HTML), factory.make(widgets.HTML)
        stop = factory.button("Stop", run.cancel)
        self._top = factory.make(widgets.HBox, [self._header, stop], _dom_classes=["acp-top"])
        self.box = factory.make(widgets.VBox, _dom_classes=["acp-live"])

    @property
    def question_changed(self) -> bool:
        return self._question is not self._run.waiting

    def paint(self, *, with_buttons: bool) -> None:
        run, turn = self._run, self._run.turn
        if self._finished:
            return
        if run.done:  # While others in a comparison go on.
            self._finished, self._question = True, None
            self._header.value = _themed(html.header(turn, turn.status or ""))
            ending = _themed(html.ending(run.reply.card, wording.failure(turn)))
            self._top.children = (self._header,)  # A front end redraws all after a changed child.
            self.box.children = self._top, *self._body(), self._factory.make(widgets.HTML, ending)
            return
        state, doing = "working", run.phase.value
        if run.waiting:
            state, doing = "waiting", "Waiting for you"
        elif run.phase is not Phase.QUEUED:
            doing += f" · {int(run.elapsed_s)} s"
            if run.is_running and run.quiet_s >= _QUIET_S:
                doing += f" · quiet for {int(run.quiet_s)} s"
        self._header.value = _themed(html.header(turn, state, doing))
        if self.question_changed:
            self._question = asked = run.waiting
            self._panel = [self._make_panel(asked)] if isinstance(asked, PendingPermission) else []
        self.box.children = self._top, *self._body(), *(self._panel if with_buttons else ())

    def _body(self) -> list[Any]:
        turn = self._run.turn
        if self._pages is None:
            return []
        # It came from a recording or a worker, or text that was drawn has been taken back.
        if self._pages.turn is not turn or self._pages.retractions != turn.retractions:
            self._pages, self._page_widgets = Pages(turn, self._run.reply.privacy), []
        self._plan.value = _themed(html.plan(self._pages.plan))
        for index, page in enumerate(map(_themed, self._pages.render())):
            if index < len(self._page_widgets):
                self._page_widgets[index].value = page
            else:
                self._page_widgets.append(self._factory.make(widgets.HTMLMath, page))
        return [self._plan, *self._page_widgets]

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
        text = _themed(html.question(question.call, list(map(str, question.grants)), run.turn))
        parts = [factory.make(widgets.HTML, text), factory.make(widgets.HBox, buttons)]
        return factory.make(widgets.VBox, parts, _dom_classes=["acp-question"])


class LiveCards:
    def __init__(self, kernel: Any, runs: Sequence[Run], *, quiet: bool) -> None:
        #: The front end has drawn the widgets, and we heard it say so: clicks will arrive too.
        self.seen = False
        self._tap = Tap(kernel)
        self._factory = _WidgetFactory(self._tap)
        self._cards = [_Card(run, self._factory, quiet=quiet) for run in runs]
        # The probe is a child, as the root counts as drawn even when it shows only an error.
        probe_id = self._tap.listen(lambda _: setattr(self, "seen", True))
        probe = self._factory.make(
            widgets.HTML, _CSS, _view_count=0, _dom_classes=["acp-style"], model_id=probe_id
        )
        boxes = [probe, *(card.box for card in self._cards)]
        root = self._factory.make(widgets.HBox, boxes, _dom_classes=["acp-cards"])
        view = {"version_major": 2, "version_minor": 0, "model_id": root.model_id}
        self.bundle = {"application/vnd.jupyter.widget-view+json": view}
        self._next_paint, self._paints = 0.0, 0
        self._give_up = time.monotonic() + HANDSHAKE_S

    @property
    def buttons_failed(self) -> bool:
        return not self.seen and time.monotonic() > self._give_up

    def wait_longer(self) -> None:
        """In the background `input()` cannot take over, so giving up would deny the request."""
        self._give_up = time.monotonic() + BACKGROUND_HANDSHAKE_S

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
        for card in self._cards:
            card.paint(with_buttons=not self.buttons_failed)

    def close(self) -> None:
        self._tap.close()
        self._factory.close()
