"""`%acp_show`."""

from collections.abc import Sequence

from IPython.display import display

from acp_magic.core.errors import BadInput
from acp_magic.sessions.store import SessionStore


def show_latest(store: SessionStore, words: Sequence[str]) -> None:
    count = " ".join(words) or "1"
    if not (count.isdecimal() and len(count) < 10 and int(count)):
        raise BadInput(f"%acp_show takes a number of turns, such as 3, not {count!r}.")
    results = {id(result): result for r in store.replies for result in [r.compared or r]}
    if not results:
        raise BadInput("There is nothing to show yet: no turn has ended in this kernel.")
    display(*list(results.values())[-int(count) :])
