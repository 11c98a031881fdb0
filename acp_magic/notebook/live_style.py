"""The style sheet and the script of the live cards. A saved card has neither."""

from pathlib import Path

from acp_magic.render import styles
from acp_magic.render.markup import Html, markup

_PAPER = "var(--jp-layout-color0, Canvas)"
_CSS = f"""
.acp-unseen {{ display:none !important }}
.acp-cards {{ margin-right:20px }}
/* Stop and a question stick to the edges of the notebook only if nothing between them scrolls. */
.acp-cards, .acp-row, .acp-live, .acp-root:has(.acp-cards),
:is(.jp-OutputArea, .jp-OutputArea-child, .jp-OutputArea-output):has(.acp-cards)
  {{ overflow:visible !important; min-width:0 }}
.acp-cards > .acp-row {{ {styles.columns(1)} }}
.acp-cards > .acp-row:has(> :nth-child(5)) {{ {styles.columns(5)} }}
.acp-row > .acp-live {{ {styles.FRAME}; min-width:0 }}
.acp-cards .widget-html, .acp-cards .widget-htmlmath {{ margin:0; min-width:0; width:auto }}
.acp-cards :is(.widget-html-content, .widget-htmlmath-content) {{ min-width:0; flex:1 }}
.acp-live > * {{ flex:none }}
/* In reverse, a box that scrolls stays at its end as that grows. */
.acp-live > .acp-short {{ {styles.SHORT}; flex-direction:column-reverse }}
.acp-short > * {{ flex:none }}
.acp-live > .acp-top {{ flex-direction:row; position:sticky; top:0; z-index:2; overflow:visible;
  background:{_PAPER}; padding-top:6px; margin-top:-6px }}
.acp-top > :first-child {{ flex:1 }}
.acp-live > .acp-bottom {{ position:sticky; bottom:0; z-index:1; background:{_PAPER} }}
.acp-live .jupyter-button {{ width:auto; height:28px; line-height:26px; padding:0 14px;
  margin:8px 8px 0 0; border:1px solid {styles.LINE}; border-radius:6px; box-shadow:none }}
.acp-live .acp-top .jupyter-button {{ height:22px; line-height:20px; padding:0 10px; flex:none;
  margin:0 0 0 12px; background:transparent }}
.acp-live .acp-question {{ border:1px solid {styles.AMBER}; border-radius:8px; padding:10px 14px;
  margin:2px 0 6px; background:rgba(201,138,11,.06) }}
.acp-question > :first-child {{ max-height:45vh; overflow:auto }}
.acp-question > .acp-choices {{ flex-flow:row wrap }}
.acp-live .acp-working {{ animation:acp-pulse 1s ease-in-out infinite }}
@keyframes acp-pulse {{ 50% {{ opacity:.3 }} }}
"""
_SCRIPT = Path(__file__).with_name("live.js").read_text()
HEAD = markup(t'<style onload="{_SCRIPT}">{Html(_CSS)}</style>')


def themed(content: str) -> str:
    """Make widget HTML look as the static output will."""
    return content and (
        f'<div class="jp-RenderedHTMLCommon {styles.NO_MATH}" '
        f'style="{styles.PROSE};padding:0">{content}</div>'
    )
