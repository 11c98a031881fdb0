"""Driving one transport through one turn: start the agent, send the prompt, wait for the end."""

import math
import time
from collections.abc import Callable
from functools import partial
lazy from base64 import b64encode

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError, AgentFailed, AgentTimeout, BadInput, LoginRequired
from acp_magic.processes.launch import Launch
from acp_magic.turns.history import message
from acp_magic.turns.mailbox import Stop
from acp_magic.turns.pending import PendingRequests
from acp_magic.turns.run import Cancelled, Phase, Run
lazy from acp_magic.agents.transport import transport_class
lazy from acp_magic.transports.base import Transport

CANCEL_GRACE_S = 2.0
START_UP_S = 120.0
#: After this much silence an agent is asked for a sign of life, and it has as long to give one.
PING_S = 60.0


class Driver:
    _transport: Transport
    _requests: PendingRequests

    def __init__(self, run: Run, launch: Launch) -> None:
        self._run, self._launch, self._conversation = run, launch, run.conversation
        self._name, self._options = launch.agent.name, run.options
        self._start_up_s = min(run.options["stall_timeout"] or START_UP_S, run.options["timeout"])
        self._pinged = -math.inf

    async def drive(self) -> ev.Ended:
        run = self._run
        try:
            if failure := await self._start():
                return failure
            if not run.turn.prompt:
                return ev.Ended("ok")
            self._send()
            return await self._listen()
        except AcpError, Cancelled:
            raise
        except BaseException:
            self._conversation.close()  # Nobody will listen to it any more.
            raise
        finally:
            if run.requests:
                run.requests.clear()

    async def _start(self) -> ev.Ended | None:
        """None once the agent is ready for the prompt."""
        run, history = self._run, self._conversation.history
        run.phase, run.turn.agent_name = Phase.STARTING, self._name
        if note := run.policy.note(self._launch):
            run.add(ev.Notice(note))
        failure = await self._get_ready()
        if failure and failure.status == "failed" and not isinstance(failure.error, LoginRequired):
            could_not_resume = self._transport.launcher.resume and not history.inherited
            if could_not_resume:  # A transcript will do instead.
                history.stored_as = None
                return await self._get_ready()
        return failure

    async def _get_ready(self) -> ev.Ended | None:
        run, conversation = self._run, self._conversation
        run.phase = Phase.STARTING
        self._transport, is_ready = await self._connect()
        deadline = time.monotonic() + self._start_up_s
        self._requests = run.requests = PendingRequests(
            self._transport, run.turn, run.policy, conversation.granted, run.add
        )
        while not is_ready:
            match await self._next(lambda: deadline):
                case ev.Ready():
                    is_ready = True
                case ev.Exited() as exited:
                    return self._died(exited)
                case ev.Ended() as ended:
                    return await self._close(ended)
                case Stop.CANCEL:
                    return await self._close(ev.Ended("cancelled"))
                case None:
                    error = AgentTimeout(
                        f"{self._name} did not start within {self._start_up_s:g} s."
                        f"{self._transport.printed()}\n"
                        f"It may be waiting for a sign-in. {self._launch.agent.login_advice}"
                    )
                    return await self._close(ev.Ended("timeout", error))
        return None

    async def _connect(self) -> tuple[Transport, bool]:
        """A transport for this launch, and whether it is ready already."""
        run, conversation, launch = self._run, self._conversation, self._launch
        history, old = conversation.history, conversation.transport
        reused, conversation.reused = conversation.reused, False
        reusable = old and old.alive and launch == old.launch and not history.stale
        if old and reusable and (not reused or old.renew(run.receive)):
            return old, not reused
        conversation.close()
        if old and history.stored_as:  # Until it has gone, it may be saving the conversation.
            await run.in_thread(lambda _: old.launcher.wait())
        launcher = conversation.new_launcher(launch, history.stored_as)
        transport = transport_class(launch.agent)(launcher)
        launch.check(launcher.resume, transport.by_protocol)
        if launch.agent.asking_env:
            await run.in_thread(partial(launcher.read_settings, self._start_up_s))
        with conversation.lock:
            if error := conversation.killed_error():
                raise error
            transport.start(run.receive)
            conversation.transport = transport
        history.stale, history.unsent = False, bool(history) and not launcher.resume
        return transport, False

    def _send(self) -> None:
        run, transport, history = self._run, self._transport, self._conversation.history
        prompt, attachments, note = run.turn.prompt, list(self._options["attachments"]), None
        if not transport.takes_images and (names := [a.name for a in attachments if a.image]):
            raise BadInput(
                f"{self._name} cannot take images, such as {names[0]}. Save it as a file "
                "and name that in the prompt, or ask another agent."
            )
        text = message(prompt, attachments, self._conversation.folder)
        # Behind a transcript, a slash command would be taken for plain text.
        if history.unsent and not prompt.startswith("/"):
            text, note = history.before(text), "Earlier turns were restored from a transcript."
            attachments[:0] = history.attachments
        elif transport.launcher.resume and run.turn.startup_s is not None:
            note = "Resumed the agent's stored conversation."
        if not history.inherited:
            history.stored_as = None
        images = [(a.mime, b64encode(a.image).decode()) for a in attachments if a.image]
        transport.prompt(text, images, run.receive)
        run.phase, run.sent = Phase.RUNNING, True
        if note:
            run.add(ev.Notice(note, passing=True))

    async def _listen(self) -> ev.Ended:
        while True:
            match await self._next(lambda: self._deadline()[0]):
                case ev.Ended() as ended if self._must_close(ended):
                    return await self._close(ended)
                case ev.Ended() as ended:
                    return self._unless_empty(ended)
                case ev.Exited() as exited:
                    return self._died(exited)
                case Stop.CANCEL:
                    return await self._cancel(ev.Ended("cancelled"))
                case None if reason := self._overdue():
                    timeout = AgentTimeout(f"{self._name} {reason}")
                    return await self._cancel(ev.Ended("timeout", timeout))

    def _overdue(self) -> str | None:
        """Why the turn has timed out, if it has. Sends a ping if one is due."""
        due, reason = self._deadline()
        if time.monotonic() < due:  # The agent has just been heard from.
            return None
        if reason is None:
            self._pinged = time.monotonic()
            self._transport.ping()
        return reason

    async def _cancel(self, outcome: ev.Ended) -> ev.Ended:
        """Ask the agent to stop, and end its process if it does not."""
        self._run.phase, deadline = Phase.CANCELLING, time.monotonic() + CANCEL_GRACE_S
        self._transport.cancel()
        self._requests.clear()
        while True:
            match await self._next(lambda: deadline):
                case ev.Exited():
                    return outcome
                case ev.Ended() as ended if not self._must_close(ended):
                    return outcome
                case ev.Ended() | None:
                    return await self._close(outcome)

    async def _close(self, outcome: ev.Ended) -> ev.Ended:
        self._run.phase = Phase.CLOSING
        self._transport.stop()
        self._requests.clear()
        while not isinstance(await self._next(), ev.Exited):
            pass
        return outcome

    async def _next(self, deadline: Callable[[], float] = lambda: math.inf) -> object:
        """Add routine events to the turn. Returns the next that changes its course, or None."""
        run, requests = self._run, self._requests
        while True:
            match event := await run.mailbox.receive(deadline):
                case ev.Ended() | ev.Exited() | None:
                    return event
                case Stop.CANCEL:
                    run.cut_short = True
                    return event
                case Stop.SESSION_KILLED:
                    pass  # The process's exit event will end the turn.
                case ev.PermissionRequest() | ev.FormRequest() if run.phase is Phase.RUNNING:
                    requests.receive(event)
                case ev.PermissionRequest() | ev.FormRequest():
                    requests.refuse(event, "cancel")
                case ev.RequestWithdrawn():
                    requests.drop(event.id)
                case _:
                    run.add(event)
                    if isinstance(event, ev.Ready):
                        return event
                    if isinstance(event, ev.ToolUpdate) and event.changes.get("status") == "failed":
                        requests.explain_failure(event.id)

    def _deadline(self) -> tuple[float, str | None]:
        """When the turn is next overdue, and why. With no reason, it is only time for a ping."""

        def overdue(at: float, what: str, seconds: float, flag: str) -> tuple[float, str]:
            return at, f"{what} {seconds:g} s. To wait longer, raise {flag}."

        run, limit, stall = self._run, self._options["timeout"], self._options["stall_timeout"]
        if run.waiting:
            return math.inf, None
        end = run.began + run.turn.waiting_s + limit
        too_long = overdue(end, "was still working after", limit, "--timeout")
        if run.turn.running_tools or not self._transport.streams:
            return too_long
        # Thinking, sleeping and waiting out a rate limit are all silent, so we have to ask.
        heard = max(self._transport.last_heard, self._requests.last_emptied)
        too_quiet: tuple[float, str | None] = heard + PING_S, None
        if stall:
            too_quiet = overdue(heard + stall, "was silent for", stall, "--stall-timeout")
        elif self._pinged > heard:
            due = self._pinged + PING_S
            too_quiet = overdue(due, "gave no sign of life for", 2 * PING_S, "--stall-timeout")
        return too_long if end < too_quiet[0] else too_quiet

    def _must_close(self, ended: ev.Ended) -> bool:
        """A new sign-in is seen only by a new process."""
        return self._transport.launcher.stopping or isinstance(ended.error, LoginRequired)

    def _died(self, exited: ev.Exited) -> ev.Ended:
        return ev.Ended("failed", self._conversation.killed_error() or exited.error, at=exited.at)

    def _unless_empty(self, ended: ev.Ended) -> ev.Ended:
        turn = self._run.turn
        if ended.status != "ok" or turn.tools or turn.text.strip() or turn.prompt.startswith("/"):
            return ended
        reason = f"{self._name} ended its turn without an answer.{self._transport.printed()}"
        return ev.Ended("failed", AgentFailed(reason), at=ended.at)
