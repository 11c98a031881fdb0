"""Diffs as HTML, whether of a tool call, a private copy or a block in an answer."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby

from acp_magic.core.events import Diff
from acp_magic.core.text import revealed
from acp_magic.render import styles, wording
from acp_magic.render.markup import Html, markup

_OPEN_LINES = 40
_MAX_LINES = 2000
_MAX_PATCH = 200_000
_MAX_FILES = 50
_STYLES = {
    "+": f"background-color:{styles.ADDED}",
    "-": f"background-color:{styles.REMOVED}",
    "@": "opacity:.55",
}


def coloured(lines: Iterable[str]) -> Html:
    """Themes have no colours for Pygments' classes of added and removed lines."""
    parts = []
    for style, alike in groupby(lines, lambda line: _STYLES.get(line[:1])):
        text = escape("\n".join(alike), quote=False) + "\n"
        parts.append(f'<span style="display:block;{style}">{text}</span>' if style else text)
    # As wide as the longest line, so that the shading goes on when it is scrolled.
    return Html(f'<span style="display:inline-block;min-width:100%">{"".join(parts)}</span>')


def _diff(diff: Diff, cwd: str, *, whole: bool) -> Html:
    lines = diff.patch.split("\n") if whole else diff.patch[:_MAX_PATCH].split("\n")[:_MAX_LINES]
    rest = diff.patch[sum(map(len, lines)) + len(lines) :]
    more = rest and f"\n… {rest.count('\n') + 1:,} more lines"
    path = revealed(wording.local_path(diff.path, cwd))
    shown = coloured(revealed(line.removesuffix("\r")) for line in lines)
    return styles.pre(
        markup(t"<strong>{path}</strong>\n{shown}{more}"), styles.SCROLLING, wrapped=whole
    )


def diffs(changes: Sequence[Diff], cwd: str, *, whole: bool = False) -> Html:
    shown = changes if whole else changes[:_MAX_FILES]
    rest = len(changes) - len(shown)
    more = styles.pre(f"… {rest:,} more files") if rest else ""
    return markup(t"{[_diff(diff, cwd, whole=whole) for diff in shown]}{more}")


def is_small(changes: Sequence[Diff]) -> bool:
    return 0 < sum(diff.patch.count("\n") + 1 for diff in changes) <= _OPEN_LINES
