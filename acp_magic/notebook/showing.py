"""`%acp_show`."""

from collections.abc import Sequence

from IPython.display import display

from acp_magic.core.errors import BadInput
from acp_magic.sessions.store import SessionStore


def show_latest(store: SessionStore, words: Sequence[str]) -> None:
    count = " ".join(words) or "1"
    if not (count.isdecimal() and len(count) < 10 and int(count)):
        raise BadInput(f"%acp_show takes a number of turns, such as 3, not {count!r}.")
    newest_first = {id(result): result for r in store.replies[::-1] for result in [r.part_of or r]}
    if not newest_first:
        raise BadInput("There is nothing to show yet: no turn has ended in this kernel.")
    display(*list(newest_first.values())[: int(count)][::-1])
