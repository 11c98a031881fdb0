"""A progress bar: shown only to a person, and gone from the saved notebook."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

lazy from tqdm import tqdm

from acp_magic.notebook.tap import is_attended
lazy from acp_magic.evaluation.batch import Batch
lazy from acp_magic.evaluation.progress import Progress
lazy from acp_magic.notebook.progress_widget import progress_widget

_REPAINT_S = 0.2


type Work = Batch | Progress
type Replace = Callable[[str, Work], None]


@contextlib.contextmanager
def _terminal_line() -> Iterator[Replace]:
    try:
        yield lambda text, _: print(f"\r\x1b[K{text.splitlines()[-1]}", end="", file=sys.stderr)
    finally:
        print("\r\x1b[K", end="", file=sys.stderr)


def _line() -> contextlib.AbstractContextManager[Replace | None]:
    """Yields what replaces the line's text; None if nobody is watching."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if kernel := getattr(shell, "kernel", None):
        return progress_widget(kernel) if is_attended(kernel) else contextlib.nullcontext()
    return _terminal_line() if sys.stderr.isatty() else contextlib.nullcontext()


@contextlib.contextmanager
def progress_bar(*, hidden: bool = False) -> Iterator[Callable[[Work], None]]:
    began = due = time.monotonic()
    with contextlib.nullcontext() if hidden else _line() as replace:

        def show(work: Work) -> None:
            nonlocal due
            if replace and (time.monotonic() >= due or len(work) == 0):
                due = time.monotonic() + _REPAINT_S
                meter = tqdm.format_meter(
                    len(work), work.planned or 0, due - began, ncols=78, unit=work.unit
                )
                replace("\n".join([*work.notes, meter]), work)

        yield show
