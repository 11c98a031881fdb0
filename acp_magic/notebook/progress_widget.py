"""Progress in a notebook. Text would stay in a file that was saved meanwhile."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as widgets
from IPython.display import DisplayHandle

from acp_magic.notebook.stand_ins import Root
from acp_magic.notebook.tap import tap_of
from acp_magic.notebook.widget_factory import WidgetFactory
from acp_magic.render.markup import markup

_STYLE = "margin:0;line-height:1.4;font-family:var(--jp-code-font-family, monospace)"


@contextlib.contextmanager
def progress_widget(kernel: Any) -> Iterator[Callable[[str, Any], None]]:
    """Yields what replaces its text."""
    tap, handle = tap_of(kernel), DisplayHandle()
    factory = WidgetFactory(tap)
    with factory.together():
        line = factory.make(widgets.HTML)
        root = Root(tap, line)
    result: Callable[[], dict[str, str]] = dict

    def replace(text: str, work: Any) -> None:
        nonlocal result
        line.value, result = markup(t'<pre style="{_STYLE}">{text}</pre>'), work._repr_mimebundle_

    handle.display(root.bundle, raw=True)
    try:
        yield replace
    finally:
        handle.update({}, raw=True)
        with tap.lock:
            root.end(result)
            factory.close()
