"""An agent's Markdown as inert HTML: nothing in it runs, loads or restyles the page.

Styles are inline and free of CSS variables, as that is what survives in an untrusted notebook.
"""

import re
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Any

from acp_magic.core.markdown import MASK, code_block, masked, parsed, pieces, unmasked
from acp_magic.core.text import fenced, printable
from acp_magic.core.turn import Turn
from acp_magic.render import code, links, styles
from acp_magic.render.inert import inert_text
from acp_magic.render.markup import Html, breakable, markup
lazy from acp_magic.render import math

#: The browser lays out each later section only when it is scrolled to.
_SECTION = 16_000
#: Coloured code is most of a page's elements, and JupyterLab freezes while it scans them all.
_HIGHLIGHTED_UP_TO, _HIGHLIGHTED_BLOCKS = 60_000, 200
#: Past this, headings and code have less style, which would be half of the output's size.
_STYLED_UP_TO = 200_000
_HEADING_SIZES = {"H1": "1.35em", "H2": "1.2em", "H3": "1.08em"}
_CELL = "max-width:none;padding:.3em 1em .3em .6em"
#: Without this, a narrow card would wrap a sentence in a cell after every word.
_WORDY_CELL, _WORDY = "min-width:14em", 40
_is_special = re.compile(rf"[&<>/{MASK}\x00-\x1f\x7f-\x9f]").search
_EMPTY = {"SoftBreak": "\n", "HardBreak": "<br>\n", "Rule": "<hr>\n"}
_BARE_HEADING = "<p><b>", "</b></p>\n"
_TAGS = {
    "Paragraph": ("<p>", "</p>\n"),
    "HtmlBlock": ("<p>", "</p>\n"),
    "Item": ("<li>", "</li>\n"),
    "Emphasis": ("<em>", "</em>"),
    "Strong": ("<strong>", "</strong>"),
    "Strikethrough": ("<s>", "</s>"),
    "TableHead": ("<thead><tr>", "</tr></thead><tbody>\n"),
    "TableRow": ("<tr>", "</tr>\n"),
    "Table": (
        '<div style="overflow-x:auto;margin:0 0 .9em">'
        '<table style="margin:0;table-layout:auto;font-size:.95em">',
        "</tbody></table></div>\n",
    ),
    "BlockQuote": (
        f'<blockquote style="margin:0 0 .7em;padding:0 1em;border-left:3px solid {styles.LINE}">\n',
        "</blockquote>\n",
    ),
}


@cache
def _heading(level: str) -> tuple[str, str]:
    tag, size = level.lower(), _HEADING_SIZES.get(level, "1em")
    style = f"font-size:{size};font-weight:600;margin:.7em 0 .4em"
    # They are no sections of the notebook.
    return f'<{tag} style="{style}" class="jp-toc-ignore">', f"</{tag}>\n"


def _list(start: int | None) -> tuple[str, str]:
    if start is None:
        return "<ul>\n", "</ul>\n"
    return "<ol>\n" if start == 1 else f'<ol start="{start}">\n', "</ol>\n"


def _section(parts: list[str], *, deferred: bool) -> Html:
    html = "".join(parts)
    if not deferred:
        return Html(html)
    lines = html.count("\n") + len(html) // 200
    style = f"content-visibility:auto;contain-intrinsic-height:auto {lines}em"
    return Html(f'<div style="{style}">{html}</div>')


def _as_typed(text: str) -> str:
    return breakable(unmasked(text)) if _is_special(text) else text


