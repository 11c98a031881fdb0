"""Pass rate against cost, as an image that needs no plotting library and suits any theme."""

from base64 import b64encode
from math import ceil, floor, log10
from typing import Any, NamedTuple

lazy from pandas import DataFrame

from acp_magic.core.text import one_line
from acp_magic.render import wording
from acp_magic.render.markup import Html, markup
from acp_magic.render.styles import AMBER, BLUE, GREEN, GREY, RED

_HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 250, 44, 390, 28, 206
_INK, _LINE_HEIGHT, _LETTER_WIDTH = "#777e87", 16, 9
_COLOURS = (BLUE, AMBER, GREEN, "#9a6fd8", RED, "#1fa6a6", "#d0619f")
_MOST_POINTS = 12


class Plot(NamedTuple):
    address: str
    description: str
    width: int

    @property
    def html(self) -> Html:
        """It scrolls in a narrow window, where shrinking would make it unreadable."""
        return markup(
            t'<div style="overflow-x:auto;margin:6px 0"><img class="acp-plot" src="{self.address}" '
            t'alt="{self.description}" width="{str(self.width)}" '
            t'style="display:block;max-width:none"></div>'
        )


def _text(x: float, y: float, words: str, anchor: str = "middle", colour: str = _INK) -> Html:
    place = t'x="{f"{x:.1f}"}" y="{f"{y:.1f}"}"'
    return markup(t"<text " + place + t' text-anchor="{anchor}" fill="{colour}">{words}</text>')


def _line(x: float, y: float, to_x: float, to_y: float, colour: str, width: int = 1) -> Html:
    path = f"M{x:.1f} {y:.1f}L{to_x:.1f} {to_y:.1f}"
    return markup(t'<path d="{path}" stroke="{colour}" stroke-width="{str(width)}" opacity=".35"/>')


def _height(rate: float) -> float:
    return _BOTTOM - rate * (_BOTTOM - _TOP)


def _ticks(largest: float) -> list[float]:
    unit = 10.0 ** floor(log10((largest or 1) / 4))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 5 >= (largest or 1) * 1.05)
    return [step * n for n in range(ceil((largest or 1) * 1.05 / step) + 1)]


def cost_plot(summary: DataFrame) -> Plot | None:
    """None if there is no pass rate. With no cost known, the points stand side by side."""
    rated = summary[summary["pass_rate"].notna()].head(_MOST_POINTS)
    if rated.empty:
        return None
    by_cost = bool(rated["cost_per_run_usd"].notna().any())
    ticks = _ticks(float(rated["cost_per_run_usd"].max())) if by_cost else []
    axis = "cost per run" if by_cost else "no cost is known"

    def across(amount: float) -> float:
        return _LEFT + amount / ticks[-1] * (_RIGHT - _LEFT)

    parts = [_text(0, 12, "pass rate, with its 95% interval", "start")]
    parts.append(_text((_LEFT + _RIGHT) / 2, _HEIGHT - 6, axis))
    for rate in (0, 0.25, 0.5, 0.75, 1):
        y = _height(rate)
        parts += [_line(_LEFT, y, _RIGHT, y, GREY), _text(_LEFT - 8, y + 4, f"{rate:.0%}", "end")]
    parts += (_text(across(tick), _BOTTOM + 18, f"${tick:,.6g}") for tick in ticks)
    said, width = [], 0
    for n, (target, figures) in enumerate(rated.to_dict("index").items()):
        colour, name = _COLOURS[n % len(_COLOURS)], one_line(str(target), 24)
        amount, is_estimate = figures["cost_per_run_usd"], bool(figures["cost_is_estimate"])
        remark = " (not known)" if by_cost and amount is None else " (est.)" * is_estimate
        y = _TOP + 4 + n * _LINE_HEIGHT
        parts.append(_text(_RIGHT + 28, y, name + remark, "start"))
        width = max(width, _RIGHT + 40 + len(name + remark) * _LETTER_WIDTH)
        if amount is not None or not by_cost:
            x = across(amount) if by_cost else _LEFT + (n + 0.5) / len(rated) * (_RIGHT - _LEFT)
            parts.append(_dot(_RIGHT + 18, y - 4, colour, hollow=is_estimate))
            parts += _point(x, figures, colour, hollow=is_estimate)
            price = f" at {wording.dollars(amount)}" if by_cost else ""
            said.append(f"{name} {figures['pass_rate']:.0%}{price}{remark}")
    size = f"0 0 {width} {_HEIGHT}"
    image = markup(
        t'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" font-size="12" '
        t'font-family="system-ui, sans-serif">{parts}</svg>'
    )
    address = f"data:image/svg+xml;base64,{b64encode(image.encode()).decode()}"
    return Plot(address, f"Pass rate against cost: {'; '.join(said)}", width)


def _dot(x: float, y: float, colour: str, *, hollow: bool) -> Html:
    return markup(
        t'<circle cx="{f"{x:.1f}"}" cy="{f"{y:.1f}"}" r="4.5" stroke="{colour}" stroke-width="2" '
        t'fill="{"none" if hollow else colour}"/>'
    )


def _point(x: float, figures: dict[Any, Any], colour: str, *, hollow: bool) -> list[Html]:
    low, rate, high = (_height(figures[name]) for name in ("ci_low", "pass_rate", "ci_high"))
    return [_line(x, low, x, high, colour, 4), _dot(x, rate, colour, hollow=hollow)]
