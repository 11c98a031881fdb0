"""The buttons under a blind comparison. They outlast its cell."""

from collections.abc import Callable
from functools import partial

import ipywidgets as widgets
from IPython.display import DisplayHandle

from acp_magic.core.errors import AcpError
from acp_magic.core.threads import in_background
from acp_magic.evaluation.blind import Ballot
from acp_magic.notebook.live_style import themed
from acp_magic.notebook.stand_ins import widget_bundle
from acp_magic.notebook.tap import Tap
from acp_magic.notebook.widget_factory import WidgetFactory
from acp_magic.render import styles
from acp_magic.render.markup import Html, markup

_CSS = f"""
.acp-votes > .acp-row {{ {styles.columns(1)}; margin-right:20px }}
.acp-votes > .acp-row:has(> :nth-child(5)) {{ {styles.columns(5)} }}
.acp-votes .jupyter-button {{ width:auto; margin:2px 0; border-radius:6px }}
.acp-votes > :first-child {{ display:none }}
"""


def offer_buttons(
    tap: Tap, ballot: Ballot, place: DisplayHandle, redraw: Callable[[], None]
) -> None:
    """`place` is an output to put them in."""
    factory = WidgetFactory(tap)

    def pick(letter: str) -> None:
        try:
            ballot.pick(letter, None)
        except AcpError as error:
            problem.value = themed(markup(t"{str(error)}"))

    def close() -> None:
        redraw()
        place.update({}, raw=True)
        with tap.lock:
            factory.close()

    with factory.together():
        buttons = (
            factory.button(f"Pick {letter}", partial(_soon, partial(pick, letter)), "primary")
            for letter in ballot.targets
        )
        head = factory.make(widgets.HTML, markup(t"<style>{Html(_CSS)}</style>"))
        row, problem = factory.box("acp-row", *buttons), factory.make(widgets.HTML)
        root = factory.box("acp-votes", head, row, problem)
    ballot.on_vote = close
    place.update(widget_bundle(root.model_id), raw=True)


def _soon(work: Callable[[], None]) -> None:
    """A click's handler must return at once."""
    in_background(work)
