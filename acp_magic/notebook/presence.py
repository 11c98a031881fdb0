"""Whether a page shows a cell's live cards. Pages are reloaded, and outputs are cleared."""

import _thread
import contextlib
import signal
import time
from collections.abc import Iterator
from typing import Any

import ipywidgets as widgets

from acp_magic.notebook.tap import Tap
from acp_magic.notebook.widget_factory import WidgetFactory

#: How long the front end has to say that it drew the cards, before questions go to input().
HANDSHAKE_S = 3.0
#: In the background `input()` cannot take over, so giving up would deny the request.
BACKGROUND_HANDSHAKE_S = 600.0
#: How long a question waits for cards that were lost to come back, before it is denied.
LOST_S = 30
#: Moving a cell also takes its output away for a moment.
_CLEARED_S = 0.3
#: Never sent: it only names a handler for the main thread to run. Windows lacks the first.
_WAKE = getattr(signal, "SIGUSR2", signal.SIGABRT)


class _PageChanged(BaseException):
    """`input()` in a kernel would swallow an `Exception`."""


class Presence:
    """A page says how many views it has of a probe, which is an empty widget among the cards."""

    def __init__(self, tap: Tap, factory: WidgetFactory, home: str, handshake_s: float) -> None:
        self._tap, self._factory, self._home = tap, factory, home
        #: Some page has drawn the widgets, and we heard it say so: clicks will arrive too.
        self.seen = False
        self._views: dict[str, int] = {}
        self._changed_at = time.monotonic()
        self._handshake_ends = self._changed_at + handshake_s
        #: The output was taken away, and has not been displayed again.
        self.is_cleared = False
        self._typing = self._reloaded = False
        # Not the root, which counts as drawn even when it shows only an error.
        self.probes = factory.box("acp-unseen", self._new_probe())
        tap.on_load.append(self._page_loaded)

    @property
    def drawn(self) -> bool:
        return any(self._views.values())

    @property
    def can_type(self) -> bool:
        return self._tap.reaches(self._home) and (self.drawn or not self.seen)

    @property
    def lacks_widgets(self) -> bool:
        return not self.seen and time.monotonic() > self._handshake_ends

    @property
    def waited_in_vain(self) -> bool:
        return time.monotonic() > self._changed_at + LOST_S

    def was_cleared(self) -> bool:
        """True once for each time."""
        due = self.is_cleared and time.monotonic() > self._changed_at + _CLEARED_S
        self.is_cleared &= not due
        return due

    @contextlib.contextmanager
    def until_page_changes(self) -> Iterator[None]:
        """For the main thread. `input()` would wait for ever for a box that is gone."""

        def leave(*_: object) -> None:
            if self._typing:
                self._typing = False
                raise _PageChanged

        previous = signal.signal(_WAKE, leave)
        try:
            with contextlib.suppress(_PageChanged):
                self._typing = True
                yield
                self._typing = False
        finally:
            self._typing = False
            signal.signal(_WAKE, previous or signal.SIG_DFL)

    def close(self) -> None:
        self._tap.on_load.remove(self._page_loaded)

    def _new_probe(self) -> Any:
        return self._factory.make(widgets.HTML, _view_count=0, hear=self._hear)

    def _hear(self, data: dict[str, Any], page: str) -> None:
        if (count := data.get("state", {}).get("_view_count")) is None:
            return
        if self._reloaded and page not in self._views:
            self._factory.send_again()
        self._views[page], self.seen = count, True
        self.is_cleared = not self.drawn
        if self.is_cleared:
            self._note_loss()

    def _page_loaded(self) -> None:
        """It may be a second tab, so each page that still has the cards is made to say so."""
        self._reloaded, self._views = True, {}
        with self._factory.together():
            self.probes.children += (self._new_probe(),)
        self._note_loss()

    def _note_loss(self) -> None:
        self._changed_at = time.monotonic()
        if self._typing:
            _thread.interrupt_main(_WAKE)
