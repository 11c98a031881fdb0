"""An agent's Markdown as inert HTML: nothing in it runs, loads or restyles the page.

Styles are inline and free of CSS variables, as that is what survives in an untrusted notebook.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin

from acp_magic.core.text import printable
from acp_magic.render import styles

#: Larger code blocks are shown plain: highlighting would take longer than reading on.
MAX_HIGHLIGHTED = 50_000
_WEB_LINK = re.compile(r"(?i)(https?|mailto):")
_SCHEME = re.compile(r"[^/?#]*:")
_BRACKET_MATH = re.compile(r"\\\((.{1,2000}?)\\\)|(?<![^\n])\\\[(.{1,4000}?)\\\]", re.DOTALL)
# TeX that makes links, sets styles, loads code, or defines a macro that could.
_ACTIVE_TEX = re.compile(
    r"\\(href|url|style|class|cssId|data|html\w*|require|unicode|mmlToken|bbox|includegraphics"
    r"|[gex]?def|let|csname|(re)?new\w+|Declare\w+|Newextarrow|setOptions)(?![a-zA-Z])"
)
_TAG_STYLES = {
    "paragraph_open": "margin:0 0 .7em",
    "bullet_list_open": "margin:0 0 .7em",
    "ordered_list_open": "margin:0 0 .7em",
    "blockquote_open": f"margin:0 0 .7em;padding:0 1em;border-left:3px solid {styles.LINE}",
    "table_open": "margin:0 0 .9em;table-layout:auto;font-size:.95em",
}
_CELL = "max-width:none;padding:.3em 1em .3em .6em"
_HEADING_SIZES = {"h1": "1.35em", "h2": "1.2em", "h3": "1.08em"}


@lru_cache(maxsize=64)
def _highlighter(language: str) -> Callable[[str], str] | None:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
    formatter = HtmlFormatter(nowrap=True)
    return lambda code: highlight(code, lexer, formatter)


def code_block(code: str, language: str = "") -> str:
    """Pygments' class names take their colours from the notebook's theme."""
    if language and len(code) <= MAX_HIGHLIGHTED and (highlight := _highlighter(language)):
        body = highlight(code)
    else:
        body = escape(code, quote=False)
    return styles.pre(body.removesuffix("\n"), "margin:0 0 .8em;border-radius:6px")


def _bracket_math(state: StateInline, silent: bool) -> bool:
    """Models write \\(x\\) and \\[x\\] as often as they use dollars."""
    match = _BRACKET_MATH.match(state.src, state.pos, state.posMax)
    if match and not silent:
        token = state.push("math_inline" if match[1] else "math_inline_double", "math", 0)
        token.content = match[1] or match[2]
    state.pos = match.end() if match else state.pos
    return bool(match)


def _render_code(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return code_block(tokens[index].content, "".join(tokens[index].info.split()[:1]))


def _render_math(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    token = tokens[index]
    tex = escape(token.content.strip(), quote=False)
    if _ACTIVE_TEX.search(tex):
        return f"<code>{tex}</code>"
    delimited = rf"\({tex}\)" if token.type == "math_inline" else rf"\[{tex}\]"
    return f'<span class="{styles.MATH}">{delimited}</span>'


def _render_image(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """A link, because merely loading an image would tell its host what the URL holds."""
    source = escape(str(tokens[index].attrGet("src")))
    label = escape(tokens[index].content or "image")
    return f'<a href="{source}" target="_blank" rel="noopener noreferrer">{label}</a>'


def _render_styled(self: RendererHTML, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    if token.type == "link_open":
        token.attrs.update(target="_blank", rel="noopener noreferrer")
    elif token.type == "heading_open":
        size = _HEADING_SIZES.get(token.tag, "1em")
        token.attrs["style"] = f"font-size:{size};font-weight:600;margin:.7em 0 .4em"
    elif token.type in ("th_open", "td_open"):
        token.attrs["style"] = f"{token.attrs.get('style', 'text-align:left')};{_CELL}"
    else:
        token.attrs["style"] = _TAG_STYLES[token.type]
    return self.renderToken(tokens, index, *rest)


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_WEB_LINK.match(url)) or not _SCHEME.match(url)


_parser = _Parser("js-default")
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


class Document:
    """Markdown parsed once, for all the forms that it is wanted in."""

    def __init__(self, text: str) -> None:
        self.source = printable(text)
        self.tokens = _parser.parse(self.source)

    def html(self) -> str:
        return str(_parser.renderer.render(self.tokens, _parser.options, {}))


def outline(source: str) -> list[Token]:
    """The top-level blocks, without the cost of parsing what is inside their lines."""
    tokens: list[Token] = []
    _parser.block.parse(source, _parser, {}, tokens)
    return [token for token in tokens if token.level == 0 and token.map]
