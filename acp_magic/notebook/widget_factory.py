"""Making widgets that the tap knows as ours."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as widgets

from acp_magic.notebook.tap import Handler, Tap, new_model_id


class WidgetFactory:
    """Its widgets are closed together."""

    def __init__(self, tap: Tap) -> None:
        self._tap = tap
        self._made: list[Any] = []
        self._shared: dict[type, Any] = {}

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """The widgets made in it share their layout and style models, with no earlier ones.

        A page that is loading hears of new widgets first, and gives up at a missing model.
        """
        with self._tap.lock:
            self._shared = {}
            yield

    def make(self, kind: Any, *arguments: Any, hear: Handler | None = None, **traits: Any) -> Any:
        for name in ("layout", "style"):
            if trait := getattr(kind, name, None):
                if trait.klass not in self._shared:
                    self._shared[trait.klass] = self.make(trait.klass)
                traits[name] = self._shared[trait.klass]
        model_id = traits.setdefault("model_id", new_model_id())
        if hear:  # Before it is made, as a message may come at once.
            self._tap.handlers[model_id] = hear
        self._made.append(kind(*arguments, **traits))
        return self._made[-1]

    def box(self, css_class: str, *children: Any) -> Any:
        return self.make(widgets.VBox, children, _dom_classes=[css_class])

    def button(self, label: str, on_click: Callable[[], None], style: str = "") -> Any:
        def hear(data: dict[str, Any], _: str) -> None:
            if data.get("content", {}).get("event") == "click":
                on_click()

        return self.make(widgets.Button, description=label, button_style=style, hear=hear)

    def send_again(self) -> None:
        """A page misses the changes that are made while it is loading the widgets."""
        for widget in self._made:
            if changing := {"value", "children"} & {*widget.keys}:
                widget.send_state(changing)

    def close(self) -> None:
        while self._made:
            widget = self._made.pop()
            self._tap.handlers.pop(widget.model_id, None)
            widget.close()
