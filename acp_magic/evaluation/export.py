"""Writing a comparison or a batch to a file for other people to read."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path

lazy from pandas import DataFrame, isna

from acp_magic.core.errors import BadInput
from acp_magic.evaluation.result import Result
from acp_magic.recordings.privacy import shared_privacy
from acp_magic.render import export as pages
from acp_magic.render import export_batch as batch_pages
from acp_magic.replies.export import Destination, destination, write
from acp_magic.replies.reply import Reply


def export_comparison(replies: Mapping[str, Reply], path: Destination, attachments: bool) -> Path:
    """Write the answers side by side, with their figures, checks, diffs and earlier turns."""
    path = destination(path)
    shared = shared_privacy(reply.privacy for reply in replies.values())
    conversations = {
        shared.public(target): [
            r.exchange(shared, attachments=attachments) for r in last.conversation
        ]
        for target, last in replies.items()
    }
    return write(pages.comparison(conversations), path)


def _is_blank(value: object) -> bool:
    return isna(value) is True or str(value) == ""


def export_batch(
    results: Sequence[Result],
    has_fetched: Callable[[Result], bool],
    notes: Sequence[str],
    summarise: Callable[[], DataFrame],
    path: Destination,
    attachments: bool,
) -> Path:
    """Write the summary, a task-by-agent grid, and every run."""
    path = destination(path)
    if not results:
        raise BadInput("There is nothing to export: no run of this batch finished.")
    shared = shared_privacy(result.reply.privacy for result in results)
    public = shared.public
    numbers: dict[Hashable, int] = {}
    entries = [
        batch_pages.Entry(
            numbers.setdefault(result.task, len(numbers)),
            public(str(result.task)),
            public(result.target),
            result.repeat,
            result.reply.exchange(shared, attachments=attachments),
            dict(public([(str(k), str(v)) for k, v in result.extra.items() if not _is_blank(v)])),
            has_fetched(result),
        )
        for result in results
    ]
    summary = summarise().rename(index=public)
    summary.attrs["verdict"] = public(summary.attrs["verdict"])
    return write(batch_pages.batch(entries, [*map(public, notes)], summary), path)
