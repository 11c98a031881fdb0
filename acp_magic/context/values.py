"""Describing any Python object, in the way that suits its kind."""

import inspect
from typing import Any

from acp_magic.context import images
from acp_magic.context.attachment import Attachment
from acp_magic.context.fingerprint import Fingerprint
from acp_magic.context.kinds import is_a, is_array, is_table
from acp_magic.context.reprs import MAX_TEXT, bounded_repr, clipped
from acp_magic.context.source import outline_of, source_of
from acp_magic.context.summaries import array_summary, table_summary
from acp_magic.context.tables import table_of
from acp_magic.core.errors import BadInput
from acp_magic.core.text import one_line, well_formed

MAX_REPR = 8_000


def _in_words(value: Any, fingerprint: Fingerprint) -> str:
    if is_table(value):
        table = table_of(value)
        fingerprint.add_table(table)
        return table_summary(table)
    if inspect.isroutine(value) or inspect.isclass(value):
        source = source_of(value)
        fingerprint.note(source or value.__name__)
        return source or outline_of(value)
    fingerprint.add(value)
    if is_array(value):
        return array_summary(value)
    if isinstance(value, str):
        return f"str of {len(value):,} characters:\n{clipped(value, MAX_TEXT - 100)}"
    counted = type(value) in (list, tuple, dict, frozendict, set)
    size = f" of {len(value):,} items" if counted else ""
    return f"{type(value).__name__}{size}: {bounded_repr(value, MAX_REPR)}"


def _described(value: Any, fingerprint: Fingerprint) -> tuple[str, bytes | None]:
    if (figure := images.figure_of(value)) is not None:
        png = images.figure_png(figure)
        images.add_figure(figure, fingerprint)
        return "A Matplotlib figure, attached as an image.", png
    if is_a(value, "PIL.Image", "Image"):
        size = f"{value.width} by {value.height} pixels"
        return f"A PIL image of {size}, attached.", images.picture_png(value, fingerprint)
    return _in_words(value, fingerprint), None


def _portable_digest(name: str, value: object, whole: bool) -> str:
    fingerprint = Fingerprint(whole=whole, portable=True)
    fingerprint.note(name)
    _described(value, fingerprint)
    return fingerprint.digest()


def describe(name: str, value: object, *, whole: bool = False) -> Attachment:
    """`whole` asks for a digest however large the value is."""
    fingerprint = Fingerprint(whole=whole)
    fingerprint.note(name)
    try:
        text, png = _described(value, fingerprint)
        portable = _portable_digest(name, value, whole) if fingerprint.is_local else ""
        look = "" if (figure := images.figure_of(value)) is None else images.look_of(figure)
    except BadInput:
        raise
    except Exception as problem:
        raise BadInput(
            f"{name} cannot be attached, as reading it raised {type(problem).__name__}: "
            f"{one_line(str(problem), 300)}\nMend it, or attach a part of it or its text instead."
        ) from problem
    mime = "image/png" if png else None
    text = well_formed(clipped(text))
    return Attachment(name, text, png, mime, fingerprint.digest(), portable=portable, look=look)
