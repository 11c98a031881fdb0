"""Hearing the page while a cell is running.

A kernel handles a widget's messages only after the running cell, which is the one waiting for the
click. So we listen ahead of the kernel. We take the messages for our own widgets, answer a page
that has just loaded, and pass everything else on untouched.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar

#: Takes a message's data, and the id of the page that sent it.
type Handler = Callable[[dict[str, Any], str], None]

_OURS = "acp-magic-"
#: A page opens this comm as it loads, to ask for the state of every widget.
_CONTROL = "jupyter.widget.control"


def new_model_id() -> str:
    return _OURS + os.urandom(16).hex()


def is_attended(kernel: Any) -> bool:
    return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))


def tap_of(kernel: Any) -> Tap:
    """It stays once it is in, as a page still writes to widgets that have just been closed."""
    Tap.installed = Tap.installed or Tap(kernel)
    return Tap.installed


def note_cell(kernel: Any, *, running: bool) -> None:
    """The tap goes in with the first cell, so that a reload before the first turn is noticed."""
    if Tap.installed or (kernel is not None and is_attended(kernel)):
        tap = tap_of(kernel)
        with tap.lock:
            tap.cell_is_running = running


class Tap:
    """Handlers run on the kernel's socket thread, so they must return at once."""

    installed: ClassVar[Tap | None] = None

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        #: Held while a message is handled, and by whoever makes or closes widgets.
        self.lock = threading.RLock()
        self.handlers: dict[str, Handler] = {}
        #: Called when a page loads, before it is told of the widgets.
        self.on_load: list[Callable[[], None]] = []
        self.loads = 0
        self.cell_is_running = True
        #: The pages that have spoken since one last loaded; None if none has loaded.
        self._heard: set[str] | None = None
        self._control_ids: set[str] = set()
        stream: Any = getattr(kernel, "shell_stream", False)
        self._stream = stream
        # pyzmq has no public way to read this back. Without it, no click is ever heard.
        self._onward: Any = getattr(self._stream, "_recv_callback", None)
        if self._onward is not None:
            self._stream._recv_callback = self._receive

    def remove(self) -> None:
        Tap.installed = None
        if self._onward is not None:
            self._stream._recv_callback = self._onward

    def reaches(self, page: str) -> bool:
        """A cell's output and `input()` go to the page that ran it, which a reload replaces."""
        return self._heard is None or page in self._heard

    def _receive(self, frames: list[Any]) -> Any:
        session = self.kernel.session
        try:
            # This checks the signature, but does not use it up as reading the content would.
            parts = session.feed_identities(frames, copy=False)[1]
            message = session.deserialize(parts, content=False, copy=False)
            if self._heard is not None:
                self._heard.add(message["header"]["session"])
            is_comm = message["msg_type"] in ("comm_open", "comm_msg", "comm_close")
            comm_id = is_comm and str(session.unpack(message["content"])["comm_id"])
        except ValueError, TypeError, LookupError:
            comm_id = False
        if comm_id:
            message["content"] = session.unpack(message["content"])
            with self.lock:
                if self._take_ours(comm_id, message) or self._take_control(comm_id, message):
                    return None
        return self._onward(frames)

    def _take_ours(self, comm_id: str, message: dict[str, Any]) -> bool:
        data = message["content"].get("data") or {}
        if not comm_id.startswith(_OURS):
            return False
        if data.get("method") == "request_state" and comm_id in self.kernel.comm_manager.comms:
            return False
        if handler := self.handlers.get(comm_id):
            handler(data, message["header"]["session"])
        if data.get("method") == "update":
            # A page holds a widget's next update back until the kernel is idle after this one.
            for state in ("idle", "busy") if self.cell_is_running else ("idle",):
                self.send("status", {"execution_state": state}, message)
        return True

    def _take_control(self, comm_id: str, message: dict[str, Any]) -> bool:
        manager, kind = self.kernel.comm_manager, message["msg_type"]
        if kind == "comm_open" and message["content"].get("target_name") == _CONTROL:
            self._heard, self.loads = {message["header"]["session"]}, self.loads + 1
            for callback in list(self.on_load):
                callback()
            if _CONTROL not in manager.targets:
                return False
            self._control_ids.add(comm_id)
            manager.comm_open(None, None, message)
        elif comm_id not in self._control_ids or comm_id not in manager.comms:
            return False
        elif kind == "comm_msg":
            # The manager would run the hooks for the end of a cell, which close its figures.
            manager.comms[comm_id]._msg_callback(message)
        else:
            self._control_ids.remove(comm_id)
            manager.comm_close(None, None, message)
        return True

    def send(self, kind: str, content: dict[str, Any], parent: dict[str, Any]) -> None:
        self.kernel.session.send(self.kernel.iopub_socket, kind, content, parent=parent)
