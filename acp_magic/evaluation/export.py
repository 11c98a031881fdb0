"""Writing a comparison or a batch to a file for other people to read."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path

from acp_magic.core.errors import BadInput
from acp_magic.render import export as pages
from acp_magic.render import export_batch as batch_pages
from acp_magic.sessions.export import (
    Destination,
    destination,
    public_text,
    public_turn,
    redactors_for,
    version_of,
    write,
)
lazy from acp_magic.evaluation.batch import Batch
lazy from acp_magic.evaluation.comparison import Comparison


def export_comparison(comparison: Comparison, path: Destination) -> Path:
    """Write the answers side by side, with their figures, checks and diffs."""
    path = destination(path)
    redactors = redactors_for(comparison.values())
    turns = {public_text(t, redactors): public_turn(r, redactors) for t, r in comparison.items()}
    return write(pages.comparison(turns, [*map(version_of, comparison.values())]), path)


def export_batch(batch: Batch, path: Destination) -> Path:
    """Write the summary, a task-by-agent grid, and every run."""
    path = destination(path)
    if not batch.results:
        raise BadInput("There is nothing to export: no run of this batch finished.")
    redactors = redactors_for(batch.replies)
    public = partial(public_text, redactors=redactors)
    numbers: dict[Hashable, int] = {}
    entries = [
        batch_pages.Entry(
            numbers.setdefault(result.task.name, len(numbers)),
            public(result.task.name),
            public(result.target),
            result.repeat,
            public_turn(result.reply, redactors),
            version_of(result.reply),
        )
        for result in batch.results
    ]
    summary = batch.summary().rename(index=public)
    summary.attrs["verdict"] = public(summary.attrs["verdict"])
    return write(batch_pages.batch(entries, [*map(public, batch.notes)], summary), path)