class Document:
    """Markdown parsed once, for all the forms that it is wanted in."""

    def __init__(self, text: str, turn: Turn) -> None:
        self.source, self._turn = printable(text), turn
        self._masked = masked(self.source)
        self._events = parsed(self._masked)
        #: Each block of code: where it is in the masked text, and the same at the margin.
        self._code: list[tuple[int, int, str]] = []
        self._closing: list[str] = []
        self._alignments: tuple[str, ...] = ()
        self._cells = self._links = 0
        self.sections = list(self._sections())

    @property
    def html(self) -> Html:
        return Html("".join(self.sections))

    @property
    def inert(self) -> str:
        """As Markdown. Code is fenced afresh at the margin, where every renderer sees it alike."""
        encoded, parts, position = self._masked.encode(), [], 0
        for start, end, block in [*self._code, (len(encoded), 0, "")]:
            before = unmasked(encoded[position:start].decode())
            # What is left of the block's first line is the margin of a list or a quotation.
            before = before.rpartition("\n")[0] if block else before
            parts += [inert_text(before).strip("\n"), block]
            position = end
        return "\n\n".join(part for part in parts if part.strip())

    def _sections(self) -> Iterator[Html]:
        """This loop is most of the time that a long answer takes, so it makes few calls."""
        parts: list[str] = []
        closing, begun_at = self._closing, 0
        for event, span in self._events:
            if "Text" in event:
                text = event["Text"]
                parts.append(self._text(text) if _is_special(text) else text)
            elif "End" in event:
                parts.append(closing.pop())
                self._links -= event["End"] in ("Link", "Image")
            elif "Start" not in event:
                parts.append(self._leaf(event))
            else:
                if not closing and span["start"] - begun_at > _SECTION:
                    yield _section(parts, deferred=begun_at > 0)
                    parts, begun_at = [], span["start"]
                start = event["Start"]
                if "CodeBlock" in start:
                    parts.append(self._code_block(start, span))
                else:
                    tags = (type(start) is str and _TAGS.get(start)) or self._tags(start, span)
                    parts.append(tags[0])
                    closing.append(tags[1])
        yield _section(parts, deferred=begun_at > 0)

    def _text(self, text: str) -> str:
        parts = [*map(printable, pieces(text))]  # A character reference can spell anything.
        parts[::2], parts[1::2] = map(breakable, parts[::2]), map(self._revealed, parts[1::2])
        return "".join(parts)

    def _leaf(self, event: Any) -> str:
        if "Code" in event:
            return f"<code>{_as_typed(event['Code'])}</code>"
        if "TaskListMarker" in event:
            return "☑ " if event["TaskListMarker"] else "☐ "
        return _EMPTY[event] if type(event) is str else _as_typed(*event.values())

    def _tags(self, start: Any, span: Any) -> tuple[str, str]:
        match start:
            case "TableCell":
                return self._cell(span["end"] - span["start"])
            case {"Heading": {"level": level}}:
                return _heading(level) if span["start"] <= _STYLED_UP_TO else _BARE_HEADING
            case {"List": first}:
                return _list(first)
            case {"Table": alignments}:
                self._alignments, self._cells = alignments, 0
                return _TAGS["Table"]
            # An image is a link, because merely loading it would tell its host what the URL holds.
            case {"Link": link} | {"Image": link}:
                mailto = "mailto:" * (link["link_type"] == "Email")
                opening, closing = self._link(mailto + unmasked(link["dest_url"]))
                self._links += 1
                return opening, " (image)" * ("Image" in start) + closing
        return _TAGS["BlockQuote"]

    def _cell(self, length: int) -> tuple[str, str]:
        row, column = divmod(self._cells, len(self._alignments))
        self._cells += 1
        tag, side = "td" if row else "th", self._alignments[column].lower().replace("none", "left")
        width = f";{_WORDY_CELL}" * (length > _WORDY)
        return f'<{tag} style="text-align:{side};{_CELL}{width}">', f"</{tag}>"

    def _link(self, destination: str) -> tuple[str, str]:
        href = None if self._links else links.target(destination, self._turn)
        if href is None:
            return markup(t'<span title="{destination}">'), "</span>"
        return markup(t'<a href="{href}" target="_blank" rel="noopener noreferrer">'), "</a>"

    def _revealed(self, text: str) -> str:
        """What a mask stood for."""
        if text.startswith(("$", "\\")) and len(text) > 2:
            return math.delimited(text)
        if text.startswith(("http", "file")):
            return breakable(text).join(self._link(text))
        # A cell has no other way to break a line.
        return (
            "<br>" if text.startswith("<br") and "</tr>" in "".join(self._closing) else escape(text)
        )

    def _code_block(self, start: Any, span: Any) -> str:
        language, text = code_block(start, self._events)
        self._code.append((span["start"], span["end"], fenced(text, language)))
        if language == "math":
            return math.formula(text, display=True)
        if span["start"] > _STYLED_UP_TO:
            return styles.bare_pre(text)
        coloured = span["start"] <= _HIGHLIGHTED_UP_TO and len(self._code) <= _HIGHLIGHTED_BLOCKS
        return code.code_block(text, language if coloured else "")
