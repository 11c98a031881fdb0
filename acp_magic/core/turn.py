"""A turn as it stands: the fold of its events, which every view reads."""

from dataclasses import dataclass, field

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.score import Judged
from acp_magic.core.text import drop_end, well_formed

WRITING_KINDS = frozenset({"edit", "delete", "move"})
#: The MCP server that holds our own tools, and how their calls are named.
KERNEL_SERVER = "kernel"
KERNEL_PREFIX = f"mcp__{KERNEL_SERVER}__"
RUN_PYTHON = f"{KERNEL_PREFIX}run_python"
_UNFINISHED = ("pending", "in_progress")
_FIGURES = ("input_tokens", "output_tokens", "cached_tokens", "cost_usd")


class Passage:
    """A run of answer text, or of thought, with nothing in between."""

    def __init__(self, thought: bool) -> None:
        self.thought = thought
        self.chunks: list[str] = []

    @property
    def text(self) -> str:
        return well_formed("".join(self.chunks))

    @property
    def revision(self) -> int:
        return len(self.chunks)


@dataclass
class ToolCall:
    """One use of a tool, merged from all that the agent said about it."""

    id: str
    title: str = ""
    #: read, edit, delete, move, search, execute, fetch, think or other
    kind: str = "other"
    #: pending, in_progress, completed, failed, denied or cancelled
    status: str = "pending"
    #: The agent's own name for the tool.
    name: str | None = None
    command: str | None = None
    url: str | None = None
    paths: list[str] = field(default_factory=list)
    diffs: list[ev.Diff] = field(default_factory=list, repr=False)
    input: object = field(default=None, repr=False)
    output: str = field(default="", repr=False)
    #: allowed, denied or unasked
    decision: str = "unasked"
    decided_by: str | None = None
    #: If a sub-agent made this call, the id of the call that started the sub-agent.
    parent: str | None = None
    revision: int = field(default=0, repr=False, compare=False)

    @property
    def runs_code(self) -> bool:
        return self.kind == "execute" or self.name == RUN_PYTHON

    @property
    def acts(self) -> bool:
        return self.kind in WRITING_KINDS or self.runs_code

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.paths, *(diff.path for diff in self.diffs)]))


Block = Passage | ToolCall | ev.Notice


