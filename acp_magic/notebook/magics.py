"""The magics. Each reads its line and hands over; what they need is imported on first use."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from IPython.core.completer import context_matcher
from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult
from IPython.core.magic import line_cell_magic, line_magic, magics_class, no_var_expand
lazy from pandas import DataFrame

from acp_magic.core import flags
from acp_magic.core.errors import AcpError, BadInput
from acp_magic.core.flags import Flag
from acp_magic.core.options import FLAGS
from acp_magic.notebook import tap
from acp_magic.notebook.as_typed import AcpLine, body_as_typed, is_assigned
from acp_magic.notebook.line import parse_arguments, parse_line
from acp_magic.notebook.settings import Settings
from acp_magic.sessions.store import SessionStore
lazy from acp_magic.notebook.completion import complete
lazy from acp_magic.notebook.execution import execute_in
lazy from acp_magic.notebook.exporting import export
lazy from acp_magic.notebook.failures import Failure
lazy from acp_magic.notebook.prompting import Prompter
lazy from acp_magic.notebook.recording import record
lazy from acp_magic.notebook.showing import show_latest
lazy from acp_magic.render.tables import agents_table, sessions_table
lazy from acp_magic.sessions.readiness import check_agents
lazy from acp_magic.sessions.summary import metrics_of, summary
lazy from acp_magic.turns.history import Cell

_FIX_PROMPT = (
    "This notebook cell failed. Say why in a sentence or two, "
    "then give the whole corrected cell in one Python code block."
)


def _help_for(declared: Mapping[str, Flag]) -> str:
    return "\n\nFlags::\n" * bool(declared) + "".join(
        f"\n    {', '.join(flag.spellings)} {flag.metavar}\n        {flag.help}"
        for flag in declared.values()
    )


def _small_magic(*, takes_words: bool = False, **declared: Flag) -> Callable[[Any], Any]:
    """Declares a line magic's flags, for parsing, `?` and completion. Each becomes a keyword."""

    def decorate(method: Any) -> Any:
        def magic(self: Any, line: str) -> Any:
            words, given = parse_arguments(line, declared, f"%{method.__name__}")
            if words and not takes_words:
                raise BadInput(f"%{method.__name__} takes no argument {words[0]}.")
            return method(self, *words, **given)

        magic.__name__, magic.__doc__ = method.__name__, method.__doc__ + _help_for(declared)
        vars(magic)["flags"] = declared
        return line_magic(magic)

    return decorate


