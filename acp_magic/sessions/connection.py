"""A session's process: started when a turn needs one, and replaced when it no longer fits."""

import threading
from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from acp_magic.agents import registry
from acp_magic.agents.transport import transport_class
from acp_magic.core.errors import AgentExited, BadInput
from acp_magic.core.options import Options
from acp_magic.core.turn import KERNEL_SERVER, Turn
from acp_magic.processes.launch import Extras, Launch
from acp_magic.processes.launcher import Launcher
from acp_magic.sessions.conversation import Conversation, message
from acp_magic.transports.base import Sink, Transport

_STAYING = ("env", "args", "model", "effort", "add_dirs", "mcp_servers")


class Connection:
    def __init__(
        self, launch: Launch, conversation: Conversation, notify: Callable[[str, Any], None]
    ) -> None:
        #: The options that stay from turn to turn.
        self.launch = self.first = launch
        self.transport: Transport | None = None
        #: Once set, no process is started again.
        self.refusal: AgentExited | None = None
        self._conversation, self._notify = conversation, notify
        self._second_hand = False
        self._lock = threading.RLock()

    @property
    def alive(self) -> bool:
        return self.transport is not None and self.transport.alive

    def locate(self) -> None:
        """Only a live turn needs the agent to be installed."""
        if not self.launch.program:
            found = registry.first_installed([self.launch.agent.id])
            self.launch = replace(self.launch, agent=found.definition, program=found.path or "")

    def with_options(self, options: Options) -> Launch:
        """What a cell leaves out stays as it was."""
        launch = self.launch
        return replace(
            launch,
            env={**launch.env, **(options.env or {})},
            args=launch.args if options.args is None else options.args,
            model=options.model or launch.model,
            effort=options.effort or launch.effort,
            add_dirs=tuple(dict.fromkeys([*launch.add_dirs, *(options.add_dir or ())])),
            mcp_servers=launch.mcp_servers if options.mcp_config is None else options.mcp_config,
        )

    def go_back_to(self, launch: Launch | None) -> None:
        """Take up the options of an earlier turn; or with None, those from before any."""
        earlier = launch or self.first
        self.launch = replace(self.launch, **{name: getattr(earlier, name) for name in _STAYING})

    def keep_options(self) -> None:
        if self.transport:
            used = self.transport.launch
            servers = {
                n: s for n, s in used.mcp_servers.items() if not used.tools or n != KERNEL_SERVER
            }
            self.launch = replace(
                used, restrictions=Extras(), mode=None, mcp_servers=servers, tools=()
            )

    def take_over(self, other: Connection) -> None:
        """Use its process for a new conversation, which is quicker than starting one."""
        self.transport, other.transport, self._second_hand = other.transport, None, True

    def connect(self, launch: Launch, sink: Sink) -> tuple[Transport, bool]:
        """A transport for this launch, and whether it has yet to say that it is ready."""
        conversation, transport = self._conversation, self.transport
        second_hand, self._second_hand = self._second_hand, False
        if transport and transport.alive and launch == transport.launch and not conversation.stale:
            if not second_hand:
                return transport, False
            if transport.renew(sink):
                transport.launcher.notify = self._notify
                return transport, True
        self.close()
        if resume := conversation.stored_as:
            self.wait_closed()  # Until then it may still be saving the conversation.
        transport = transport_class(launch.agent)(Launcher(launch, resume, self._notify))
        launch.check(resume, transport.by_protocol)
        if launch.agent.asking_env:
            transport.launcher.read_settings(120, threading.Event())
        with self._lock:
            if self.refusal:
                raise self.refusal
            transport.start(sink)
            self.transport = transport
        conversation.stale, conversation.untold = False, bool(conversation) and not resume
        return transport, True

    def send(self, turn: Turn, attachments: Sequence[Any], folder: str, sink: Sink) -> str | None:
        """Returns a note if the conversation had to be restored."""
        conversation, transport = self._conversation, self.transport
        assert transport is not None
        text, note = message(turn.prompt, attachments, folder), None
        if not transport.takes_images and (names := [a.name for a in attachments if a.image]):
            raise BadInput(
                f"{turn.agent_name} cannot take images, such as {names[0]}. Save it as a file "
                "and name that in the prompt, or ask another agent."
            )
        # Behind a transcript, a slash command would not be one.
        if conversation.untold and not turn.prompt.startswith("/"):
            text, note = conversation.before(text), "Earlier turns were restored from a transcript."
            attachments = [*conversation.attachments, *attachments]
        elif transport.launcher.resume and turn.startup_s is not None:
            note = "Resumed the agent's stored conversation."
        if not conversation.inherited:
            conversation.stored_as = None
        images = [(a.mime, b64encode(a.image).decode()) for a in attachments if a.image]
        transport.prompt(text, images, sink)
        return note

    def heard(self, turn: Turn) -> None:
        """After a live turn: note what the process, and what the agent stores, now know."""
        conversation = self._conversation
        if turn.status == "ok" and not turn.prompt.startswith("/"):
            conversation.untold = False
        in_step = self.alive and conversation and not conversation.untold
        if self.transport and (conversation.inherited or in_step):
            conversation.stored_as = self.transport.conversation_id or conversation.stored_as

    def close(self) -> None:
        with self._lock:
            if self.transport:
                self.transport.stop()

    def wait_closed(self) -> None:
        if self.transport:
            self.transport.launcher.wait()
