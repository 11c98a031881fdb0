"""Hearing widgets while a cell is running.

A kernel handles a widget's messages only after the running cell, which is the one waiting for
the click. So for the length of a turn we listen ahead of the kernel, take the messages that are
for our own widgets, and pass everything else on untouched.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar

Handler = Callable[[dict[str, Any]], None]


class Tap:
    """Handlers run on the kernel's socket thread, so they must return at once."""

    #: Taps overlap under --bg, so they share one listener, which stays until the last has closed.
    _open: ClassVar[list[Tap]] = []
    _onward: ClassVar[Any] = None
    _lock = threading.Lock()

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._handlers: dict[str, Handler] = {}
        stream: Any = getattr(kernel, "shell_stream", False)
        self._stream = stream
        with self._lock:
            if not self._open:
                # pyzmq has no public way to read this back. Without it, no click is ever heard.
                Tap._onward = getattr(self._stream, "_recv_callback", None)
                if Tap._onward is not None:
                    self._stream._recv_callback = self._receive
            self._open.append(self)

    def listen(self, handler: Handler) -> str:
        """Returns the id to make the widget with. Once it is made, a message may come at once."""
        model_id = os.urandom(16).hex()
        self._handlers[model_id] = handler
        return model_id

    def close(self) -> None:
        with self._lock:
            self._open.remove(self)
            if Tap._onward is not None and not self._open:
                self._stream._recv_callback = Tap._onward

    def _receive(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        try:
            # This checks the signature, but does not use it up as reading the content would.
            parts = session.feed_identities(frames, copy=False)[1]
            message = session.deserialize(parts, content=False, copy=False)
            content = (
                session.unpack(message["content"]) if message["msg_type"] == "comm_msg" else {}
            )
        except ValueError, TypeError, LookupError:
            content = {}
        for tap in list(self._open):
            if handler := tap._handlers.get(content.get("comm_id", "")):
                return handler(content.get("data") or {})
        return Tap._onward(frames)
