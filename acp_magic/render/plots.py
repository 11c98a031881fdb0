"""Charts of a comparison and of a batch. Import this module on first use: it needs matplotlib."""

import io
import textwrap
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from acp_magic.core import events as ev
from acp_magic.core.errors import AcpError
from acp_magic.core.text import one_line
from acp_magic.core.turn import Turn
from acp_magic.render.statistics import OUTCOMES
from acp_magic.render.styles import AMBER, BLUE, GREEN, GREY, RED

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.patches import Patch
    from matplotlib.text import Text
    from matplotlib.ticker import MaxNLocator, PercentFormatter
except ModuleNotFoundError:
    raise AcpError('Plots need matplotlib. Run: %pip install "acp-magic[plot]"') from None

_PURPLE, _PALE = "#9a6fd8", f"{GREY}66"
#: A kernel cannot know the page's theme. So the paper is clear, and this grey reads on any.
_INK = "#777e87"
_PHASES = {
    "start-up": _PALE,
    "thinking": _PURPLE,
    "tools": BLUE,
    "waiting": AMBER,
    "writing": GREEN,
}
_OUTCOMES = dict(zip(OUTCOMES, (GREEN, RED, AMBER, _INK, _PURPLE, _PALE), strict=True))
_BAR = 0.56


class Chart(Figure):
    """A figure that displays itself. It bypasses pyplot, which would show it twice."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=200)
        return image.getvalue(), {"width": round(self.get_figwidth() * 100)}


class Span(NamedTuple):
    phase: str
    start: float
    end: float


def phases(turn: Turn) -> list[Span]:
    """What a turn was doing, from its start to its end. Silence counts as thinking."""
    never_started = turn.status != "ok" and not turn.tools and turn.first_token_s is None
    starting = never_started or turn.startup_s is not None
    writing, forms, asked = False, 0, set[str]()
    so_far = Turn(turn.agent, turn.agent_name, "", turn.cwd)
    spans: list[Span] = []
    now = 0.0
    for event in turn.events:
        by_precedence = {
            "start-up": starting,
            "waiting": forms or asked,
            "tools": so_far.running_tools,
            "writing": writing,
        }
        phase = next((name for name, holds in by_precedence.items() if holds), "thinking")
        if event.at > now:
            start = spans.pop().start if spans and spans[-1].phase == phase else now
            spans.append(Span(phase, start, now := event.at))
        match event:
            case ev.Ended():
                break
            case ev.Ready():
                starting = False
            case ev.Text() | ev.Thought():
                writing, forms = isinstance(event, ev.Text), 0
            case ev.PermissionRequest(only_if_denied=False):
                asked.add(event.tool_id)
            case ev.FormRequest():
                forms += 1
            case ev.Notice():
                forms = max(0, forms - 1)
            case ev.Decision() | ev.ToolUpdate():
                so_far.add(event)
                writing = False
                # A request that the agent withdraws gets no decision; its call just ends.
                asked &= so_far.running_tools
                if isinstance(event, ev.Decision):
                    asked.discard(event.tool_id)
    return spans


def timeline(turns: Mapping[str, Turn]) -> Figure:
    figure = _chart(len(turns))
    axes = figure.subplots()
    longest = 0.0
    for row, turn in enumerate(turns.values()):
        spans = phases(turn)
        for phase, colour in _PHASES.items():
            ranges = [(span.start, span.end - span.start) for span in spans if span.phase == phase]
            axes.broken_barh(ranges, (row - _BAR / 2, _BAR), facecolors=colour, label=phase)
        end = spans[-1].end if spans else 0.0
        waited = f" + {_seconds(turn.waiting_s)} waiting" * (turn.waiting_s >= 1)
        ending = "" if turn.status == "ok" else f", {turn.status or 'running'}"
        _note(axes, _seconds(max(end - turn.waiting_s, 0)) + waited + ending, end, row)
        longest = max(longest, end)
    axes.set_xlim(0, (longest or 1) * 1.35)
    _finish(axes, turns, "seconds since the prompt")
    _legend_and_ink(figure, _PHASES)
    return figure


def pass_rates(summary: pd.DataFrame) -> Figure:
    """Pass rates beside how the runs ended. With no check, it plots time instead of a rate."""
    figure = _chart(
        len(summary), textwrap.wrap(one_line(summary.attrs.get("verdict", ""), 300), 95)
    )
    left, right = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    if summary["pass_rate"].notna().any():
        _draw_rates(left, summary)
    else:
        _draw_times(left, summary)
    seen = {name: colour for name, colour in _OUTCOMES.items() if summary[name].any()}
    counts = summary[list(seen)].astype(int)
    starts = counts.cumsum(axis="columns") - counts
    for name, colour in seen.items():
        right.barh(range(len(counts)), counts[name], _BAR, left=starts[name], color=colour)
    right.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    _finish(right, summary.index, "runs")
    _legend_and_ink(figure, seen)
    return figure


def _draw_rates(axes: Axes, summary: pd.DataFrame) -> None:
    for row, (rate, low, high) in enumerate(summary[["pass_rate", "ci_low", "ci_high"]].to_numpy()):
        if pd.isna(rate):
            _note(axes, "not checked", 0, row)
            continue
        axes.plot([low, high], [row, row], color=BLUE, alpha=0.35, lw=7, solid_capstyle="butt")
        axes.plot([rate], [row], "o", color=BLUE, markersize=9, clip_on=False)
        axes.annotate(
            f"{rate:.0%}", (rate, row), (0, 7), textcoords="offset points", ha="center", fontsize=9
        )
    axes.set_xlim(-0.03, 1.03)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _finish(axes, summary.index, "pass rate, with its 95% interval")


def _draw_times(axes: Axes, summary: pd.DataFrame) -> None:
    for row, seconds in enumerate(summary["median_s"]):
        if pd.isna(seconds):
            _note(axes, "no answer", 0, row)
        else:
            axes.barh(row, seconds, _BAR, color=BLUE)
            _note(axes, _seconds(seconds), seconds, row)
    axes.set_xlim(0, (max(summary["median_s"].dropna(), default=0) or 1) * 1.2)
    _finish(axes, summary.index, "median seconds per answer")


def _seconds(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds < 1 else f"{seconds:.1f} s"


def _chart(rows: int, title: Iterable[str] = ()) -> Chart:
    lines, layout = list(title), ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.08)
    size = 8.5, 1.35 + 0.48 * rows + 0.25 * len(lines)
    figure = Chart(figsize=size, layout=layout, facecolor="none", edgecolor="none")
    if lines:
        figure.suptitle("\n".join(lines), x=0.01, ha="left", fontsize=11, parse_math=False)
    return figure


def _note(axes: Axes, text: str, x: float, row: int) -> None:
    axes.annotate(text, (x, row), (5, 0), textcoords="offset points", va="center", fontsize=9)


def _finish(axes: Axes, targets: Iterable[object], label: str) -> None:
    names = [one_line(str(target), 32) for target in targets]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylim(max(len(names), 1) - 0.5, -0.6)
    axes.set_xlabel(label)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(GREY)
    axes.tick_params(length=0, pad=6, labelcolor=_INK)
    axes.set_facecolor("none")
    axes.grid(axis="x", color=GREY, alpha=0.25)
    axes.set_axisbelow(True)


def _legend_and_ink(figure: Figure, colours: Mapping[str, str]) -> None:
    if handles := [Patch(color=colour, label=name) for name, colour in colours.items()]:
        figure.legend(
            handles=handles,
            loc="outside lower right",
            ncols=len(handles),
            frameon=False,
            handlelength=0.9,
            columnspacing=1.4,
        )
    for text in figure.findobj(Text):
        text.set_color(_INK)
