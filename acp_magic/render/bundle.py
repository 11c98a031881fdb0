"""A finished turn as one output in three formats."""

import re

from acp_magic.core.events import Notice
from acp_magic.core.text import fenced
from acp_magic.core.turn import Block, Passage, Turn
from acp_magic.render import asides, html, plain, wording
from acp_magic.render.budget import LEFT_OUT, Budget
from acp_magic.render.inert import inert_line
from acp_magic.render.markup import Html
lazy from acp_magic.render.markdown import Document

#: One line with nothing that Markdown or HTML could take for markup, such as "Yes." or "42".
_PLAIN = re.compile(r"(?!\d+\.)[^\W_]([^\W_]|[ ,.;?'])*+(?<! )")


def _prose(source: str, turn: Turn) -> tuple[list[Html], str, str]:
    """As HTML, Markdown and text."""
    if _PLAIN.fullmatch(source):  # Loading the parser takes longer than the rest of a short turn.
        return [Html(f"<p>{source}</p>\n")], source, source
    document = Document(source, turn)
    return document.sections, document.inert, document.source.strip("\n")


def bundle(turn: Turn, *, with_error: bool = True, short: bool = False) -> dict[str, str]:
    """`with_error` is for when the error is not about to be raised, and so shown, anyway."""
    plan = plain.plan_lines(turn.plan)
    page: list[str] = []
    markdown = ["\n".join(f"- {inert_line(line)}" for line in plan)]
    text = ["\n".join(plan)]
    budget = Budget()
    #: The calls and thoughts since the last passage or notice.
    foldable: list[tuple[Block, str]] = []

    def add_to_page(*parts: str) -> None:
        page.extend([asides.folded(foldable, turn), *parts])
        foldable.clear()

    def add_aside(block: Block) -> None:
        drawn = budget.aside(asides.aside(block, turn))
        add_to_page(drawn) if isinstance(block, Notice) else foldable.append((block, drawn))
        text.append(plain.block_text(block, turn))
        markdown.append(inert_line(text[-1]))

    for block in list(turn.blocks):
        if not isinstance(block, Passage) or block.thought:
            if not turn.is_nested(block) and budget.admits_aside():
                add_aside(block)
        elif (source := budget.prose(block.text)) and not source.isspace():
            as_html, as_markdown, as_text = _prose(source, turn)
            add_to_page(*as_html)
            markdown.append(as_markdown)
            text.append(as_text)
    if budget.exceeded:
        add_aside(LEFT_OUT)
    add_to_page()
    error = wording.failure(turn) if with_error else ""
    text += plain.outcome_lines(turn)
    markdown += map(inert_line, plain.outcome_lines(turn))
    if error:
        markdown.append(fenced(error))
        text.append(error)
    footer = " · ".join(filter(None, [turn.agent_name, wording.footer(turn)]))
    return {
        "text/html": html.card(turn, page, error, short=short),
        "text/markdown": "\n\n".join(filter(None, [*markdown, f"*{inert_line(footer)}*"])),
        "text/plain": "\n\n".join(filter(None, [*text, footer])),
    }
