"""A batch's progress bar: shown only to a person, and gone from the saved notebook."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

lazy from IPython.display import display
lazy from tqdm import tqdm

from acp_magic.evaluation.batch import Batch
from acp_magic.notebook.tap import is_attended

_REPAINT_S = 0.2


@contextlib.contextmanager
def _line() -> Iterator[Callable[[str], None] | None]:
    """Yields what replaces the line's text; None if nobody is watching."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if kernel := getattr(shell, "kernel", None):
        if handle := is_attended(kernel) and display({"text/plain": ""}, raw=True, display_id=True):
            try:
                yield lambda text: handle.update({"text/plain": text}, raw=True)
            finally:
                handle.update({}, raw=True)
            return
    elif sys.stderr.isatty():
        try:
            yield lambda text: print(f"\r\x1b[K{text.splitlines()[-1]}", end="", file=sys.stderr)
        finally:
            print("\r\x1b[K", end="", file=sys.stderr)
        return
    yield None


@contextlib.contextmanager
def progress_bar(*, hidden: bool = False) -> Iterator[Callable[[Batch], None]]:
    began = due = time.monotonic()
    with contextlib.nullcontext() if hidden else _line() as replace:

        def show(batch: Batch) -> None:
            nonlocal due
            if replace and (time.monotonic() >= due or not len(batch)):
                due = time.monotonic() + _REPAINT_S
                meter = tqdm.format_meter(
                    len(batch), batch.planned, due - began, ncols=78, unit="run"
                )
                replace("\n".join([*batch.notes, meter]))

        yield show