class Turn:
    #: The user's folder, as a link from the notebook's.
    folder_link = "."
    #: It is what a blind comparison shows, and has no figures.
    is_masked = False

    def __init__(self, agent: str, agent_name: str, prompt: str, cwd: str) -> None:
        self.agent, self.agent_name, self.prompt, self.cwd = agent, agent_name, prompt, cwd
        self.model: str | None = None
        self.events: list[ev.Event] = []
        self.blocks: list[Block] = []
        self.tools: dict[str, ToolCall] = {}
        #: Sub-agents' calls at any depth, by the id of the top-level call above them.
        self.nested: dict[str, list[ToolCall]] = {}
        self.running_tools: set[str] = set()
        self.retractions = 0
        self.plan: list[ev.PlanStep] = []
        self.usage = ev.Usage()
        self.status: ev.Status | None = None
        self.error: AcpError | None = None
        self.sandboxed: bool | None = None
        self.changes: ev.Changed | None = None
        self.check: ev.Checked | None = None
        self.recorded: str | None = None
        self.startup_s: float | None = None
        self.first_token_s: float | None = None
        self.duration_s = 0.0
        self.waiting_s = 0.0
        self._shown_in: dict[str, ToolCall] = {}

    @property
    def text(self) -> str:
        """The answer. Speech on either side of a tool call makes two paragraphs."""
        parts: list[str] = []
        after_tool = False
        for block in self.blocks:
            if isinstance(block, ToolCall):
                after_tool |= not self.is_nested(block)
            elif isinstance(block, Passage) and not block.thought and block.chunks:
                text = block.text
                if parts and after_tool:
                    parts[-1], text = parts[-1].rstrip("\n"), "\n\n" + text.lstrip("\n")
                parts.append(text)
                after_tool = False
        return "".join(parts)

    @property
    def working_s(self) -> float:
        """The agent's own time."""
        return max(self.duration_s - self.waiting_s, 0.0)

    @property
    def judges(self) -> list[Judged]:
        parts = self.check.score.by_name.values() if self.check else ()
        return [part.judged for part in parts if part.judged]

    @property
    def files_changed(self) -> list[str]:
        if self.changes:
            return [diff.path for diff in self.changes.diffs]
        edits = (c for c in self.tools.values() if c.kind in WRITING_KINDS)
        return sorted({path for c in edits if c.status == "completed" for path in c.files})

    def add(self, event: ev.Event) -> None:
        self.events.append(event)
        match event:
            case ev.Text() | ev.Thought():
                self._speak(event)
            case ev.Retracted():
                self._retract(event.length)
            case ev.ToolUpdate():
                self._update_tool(event.id, event.changes)
            case ev.Decision(tool_id, True, by):
                self._update_tool(tool_id, {"decision": "allowed", "decided_by": by})
            case ev.Decision(tool_id, False, by):
                self._update_tool(tool_id, {"decision": "denied", "decided_by": by})
            case ev.Notice(shown=True):
                self.blocks.append(event)
            case ev.Plan():
                self.plan = event.steps
            case ev.Usage():
                for name in _FIGURES:
                    if (amount := getattr(event, name)) is not None:
                        setattr(self.usage, name, (getattr(self.usage, name) or 0) + amount)
            case ev.ModelUsed():
                self.model = event.name
            case ev.Confined():
                self.sandboxed = event.sandboxed
            case ev.Changed():
                self.changes = event
            case ev.Checked():
                self.check = event
            case ev.Recorded():
                self.recorded = event.when
            case ev.Ready():
                self.startup_s = event.at
            case ev.Ended():
                self.status, self.error, self.duration_s = event.status, event.error, event.at
                for tool_id in list(self.running_tools):
                    self._update_tool(tool_id, {"status": "cancelled"})

    def _speak(self, event: ev.Text | ev.Thought) -> None:
        if not event.text:
            return
        if self.first_token_s is None:
            self.first_token_s = event.at
        thought = isinstance(event, ev.Thought)
        last = self.blocks[-1] if self.blocks else None
        if not isinstance(last, Passage) or last.thought != thought:
            self.blocks.append(last := Passage(thought))
        last.chunks.append(event.text)

    def _retract(self, length: int) -> None:
        self.retractions += 1
        for block in reversed(self.blocks):
            if isinstance(block, Passage) and not block.thought:
                length = drop_end(block.chunks, length)

    def is_nested(self, block: Block) -> bool:
        """A call stays among the blocks if its parent was named late, but is drawn under that."""
        return isinstance(block, ToolCall) and block.id in self._shown_in

    def _nest(self, call: ToolCall) -> None:
        if isinstance(call.parent, str) and call.parent in self.tools:
            block = self._shown_in.get(call.parent, self.tools[call.parent])
            if block is not call:
                moved = [call, *self.nested.pop(call.id, ())]
                self.nested.setdefault(block.id, []).extend(moved)
                self._shown_in.update((each.id, block) for each in moved)

    def _update_tool(self, tool_id: str, changes: dict[str, object]) -> None:
        is_new = tool_id not in self.tools
        call = self.tools[tool_id] = ToolCall(tool_id) if is_new else self.tools[tool_id]
        vars(call).update(changes, revision=call.revision + 1)
        if tool_id not in self._shown_in:
            self._nest(call)
        if block := self._shown_in.get(tool_id):
            block.revision += 1
        elif is_new:
            self.blocks.append(call)
        # Agents report a denied call as failed, or leave it open. If it ran anyway, show that.
        if call.decision == "denied" and call.status != "completed":
            call.status = "cancelled" if call.decided_by == "cancel" else "denied"
        if call.status in _UNFINISHED:
            self.running_tools.add(tool_id)
        else:
            self.running_tools.discard(tool_id)
