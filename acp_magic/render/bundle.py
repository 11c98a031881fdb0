"""A finished turn as one output in three formats."""

import re

from acp_magic.core.events import Notice
from acp_magic.core.text import fenced
from acp_magic.core.turn import Block, Passage, Turn
from acp_magic.render import html, plain, wording
from acp_magic.render.budget import LEFT_OUT, Budget
from acp_magic.render.inert import inert_markdown, inert_text
from acp_magic.render.markup import Html
lazy from acp_magic.render.markdown import Document

#: One line with nothing that Markdown or HTML could take for markup, such as "Yes." or "42".
_PLAIN = re.compile(r"(?!\d+\.)[^\W_]([^\W_]|[ ,.;?'])*+(?<! )")


def _prose(source: str) -> tuple[str, str, str]:
    """As HTML, Markdown and text."""
    if _PLAIN.fullmatch(source):  # Loading the parser takes longer than the rest of a short turn.
        return Html(f"<p>{source}</p>\n"), source, source
    document = Document(source)
    return document.html(), inert_markdown(document), document.source.strip("\n")


def aside_html(block: Block, turn: Turn) -> str:
    """Any block but answer text."""
    match block:
        case Passage():
            return html.thought(block.text)
        case Notice():
            return html.notice(block)
    return "" if turn.is_nested(block) else html.tool(block, turn)


def bundle(turn: Turn, *, with_error: bool = True) -> dict[str, str]:
    """`with_error` is for when the error is not about to be raised, and so shown, anyway."""
    plan = plain.plan_lines(turn.plan)
    page: list[str] = []
    markdown = ["\n".join(f"- {inert_text(line)}" for line in plan)]
    text = ["\n".join(plan)]
    budget = Budget()

    def add_aside(block: Block) -> None:
        page.append(budget.aside(aside_html(block, turn)))
        text.append(plain.block_text(block, turn))
        markdown.append(inert_text(text[-1]))

    for block in list(turn.blocks):
        if not isinstance(block, Passage) or block.thought:
            if not turn.is_nested(block) and budget.admits_aside():
                add_aside(block)
        elif source := budget.prose(block.text):
            for form, part in zip((page, markdown, text), _prose(source), strict=True):
                form.append(part)
    if budget.exceeded:
        add_aside(LEFT_OUT)
    error = wording.failure(turn) if with_error else ""
    page.append(html.ending(turn, error))
    text += plain.outcome_lines(turn)
    markdown += map(inert_text, plain.outcome_lines(turn))
    if error:
        markdown.append(fenced(error))
        text.append(error)
    footer = f"{turn.agent_name} · {wording.footer(turn)}"
    return {
        "text/html": html.card(turn, page),
        "text/markdown": "\n\n".join(filter(None, [*markdown, f"*{inert_text(footer)}*"])),
        "text/plain": "\n\n".join(filter(None, [*text, footer])),
    }
