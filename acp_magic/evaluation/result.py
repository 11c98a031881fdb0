"""One run of a batch, and what its task started from."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from acp_magic.replies.reply import Reply


class Ground(NamedTuple):
    """What it takes to score a task's answers again, and to know it in another batch."""

    commit: str | None = None
    solution: str | None = None
    setup: str | None = None
    #: A digest of the starting files, without tests and data.
    source: str | None = None
    exclude: tuple[str, ...] = ()
    share: tuple[str, ...] = ()
    hide: tuple[str, ...] = ()
    #: The names of the variables that its check was given, whose values may be secret.
    env: tuple[str, ...] = ()
    #: Digests of its attachments, if it has any, and of its check.
    attached: str | None = None
    check: str | None = None
    #: Its columns whose values JSON cannot hold as they are.
    inexact: tuple[str, ...] = ()
    #: What `upstream.names_of` gave.
    upstream: tuple[str, ...] = ()


class Result(NamedTuple):
    #: Its place in the batch, whenever it finished.
    order: int
    task: Hashable
    #: The task's columns that are the user's own.
    extra: Mapping[str, Any]
    target: str
    repeat: int
    reply: Reply
    retried: int
