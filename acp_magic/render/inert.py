"""An agent's Markdown as Markdown that is safe in a renderer other than ours."""

import re

from acp_magic.core.text import fenced
lazy from acp_magic.render.markdown import Document

_RISKY = r"<|!(?=\[)|(?<=\])[(:](?! ?(?:https?://|mailto:))|`(?=``)|~(?=~~)"
_RISKY_OR_CODE = re.compile(rf"(?<!`)`(?P<code>[^`\n]+)`(?!`)|{_RISKY}")
_RISK = re.compile(_RISKY)


def _entities(text: str) -> str:
    return re.sub(r"[^\w ]", lambda match: f"&#{ord(match[0])};", text)


def _defuse(match: re.Match[str]) -> str:
    if match["code"] is None:
        return _entities(match[0])
    # Renderers disagree on where a code span ends, so backticks cannot be relied on to shield.
    return f"<code>{_entities(match['code'])}</code>" if _RISK.search(match[0]) else match[0]


def inert_text(text: str) -> str:
    """Tags, images and links other than web links become the characters that spell them."""
    return _RISKY_OR_CODE.sub(_defuse, text)


def inert_markdown(document: Document) -> str:
    """Code blocks are fenced afresh at the margin, where every renderer sees them alike."""
    lines = document.source.split("\n")
    parts, position = [], 0
    for token in document.tokens:
        if token.type in ("fence", "code_block") and token.map:
            parts.append(inert_text("\n".join(lines[position : token.map[0]])))
            parts.append(fenced(token.content, "".join(token.info.split()[:1])))
            position = token.map[1]
    parts.append(inert_text("\n".join(lines[position:])))
    return "\n\n".join(part.strip("\n") for part in parts if part.strip())