@magics_class
class AcpMagics(Settings):  # type: ignore[misc]
    """Drive coding agents from a notebook."""

    raw_cell = ""
    cell_id: str | None = None
    cells_run = 0
    failed: tuple[str, Exception] | None = None

    def __init__(self, shell: Any, store: SessionStore) -> None:
        self.store = store  # First, as the settings from the config file go into it.
        super().__init__(shell)

    @cached_property
    def _prompter(self) -> Prompter:
        return Prompter(self.shell, self.store)

    def note_cell(self, info: ExecutionInfo) -> None:
        self.raw_cell, self.cell_id = info.raw_cell or "", info.cell_id
        self.cells_run += 1
        tap.note_cell(getattr(self.shell, "kernel", None), running=True)
        self.store.recorder.cell = self.cell_id, self.raw_cell, self.cells_run
        if deleted := (info.cell_meta or {}).get("deletedCells"):
            self.store.recorder.forget_cells(deleted)

    def note_result(self, result: ExecutionResult | None) -> None:
        tap.note_cell(getattr(self.shell, "kernel", None), running=False)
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
        """
        parsed = parse_line(line, above_cell=cell is not None)
        if cell is not None and parsed.rest.strip():
            raise BadInput(
                f"Words are left over on the %%acp line: {parsed.rest.strip()}\n"
                "The prompt goes on the lines below, or use %acp for one line."
            )
        typed = None if cell is None else body_as_typed(self.raw_cell, line)
        assigned = cell is None and is_assigned(self.raw_cell, line)
        prompt = parsed.rest if cell is None else typed or cell
        result = self._prompter.send(parsed, prompt, self._place(), whole_cell=typed is not None)
        return result if assigned else None

    acp.__doc__ = (acp.__doc__ or "") + _help_for(FLAGS)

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
        prompt = f"{_FIX_PROMPT}\n\n{parsed.rest}".rstrip()
        self._prompter.send(parsed, prompt, self._place(), attachments=attached)

    @_small_magic(takes_words=True)
    def acp_show(self, *words: str) -> None:
        """Draw the latest turn again, or the latest N, in a form that is saved.

        ::

            %acp_show
            %acp_show 3

        A comparison or a batch counts as one.
        """
        show_latest(self.store, words)

    @_small_magic(
        takes_words=True,
        no_attachments=Flag("--no-attachments", "Leave out what --with sent."),
    )
    def acp_export(self, *words: str, no_attachments: bool = False) -> None:
        """Write a transcript as a self-contained page or as Markdown.

        ::

            %acp_export everything.html
            %acp_export review.md claude-1
            %acp_export report.html race

        After the path may come a session's id, name or agent, or a variable that holds a reply,
        a comparison or a batch, or the result of --bg.
        """
        export(self.store, list(words), self.shell.user_ns, attachments=not no_attachments)

    @_small_magic(
        refresh=Flag("--refresh", "Look again. Otherwise results are kept for a minute."),
        check=Flag("--check", "Start each one, and add whether it is ready and its models."),
    )
    def acp_agents(self, refresh: bool = False, check: bool = False) -> DataFrame:
        """A table of the known agents: which are installed, and how to get the rest.

        ::

            %acp_agents --check
        """
        found = self.store.agents.detect(refresh=refresh or check)
        return agents_table(found, check_agents(found, self.store.agents) if check else None)

    @_small_magic()
    def acp_sessions(self) -> DataFrame:
        """A table of the sessions, with their turns, tokens, cost and memory.

        ::

            %acp_sessions
        """
        return sessions_table(map(summary, self.store.sessions()))

    @_small_magic(tools=Flag("--tools", "A row per tool call, with its decision and who made it."))
    def acp_metrics(self, tools: bool = False) -> DataFrame:
        """A table with a row per turn: times, tokens, cost and tool calls.

        ::

            %acp_metrics --tools
        """
        return metrics_of(self.store.replies, tools=tools)

    @_small_magic(
        takes_words=True,
        mode=Flag(
            "--mode auto|replay|record",
            "Replay what the file has and record the rest; never start an agent; always ask again.",
            flags.word,
        ),
        save_earlier=Flag("--save-earlier", "Also write the turns that have already run."),
        prune=Flag("--prune", "Drop this notebook's turns that this kernel has not used."),
        everyones=Flag("--all", "With --prune: whichever notebook they belong to."),
        off=Flag("--off", "Stop recording."),
    )
    def acp_record(self, *paths: str, **given: Any) -> None:
        """Replay turns from a file and record new ones to it, so that Run All needs no agent.

        ::

            %acp_record answers.jsonl
            %acp_record answers.jsonl --mode replay
        """
        record(self.store, list(paths), **given)

    @_small_magic(takes_words=True, everything=Flag("--all", "End every session."))
    def acp_kill(self, *words: str, everything: bool = False) -> None:
        """End sessions and their processes, by id, name or agent.

        ::

            %acp_kill claude-1
            %acp_kill claude
        """
        if bool(words) == everything:
            raise BadInput("Say what to end: %acp_kill ID, %acp_kill AGENT or %acp_kill --all")
        store = self.store
        if everything:
            ended = ", ".join(session.id for session in store.kill_all())
            print(f"Ended {ended}." if ended else "There are no sessions.")
        for word in words:
            ended = ", ".join(session.id for session in store.kill(word))
            print(f"Ended {ended}." if ended else f"{word} had already ended.")


def load(shell: Any, store: SessionStore) -> None:
    unload(shell)
    magics = AcpMagics(shell, store)
    shell.register_magics(magics)
    shell.events.register("pre_run_cell", magics.note_cell)
    shell.events.register("post_run_cell", magics.note_result)
    shell.input_transformer_manager.token_transformers.append(AcpLine)
    magics.matcher = context_matcher(identifier="acp_magic")(lambda at: complete(shell, store, at))
    shell.Completer.custom_matchers.append(magics.matcher)
    store.settings.namespace = shell.user_ns
    store.settings.notebook_folder = shell.starting_dir
    paths = (str(shell.user_ns.get(name)) for name in ("__vsc_ipynb_file__", "__session__"))
    store.recorder.notebook = next((path for path in paths if path.endswith(".ipynb")), None)
    store.settings.execute = lambda code: execute_in(shell, code)


def unload(shell: Any) -> None:
    magics = shell.magics_manager.registry.pop("AcpMagics", None)
    if magics is None:
        return
    if tap.Tap.installed:
        tap.Tap.installed.remove()
    shell.events.unregister("pre_run_cell", magics.note_cell)
    shell.events.unregister("post_run_cell", magics.note_result)
    shell.Completer.custom_matchers.remove(magics.matcher)
    magics.store.settings.namespace = magics.store.settings.execute = None
    magics.store.recorder.cell = None
    shell.input_transformer_manager.token_transformers.remove(AcpLine)
    shell.configurables.remove(magics)
    for kind, names in magics.magics.items():
        for name in names:
            shell.magics_manager.magics[kind].pop(name, None)
