"""Hearing widgets while a cell is running.

A kernel handles a widget's messages only after the running cell, which is the one waiting for
the click. So for the length of a turn we listen ahead of the kernel, take the messages that are
for our own widgets, and pass everything else on untouched.
"""

from collections.abc import Callable
from typing import Any

Handler = Callable[[dict[str, Any]], None]

_POLLIN = 1


class Tap:
    """Handlers may run on another thread, so they should only leave a note."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._handlers: dict[str, Handler] = {}
        stream: Any = getattr(kernel, "shell_stream", False)
        self._stream = stream
        # pyzmq has no public way to read this back. Without it, no click is ever heard.
        self._onward = getattr(self._stream, "_recv_callback", None)
        if self._onward is not None:
            self._stream._recv_callback = self._receive

    def listen(self, widget: Any, handler: Handler) -> None:
        self._handlers[widget.model_id] = handler

    def poll(self) -> None:
        """ipykernel 7 reads its socket on a thread of its own; 6 has to be told to."""
        if self._onward is not None and getattr(self._kernel, "shell_channel_thread", None) is None:
            self._stream.flush(_POLLIN)

    def close(self) -> None:
        if self._onward is not None:
            self._stream._recv_callback = self._onward

    def _receive(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        try:
            # This checks the signature, but does not use it up as reading the content would.
            parts = session.feed_identities(frames, copy=False)[1]
            message = session.deserialize(parts, content=False, copy=False)
            content = (
                session.unpack(message["content"]) if message["msg_type"] == "comm_msg" else {}
            )
        except (ValueError, TypeError, LookupError):
            content = {}
        if handler := self._handlers.get(content.get("comm_id", "")):
            return handler(content.get("data") or {})
        assert self._onward is not None
        return self._onward(frames)
