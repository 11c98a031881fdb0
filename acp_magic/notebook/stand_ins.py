"""Finished output, for a page that was loaded from a notebook saved while its cell was running.

Such a page has only the id of the live widget, and hears no more output of that cell. So when a
page loads, the latest widgets that have ended are made again, holding what took their place.
"""

from collections import deque
from collections.abc import Callable
from functools import cache
from typing import Any

import ipywidgets as widgets

from acp_magic.notebook.tap import Tap
from acp_magic.notebook.widget_factory import WidgetFactory

_KEPT = 8
_NOT_SAVED = "The page was reloaded, so this is not saved. %acp_show draws it again."


def widget_bundle(model_id: str) -> dict[str, Any]:
    view = {"version_major": 2, "version_minor": 0, "model_id": model_id}
    return {"application/vnd.jupyter.widget-view+json": view}


class Root:
    """The root of some live widgets, which can outlast them."""

    def __init__(self, tap: Tap, content: Any) -> None:
        self._loads = tap.loads
        self._tap, self._factory = tap, WidgetFactory(tap)
        self._root = self._factory.box("acp-root", content)
        self._model_id = self._root.model_id
        self._output: Callable[[], dict[str, str]] = dict
        self._shown: object = None
        self.bundle = widget_bundle(self._model_id)

    def end(self, output: Callable[[], dict[str, str]]) -> None:
        self._output, latest = output, _latest(self._tap)
        if self._tap.loads > self._loads:
            self.show()
        else:
            self.close()
        latest.append(self)
        if len(latest) > _KEPT:
            latest.popleft().close()

    def show(self) -> None:
        shown = [data, {"text/plain": _NOT_SAVED}] if (data := self._output()) else []
        outputs = [{"output_type": "display_data", "data": d, "metadata": {}} for d in shown]
        if outputs != self._shown:
            with self._factory.together():
                self._root = self._root or self._factory.make(widgets.VBox, model_id=self._model_id)
                self._root.children = [self._factory.make(widgets.Output, outputs=outputs)]
            self._shown = outputs

    def close(self) -> None:
        self._factory.close()
        self._root = self._shown = None


@cache
def _latest(tap: Tap) -> deque[Root]:
    latest = deque[Root]()

    def show_all() -> None:
        for root in latest:
            root.show()

    tap.on_load.append(show_all)
    return latest
