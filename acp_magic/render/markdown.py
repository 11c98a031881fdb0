"""An agent's Markdown as inert HTML: nothing in it runs, loads or restyles the page.

Styles are inline and free of CSS variables, as that is what survives in an untrusted notebook.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from acp_magic.core.fences import whole_programs
from acp_magic.core.text import printable
from acp_magic.render import styles
from acp_magic.render.code import code_block
from acp_magic.render.markup import Html, markup

#: In a longer answer, the browser lays out each section only when it is scrolled to.
_SECTION = 16_000
#: Coloured code is most of a page's elements, and JupyterLab freezes while it scans them all.
_HIGHLIGHTED_UP_TO = 60_000
_WEB_LINK = re.compile(r"(?i)(https?|mailto):")
_SCHEME = re.compile(r"[^/?#]*:")
_BRACKET_MATH = re.compile(r"\\\((.{1,2000}?)\\\)|(?<![^\n])\\\[(.{1,4000}?)\\\]", re.DOTALL)
# TeX that makes links, sets styles, loads code, or defines a macro that could.
_ACTIVE_TEX = re.compile(
    r"\\(href|url|style|class|cssId|data|html\w*|require|unicode|mmlToken|bbox|includegraphics"
    r"|[gex]?def|let|csname|(re)?new\w+|Declare\w+|Newextarrow|setOptions)(?![a-zA-Z])"
)
_TAG_STYLES = {
    "blockquote_open": f"margin:0 0 .7em;padding:0 1em;border-left:3px solid {styles.LINE}",
    "table_open": "margin:0 0 .9em;table-layout:auto;font-size:.95em",
}
_CELL = "max-width:none;padding:.3em 1em .3em .6em"
_HEADING_SIZES = {"h1": "1.35em", "h2": "1.2em", "h3": "1.08em"}


def _bracket_math(state: StateInline, silent: bool) -> bool:
    """Models write \\(x\\) and \\[x\\] as often as they use dollars."""
    match = _BRACKET_MATH.match(state.src, state.pos, state.posMax)
    if match and not silent:
        token = state.push("math_inline" if match[1] else "math_inline_double", "math", 0)
        token.content = match[1] or match[2]
    state.pos = match.end() if match else state.pos
    return bool(match)


def _render_code(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    token = tokens[index]
    language = "" if token.meta.get("plain") else "".join(token.info.split()[:1])
    return code_block(token.content, language)


def _render_math(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    token = tokens[index]
    tex = escape(token.content.strip(), quote=False)
    if _ACTIVE_TEX.search(tex):
        return f"<code>{tex}</code>"
    delimited = rf"\({tex}\)" if token.type == "math_inline" else rf"\[{tex}\]"
    return f'<span class="{styles.MATH}">{delimited}</span>'


def _render_image(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A link, because merely loading an image would tell its host what the URL holds."""
    source, label = str(tokens[index].attrGet("src")), tokens[index].content or "image"
    return markup(t'<a href="{source}" target="_blank" rel="noopener noreferrer">{label}</a>')


def _render_styled(self: RendererHTML, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    if token.type == "link_open":
        token.attrs.update(target="_blank", rel="noopener noreferrer")
    elif token.type == "heading_open":
        size = _HEADING_SIZES.get(token.tag, "1em")
        token.attrs["style"] = f"font-size:{size};font-weight:600;margin:.7em 0 .4em"
        token.attrs["class"] = "jp-toc-ignore"  # They are no sections of the notebook.
    elif token.type in ("th_open", "td_open"):
        token.attrs["style"] = f"{token.attrs.get('style', 'text-align:left')};{_CELL}"
    else:
        token.attrs["style"] = _TAG_STYLES[token.type]
    return self.renderToken(tokens, index, *rest)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB_LINK.match(url)) or not _SCHEME.match(url)


_parser = _Parser("js-default").use(whole_programs)
_parser.use(
    dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True
)
_parser.inline.ruler.before("escape", "bracket_math", _bracket_math)
for _names, _rule in (
    (("fence", "code_block"), _render_code),
    (("math_inline", "math_inline_double", "math_block"), _render_math),
    (("image",), _render_image),
    (("link_open", "heading_open", "th_open", "td_open", *_TAG_STYLES), _render_styled),
):
    for _name in _names:
        _parser.add_render_rule(_name, _rule)


def _rendered(tokens: list[Token]) -> str:
    return str(_parser.renderer.render(tokens, _parser.options, {}))


def _deferred(tokens: list[Token]) -> str:
    lines = sum(t.content.count("\n") + len(t.content) // 100 + (t.map is not None) for t in tokens)
    style = f"content-visibility:auto;contain-intrinsic-height:auto {lines}em"
    return f'<div style="{style}">{_rendered(tokens)}</div>'


class Document:
    """Markdown parsed once, for all the forms that it is wanted in."""

    def __init__(self, text: str) -> None:
        self.source = printable(text)
        self.tokens = _parser.parse(self.source)

    def html(self) -> Html:
        first, *later = self._sections() if len(self.source) > _SECTION else [self.tokens]
        return Html(_rendered(first) + "".join(map(_deferred, later)))

    def _sections(self) -> Iterator[list[Token]]:
        start = begun_at = position = 0
        for index, token in enumerate(self.tokens):
            if position - begun_at > _SECTION // 2 and token.level == 0 and token.nesting >= 0:
                yield self.tokens[start:index]
                start, begun_at = index, position
            if position > _HIGHLIGHTED_UP_TO and token.type == "fence":
                token.meta["plain"] = True
            position += len(token.content) + 1
        yield self.tokens[start:]


def outline(source: str) -> list[Token]:
    """The top-level blocks, without the cost of parsing what is inside their lines."""
    tokens: list[Token] = []
    _parser.block.parse(source, _parser, {}, tokens)
    return [token for token in tokens if token.level == 0 and token.map]
