"""Turns that run on a thread of their own, for `submit` and `--bg`."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future

from acp_magic.core.threads import in_background
from acp_magic.turns import loop
from acp_magic.turns.run import Run


class _Cancellable[T](Future[T]):
    """It stays pending until it is done, as a future that is marked as running refuses `cancel`."""

    def running(self) -> bool:
        return not self.done()


def submit[T](runs: Sequence[Run], finish: Callable[[], T]) -> Future[T]:
    """Call `finish`, which runs these turns, on another thread. Cancelling cancels them."""
    future: Future[T] = _Cancellable()

    def cancel_runs(_: object) -> None:
        for run in runs if future.cancelled() else ():
            run.cancel()

    def work() -> T:
        loop.detach()
        return finish()

    def pass_on(done: Future[T]) -> None:
        if future.set_running_or_notify_cancel():
            error = done.exception()
            future.set_exception(error) if error else future.set_result(done.result())

    future.add_done_callback(cancel_runs)
    in_background(work).add_done_callback(pass_on)
    return future
