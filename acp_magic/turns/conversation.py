"""All that one turn leaves for the next: history, options, process, private copy and grants."""

import os
import threading
from collections import deque
from collections.abc import Callable
from copy import copy

from acp_magic.agents.builtin import with_state
from acp_magic.agents.registry import Registry
from acp_magic.core.errors import AgentExited
from acp_magic.core.options import Options
from acp_magic.core.turn import KERNEL_SERVER
from acp_magic.processes.launch import Extras, Launch
from acp_magic.processes.launcher import Launcher
from acp_magic.recordings.privacy import Privacy
from acp_magic.turns.history import Cell, Entry, History
from acp_magic.turns.mailbox import Mailbox, Stop
lazy from acp_magic.rules import Rule
lazy from acp_magic.tools import Toolbox
lazy from acp_magic.transports.base import Transport
lazy from acp_magic.turns.isolation import Isolation
lazy from acp_magic.workspaces.workspace import Workspace

_REWOUND = ("env", "args", "model", "effort", "add_dirs", "mcp_servers", "wants_sandbox")


class Conversation:
    def __init__(
        self,
        session_id: str,
        launch: Launch,
        isolation: Isolation | None,
        privacy: Privacy,
        agents: Registry,
        new_launcher: Callable[[Launch, str | None], Launcher],
    ) -> None:
        self.id, self.isolation, self.privacy = session_id, isolation, privacy
        self.agents, self.new_launcher = agents, new_launcher
        #: The user's folder. Under --isolate the agent works in a copy of it, at `launch.cwd`.
        self.folder = launch.cwd
        #: The options that stay from turn to turn, and those from before the first turn.
        self.launch = self.first_launch = launch
        self.history = History()
        #: That of the agent's program, if finding the program told it.
        self.version: str | None = None
        self.transport: Transport | None = None
        #: Its process was taken over from another session, and must be reset before a prompt.
        self.reused = False
        #: The rules that "Allow for this session" has granted.
        self.granted: list[Rule] = []
        self.toolbox: Toolbox | None = None
        #: The agent has started, or a turn has been replayed.
        self.started = False
        self.killed = False
        #: The running turn, then those that wait for it.
        self.line: deque[Mailbox] = deque()
        self.lock = threading.RLock()

    @property
    def alive(self) -> bool:
        return self.transport is not None and self.transport.alive

    def killed_error(self) -> AgentExited | None:
        """A new error each time, as each carries its own reply."""
        if not self.killed:
            return None
        agent = self.launch.agent.id
        return AgentExited(
            f"Session {self.id} was killed. Start another with %%acp {agent} "
            f"or acp.manager.spawn({agent!r})."
        )

    def locate_agent(self) -> None:
        """Left until a live turn, as a replay needs no agent installed."""
        if not self.launch.program:
            found = self.agents.first_installed([self.launch.agent.id])
            agent = with_state(found.definition) if self.isolation else found.definition
            self.launch = self.launch._replace(agent=agent, program=found.path or "")
            self.version = found.version

    def launch_with(self, options: Options) -> Launch:
        """Options that are not given stay as they were."""
        launch, args, servers = self.launch, options["args"], options["mcp_servers"]
        sandbox = options["sandbox"] if self.isolation else None
        return launch._replace(
            env={**launch.env, **options["env"]},
            args=launch.args if args is None else args,
            model=options["model"] or launch.model,
            effort=options["effort"] or launch.effort,
            add_dirs=tuple(dict.fromkeys([*launch.add_dirs, *map(str, options["add_dir"])])),
            mcp_servers=launch.mcp_servers if servers is None else servers,
            wants_sandbox=launch.wants_sandbox if sandbox is None else sandbox,
        )

    def keep_launch(self, used: Launch) -> None:
        """For later turns, without the parts that last only one."""
        ours = KERNEL_SERVER if used.tools else None
        servers = {name: server for name, server in used.mcp_servers.items() if name != ours}
        self.launch = used._replace(restrictions=Extras(), mode=None, mcp_servers=servers, tools=())

    def move_into(self, workspace: Workspace, *, confined: bool) -> None:
        root, cwd = str(workspace.root), str(workspace.cwd)
        top = os.path.relpath(root, cwd)
        self.privacy.folders |= {str(workspace.origin): top, root: top, cwd: "."}
        self.launch = self.launch._replace(
            cwd=cwd,
            workspace=root,
            workspace_env=workspace.env,
            sandbox=workspace.sandbox if confined else None,
        )

    def add_live_turn(self, entry: Entry) -> None:
        """Also notes what the process, and the conversation that the agent stores, now know."""
        history, turn = self.history, entry.reply.turn
        history.entries.append(entry)
        if turn.status == "ok" and not turn.prompt.startswith("/"):
            history.unsent = False
        up_to_date = self.alive and history and not history.unsent
        if self.transport and (history.inherited or up_to_date):
            history.stored_as = self.transport.conversation_id or history.stored_as

    def add_adopted_turn(self, entry: Entry) -> None:
        """One from a recording or a worker, which our process took no part in."""
        self.history.entries.append(entry)
        self.launch = entry.launch
        if not self.history.inherited:
            self.history.diverge()
        if self.isolation:
            self.isolation.adopt(entry.reply.turn.changes)

    def rewind(self, cell: Cell) -> tuple[str | None, Callable[[], None]]:
        """Go back to before the cell's last run. Returns a note for the card, and an undo."""
        history, launch, transport = copy(self.history), self.launch, self.transport
        granted, note = self.granted, self.history.rewind(cell)
        if not note or history.inherited:
            return note, lambda: None

        def undo() -> None:
            history.stale |= self.transport is not transport
            self.history, self.granted = history, granted
            self._restore_options(launch)

        entries = self.history.entries
        self.granted = list(entries[-1].granted if entries else ())
        self._restore_options(entries[-1].launch if entries else self.first_launch)
        return note, undo

    def _restore_options(self, earlier: Launch) -> None:
        self.launch = self.launch._replace(**{name: getattr(earlier, name) for name in _REWOUND})

    def join_line(self, mailbox: Mailbox) -> None:
        with self.lock:
            self.line.append(mailbox)

    def leave_line(self, mailbox: Mailbox) -> None:
        with self.lock:
            self.line.remove(mailbox)
            if self.line:
                self.line[0].wake()

    def stop_turns(self, how: Stop) -> None:
        """The last first, so that none begins when the one before it ends."""
        for mailbox in reversed(list(self.line)):
            mailbox.post(how)

    def close(self) -> None:
        """Begin ending its process."""
        with self.lock:
            if self.transport:
                self.transport.stop()

    def retire(self) -> bool:
        """Unless a turn has come, end its process and mark its copy as one to put away."""
        with self.lock:
            if self.line:
                return False
            self.close()
            if self.isolation:
                self.isolation.idle = True
            return True

    def kill(self) -> None:
        self.killed = True
        self.stop_turns(Stop.SESSION_KILLED)
        self.close()
        if self.toolbox:
            self.toolbox.discard()
