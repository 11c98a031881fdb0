"""The magics. Each reads its line and hands over; what they need is imported on first use."""

import sys
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell
from IPython.core.magic import line_cell_magic, line_magic, magics_class, no_var_expand

from acp_magic.core import options
from acp_magic.core.errors import BadInput
from acp_magic.core.text import suggestion
from acp_magic.notebook.as_typed import AcpLine, body_as_typed, is_assigned
from acp_magic.notebook.settings import Settings

if TYPE_CHECKING:
    from pandas import DataFrame


def _switches(line: str, magic: str, *known: str) -> list[str]:
    for word in line.split():
        if word not in known:
            takes = f"takes only {', '.join(known)}" if known else "takes no arguments"
            raise BadInput(f"%{magic} {takes}, not {word}.{suggestion(word, known)}")
    return line.split()


def _flags_help() -> str:
    return "".join(
        f"\n    {', '.join(spec.flags)} {spec.metavar or ''}\n        {spec.help}"
        for spec in options.SPECS.values()
    )


@magics_class
class AcpMagics(Settings):  # type: ignore[misc]
    """Drive coding agents from a notebook."""

    raw_cell = ""
    cell_id: str | None = None
    cells_run = 0

    def note_cell(self, info: ExecutionInfo) -> None:
        self.raw_cell, self.cell_id = info.raw_cell or "", info.cell_id
        self.cells_run += 1

    @no_var_expand
    @line_cell_magic
    def acp(self, line: str, cell: str | None = None) -> Any:
        """Send a prompt to an agent, and stream its answer.

        ::

            %%acp claude --out answer
            Why does my groupby drop rows?

            %%acp claude,codex --isolate --check "pytest -q" --out race
            Make the tests pass.

            %acp demo:brief list the files here

        The prompt is sent exactly as typed. A cell continues the conversation of the same agent
        and session name; running it again replaces its earlier turn.

        Flags::
        """
        from acp_magic.notebook.line import parse_line
        from acp_magic.notebook.prompting import CellRun
        from acp_magic.sessions.conversation import Cell

        parsed = parse_line(line)
        if cell is not None and parsed.rest.strip():
            raise BadInput(
                f"Words are left over on the %%acp line: {parsed.rest.strip()}\n"
                "The prompt goes on the lines below, or use %acp for one line."
            )
        typed = None if cell is None else body_as_typed(self.raw_cell, line)
        assigned = cell is None and is_assigned(self.raw_cell, line)
        place = Cell(self.cell_id, self.cells_run) if self.cell_id else None
        run = CellRun(self.shell, parsed, place, whole_cell=typed is not None)
        result = run.send(parsed.rest if cell is None else typed or cell)
        return result if assigned else None

    acp.__doc__ = (acp.__doc__ or "").replace("\n        ", "\n") + _flags_help()

    @line_magic
    def acp_agents(self, line: str) -> "DataFrame":
        """A table of the known agents: which are installed, and how to get the rest.

        ::

            %acp_agents
            %acp_agents --refresh
            %acp_agents --check

        Results are kept for a minute; --refresh looks again. --check starts each installed
        agent, sends it no prompt, and adds whether it is ready and which models it offers.
        """
        from acp_magic.agents.registry import detect_agents
        from acp_magic.render.tables import agents_table
        from acp_magic.sessions.check import check_agents

        switches = _switches(line, "acp_agents", "--refresh", "--check")
        agents = detect_agents(refresh=bool(switches))
        return agents_table(agents, check_agents(agents) if "--check" in switches else None)

    @line_magic
    def acp_sessions(self, line: str) -> "DataFrame":
        """A table of the sessions, with their turns, tokens, cost and memory.

        ::

            %acp_sessions
        """
        from acp_magic.render.tables import sessions_table
        from acp_magic.sessions.manager import manager
        from acp_magic.sessions.summary import summary

        _switches(line, "acp_sessions")
        return sessions_table(map(summary, manager.sessions()))

    @line_magic
    def acp_metrics(self, line: str) -> "DataFrame":
        """A table with a row per turn: times, tokens, cost and tool calls.

        ::

            %acp_metrics
            %acp_metrics --tools

        --tools gives a row per tool call instead, with its permission decision and who made it.
        """
        from acp_magic.sessions.manager import manager
        from acp_magic.sessions.summary import metrics_of

        return metrics_of(manager.replies, tools=bool(_switches(line, "acp_metrics", "--tools")))

    @line_magic
    def acp_record(self, line: str) -> None:
        """Replay turns from a file and record new ones to it, so that Run All needs no agent.

        ::

            %acp_record answers.jsonl
            %acp_record answers.jsonl --mode replay
            %acp_record answers.jsonl --save-earlier
            %acp_record --prune
            %acp_record --off

        --mode auto replays what the file has and records the rest; replay never starts an agent;
        record always asks again. --save-earlier also writes the turns already run. --prune drops
        those that this kernel has not used.
        """
        from acp_magic.notebook.recording_line import act_on

        act_on(line)

    @line_magic
    def acp_kill(self, line: str) -> None:
        """End sessions and their processes, by id, name or agent.

        ::

            %acp_kill claude-1
            %acp_kill claude
            %acp_kill --all
        """
        from acp_magic.sessions.manager import manager

        if not line.split():
            raise BadInput("Say what to end: %acp_kill ID, %acp_kill AGENT or %acp_kill --all")
        if line.lstrip().startswith("-"):
            _switches(line, "acp_kill", "--all")
            ended = manager.kill_all()
        else:
            ended = [session for which in line.split() for session in manager.kill(which)]
        print(f"Ended {', '.join(s.id for s in ended)}." if ended else "There are no sessions.")


def load_ipython_extension(shell: InteractiveShell) -> None:
    _remove_hooks(shell)
    magics = AcpMagics(shell)
    shell.register_magics(magics)
    shell.events.register("pre_run_cell", magics.note_cell)
    shell.input_transformer_manager.token_transformers.append(AcpLine)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    _remove_hooks(shell)
    if sessions := sys.modules.get("acp_magic.sessions.manager"):
        sessions.manager.kill_all()
        sessions.Recording.current = None


def _remove_hooks(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop("AcpMagics", None)
    if magics is None:
        return
    shell.events.unregister("pre_run_cell", magics.note_cell)
    shell.input_transformer_manager.token_transformers.remove(AcpLine)
    shell.configurables.remove(magics)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
