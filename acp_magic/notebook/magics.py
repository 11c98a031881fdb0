"""The magics. Each reads its line and hands over; what they need is imported on first use."""

import sys
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell
from IPython.core.magic import line_cell_magic, line_magic, magics_class, no_var_expand
lazy from pandas import DataFrame

from acp_magic.core import host, options
from acp_magic.notebook.as_typed import AcpLine, body_as_typed, is_assigned
from acp_magic.notebook.completion import make_matcher
from acp_magic.notebook.settings import Settings
lazy from acp_magic.agents.registry import detect_agents
lazy from acp_magic.core.errors import AcpError, BadInput
lazy from acp_magic.core.text import suggestion
lazy from acp_magic.notebook.execution import execute_in
lazy from acp_magic.notebook.export_line import export_by_line
lazy from acp_magic.notebook.failures import Failure
lazy from acp_magic.notebook.line import all_words, parse_line
lazy from acp_magic.notebook.prompting import CellRun
lazy from acp_magic.notebook.recording_line import record_by_line
lazy from acp_magic.render.tables import agents_table, sessions_table
lazy from acp_magic.sessions.check import check_agents
lazy from acp_magic.sessions.conversation import Cell
lazy from acp_magic.sessions.manager import manager
lazy from acp_magic.sessions.summary import metrics_of, summary

_FIX_PROMPT = (
    "This notebook cell failed. Say why in a sentence or two, "
    "then give the whole corrected cell in one Python code block."
)


def _switches(line: str, magic: str, *known: str) -> list[str]:
    words = all_words(line, f"%{magic}")
    for word in words:
        if word not in known:
            takes = f"takes only {', '.join(known)}" if known else "takes no arguments"
            raise BadInput(f"%{magic} {takes}, not {word}.{suggestion(word, known)}")
    return words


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
    failed: tuple[str, Exception] | None = None

    def note_cell(self, info: ExecutionInfo) -> None:
        self.raw_cell, self.cell_id = info.raw_cell or "", info.cell_id
        self.cells_run += 1

    def note_result(self, result: ExecutionResult | None) -> None:
        error = result and (result.error_before_exec or result.error_in_exec)
        if isinstance(error, Exception) and not isinstance(error, AcpError):
            self.failed = self.raw_cell, error

    def _place(self) -> Cell | None:
        return Cell(self.cell_id, self.cells_run) if self.cell_id else None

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
        parsed = parse_line(line, above_cell=cell is not None)
        if cell is not None and parsed.rest.strip():
            raise BadInput(
                f"Words are left over on the %%acp line: {parsed.rest.strip()}\n"
                "The prompt goes on the lines below, or use %acp for one line."
            )
        typed = None if cell is None else body_as_typed(self.raw_cell, line)
        assigned = cell is None and is_assigned(self.raw_cell, line)
        run = CellRun(self.shell, parsed, self._place(), whole_cell=typed is not None)
        result = run.send(parsed.rest if cell is None else typed or cell)
        return result if assigned else None

    acp.__doc__ = (acp.__doc__ or "") + _flags_help()

    @no_var_expand
    @line_magic
    def acp_fix(self, line: str) -> None:
        """Send the last cell that failed, with its traceback and an optional note.

        ::

            %acp_fix
            %acp_fix --to claude,codex --code the dates are day first

        It takes every flag of %%acp.
        """
        parsed = parse_line(line, target_flag="--to")
        if self.failed is None:
            raise BadInput("No cell has failed since acp-magic was loaded.")
        attached = Failure(*self.failed).attachments()
        run = CellRun(self.shell, parsed, self._place(), whole_cell=False, attachments=attached)
        run.send(f"{_FIX_PROMPT}\n\n{parsed.rest}".rstrip())

    @line_magic
    def acp_export(self, line: str) -> None:
        """Write a transcript as a self-contained page or as Markdown.

        ::

            %acp_export everything.html
            %acp_export review.md claude-1
            %acp_export report.html race

        After the path may come a session's id, name or agent, or a variable that holds a reply,
        a comparison or a batch.
        """
        export_by_line(line, self.shell.user_ns)

    @line_magic
    def acp_agents(self, line: str) -> DataFrame:
        """A table of the known agents: which are installed, and how to get the rest.

        ::

            %acp_agents
            %acp_agents --refresh
            %acp_agents --check

        Results are kept for a minute; --refresh looks again. --check starts each installed
        agent, sends it no prompt, and adds whether it is ready and which models it offers.
        """
        switches = _switches(line, "acp_agents", "--refresh", "--check")
        agents = detect_agents(refresh=bool(switches))
        return agents_table(agents, check_agents(agents) if "--check" in switches else None)

    @line_magic
    def acp_sessions(self, line: str) -> DataFrame:
        """A table of the sessions, with their turns, tokens, cost and memory.

        ::

            %acp_sessions
        """
        _switches(line, "acp_sessions")
        return sessions_table(map(summary, manager.sessions()))

    @line_magic
    def acp_metrics(self, line: str) -> DataFrame:
        """A table with a row per turn: times, tokens, cost and tool calls.

        ::

            %acp_metrics
            %acp_metrics --tools

        --tools gives a row per tool call instead, with its permission decision and who made it.
        """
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
        record_by_line(line)

    @line_magic
    def acp_kill(self, line: str) -> None:
        """End sessions and their processes, by id, name or agent.

        ::

            %acp_kill claude-1
            %acp_kill claude
            %acp_kill --all
        """
        if not (words := all_words(line, "%acp_kill")):
            raise BadInput("Say what to end: %acp_kill ID, %acp_kill AGENT or %acp_kill --all")
        if words[0].startswith("-"):
            _switches(line, "acp_kill", "--all")
            ended = manager.kill_all()
        else:
            ended = [session for which in words for session in manager.kill(which)]
        print(f"Ended {', '.join(s.id for s in ended)}." if ended else "There are no sessions.")


def load_ipython_extension(shell: Any) -> None:
    _remove_hooks(shell)
    magics = AcpMagics(shell)
    shell.register_magics(magics)
    shell.events.register("pre_run_cell", magics.note_cell)
    shell.events.register("post_run_cell", magics.note_result)
    shell.input_transformer_manager.token_transformers.append(AcpLine)
    magics.matcher = make_matcher(shell)
    shell.Completer.custom_matchers.append(magics.matcher)
    host.namespace, host.execute = shell.user_ns, lambda code: execute_in(shell, code)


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
    shell.events.unregister("post_run_cell", magics.note_result)
    shell.Completer.custom_matchers.remove(magics.matcher)
    host.namespace = host.execute = None
    shell.input_transformer_manager.token_transformers.remove(AcpLine)
    shell.configurables.remove(magics)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
