"""The frame of an exported page: all that a notebook would otherwise supply."""

from pygments.formatters.html import HtmlFormatter

from acp_magic.core.version import VERSION
from acp_magic.render.export_math import typeset
from acp_magic.render.markup import Html, markup
from acp_magic.render.styles import BLUE, FAINT, GREY, LINE, WASH

_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'"
)
_CSS = f"""
:root {{ color-scheme: light dark; --paper: #fff; --ink: #1f2328; --link: #0969da }}
@media (prefers-color-scheme: dark) {{
  :root {{ --paper: #14171c; --ink: #e2e6eb; --link: #6cb6ff }} }}
body {{ background: var(--paper); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
  max-width: 52rem; margin: 0 auto; padding: 1.5rem 1.25rem }}
body.wide {{ max-width: 80rem }}
h1 {{ font-size: 1.7em; margin: 0 0 .3em }}
h2 {{ font-size: 1.2em; margin: 1.8em 0 .6em; overflow-wrap: anywhere }}
a {{ color: var(--link) }}
code {{ font: .9em ui-monospace, Menlo, Consolas, monospace }}
:not(pre, summary, div) > code {{ background: {WASH}; border-radius: 4px; padding: .1em .3em }}
math {{ font-size: 1.15em }}
math[display=block] {{ margin: .6em 0 }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
/* A phone has no scroll bar, so a shadow says that a table goes on. Paper covers it at the end. */
div:has(> table) {{ background: linear-gradient(var(--paper) 0 0) right / 16px 100% no-repeat local,
  linear-gradient(to left, {GREY}99, transparent) right / 14px 100% no-repeat }}
th, td {{ border-bottom: 1px solid {LINE} }}
footer {{ {FAINT}; margin-top: 2.5em }}
.note {{ margin: .2em 0; overflow-wrap: break-word }}
.faint {{ {FAINT} }}
.prompt {{ background: {WASH}; border-left: 3px solid {BLUE}; border-radius: 0 8px 8px 0;
  margin: 0 0 12px; padding: 10px 16px; white-space: pre-wrap; overflow-wrap: anywhere;
  max-height: 24em; overflow-y: auto }}
.attached {{ margin: 0 0 12px }}
.attached summary {{ cursor: pointer; overflow-wrap: anywhere }}
.attached pre {{ background: {WASH}; padding: 8px 12px; max-height: 24em; overflow: auto }}
.attached img {{ max-width: 100%; background: #fff }}
dl {{ display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: 2px 1em }}
dt {{ opacity: .65; overflow-wrap: break-word }}
dd {{ margin: 0; white-space: pre-wrap; max-height: 12em; overflow: auto }}
.matrix {{ width: 100% }}
.matrix th, .matrix td {{ padding: .3em .8em; text-align: left }}
.matrix thead th {{ position: sticky; top: 0; z-index: 1; background: var(--paper) }}
.matrix tbody th {{ font-weight: normal; width: 45%; max-width: 0;
  white-space: nowrap; overflow: hidden; text-overflow: ellipsis }}
.matrix tbody tr:hover {{ background: {WASH} }}
.matrix a, h2 a {{ text-decoration: none }}
h2 a {{ float: right; font-size: .75em; font-weight: normal }}
.verdict {{ font-size: 1.15em; font-weight: 600; margin: .4em 0; overflow-wrap: break-word }}
.runs {{ display: grid; grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr));
  gap: 12px }}
.runs h3 {{ font-size: 1em; margin: 0 0 .2em }}
.run {{ margin: 0 0 4px }}
.run > summary {{ cursor: pointer; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }}
.run > div {{ margin: 6px 0 10px; scroll-margin-top: 35vh }}
.run > div:target > .acp-card {{ outline: 2px solid {BLUE} }}
@media (max-width: 40rem) {{
  body {{ padding: 1rem .6rem }}
  .acp-card {{ padding: 8px 10px !important }}
  .acp-card :is(ul, ol) {{ padding-left: 1.4em }}
  .grid {{ overflow-x: auto }}
  .matrix tbody th {{ min-width: 7em }} }}
@media print {{ .prompt, pre, dd, .acp-card > div {{ max-height: none !important }} }}
"""


def _code_colours(scheme: str, style: str) -> str:
    formatter = HtmlFormatter(style=style)
    rules = formatter.get_token_style_defs(".highlight")  # type: ignore[no-untyped-call]
    return f"@media (prefers-color-scheme: {scheme}) {{ {' '.join(rules)} }}"


def page(title: str, body: Html, *, wide: bool) -> str:
    css = _CSS + _code_colours("light", "default") + _code_colours("dark", "github-dark")
    return markup(
        t"<!doctype html><!-- Exported by acp-magic -->\n"
        t'<html lang="en"><head><meta charset="utf-8">\n'
        t'<meta http-equiv="Content-Security-Policy" content="{Html(_POLICY)}">\n'
        t'<meta http-equiv="x-dns-prefetch-control" content="off">\n'
        t'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        t"<title>{title}</title>\n<style>{Html(css)}</style></head>\n"
        t'<body class="{"wide" * wide}"><h1>{title}</h1>\n{Html(typeset(body))}'
        t"<footer>Exported by acp-magic {VERSION}</footer></body></html>\n"
    )
