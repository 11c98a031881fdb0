"""An agent's Markdown as Markdown that is safe in a renderer other than ours."""

import re

_RISKY = r"<|!(?=\[)|[(:](?<=\].)(?! ?(?:https?://|mailto:))|`(?=``)|~(?=~~)"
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
    return _RISKY_OR_CODE.sub(_defuse, text) if _RISK.search(text) else text


def inert_line(text: str) -> str:
    """For our own lines, which hold prices and never math."""
    return inert_text(text.replace("$", r"\$"))
