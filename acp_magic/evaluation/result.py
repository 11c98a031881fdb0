"""One run of a batch."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from acp_magic.replies.reply import Reply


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
