"""One `%%acp` cell: find its session, run its turn, and show it in the way that fits."""

from typing import Any

from acp_magic.core.options import Options
from acp_magic.notebook.line import Line
from acp_magic.notebook.views import choose_view
from acp_magic.sessions import loop
from acp_magic.sessions.conversation import Cell
from acp_magic.sessions.manager import manager
from acp_magic.sessions.reply import Reply
from acp_magic.sessions.session import checked_prompt
from acp_magic.sessions.targets import parse_target


def prompt_from_cell(
    shell: Any, line: Line, prompt: str, cell: Cell | None, *, whole_cell: bool
) -> Reply:
    options = Options.from_flags(line.options)
    target = None if line.targets is None else parse_target(line.targets)
    checked_prompt(prompt)
    view = choose_view(shell, quiet=options.quiet, whole_cell=whole_cell)
    exchange = manager.conversation(target, options).exchange(prompt, options, cell=cell)
    if options.out:
        shell.user_ns[options.out] = exchange.reply
    try:
        return loop.complete(exchange, view)
    finally:
        view.finish(exchange)
