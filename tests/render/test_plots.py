import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from acp_magic.core import events as ev
from acp_magic.core.turn import Turn
from acp_magic.render.plots import pass_rates, phases, timeline
from acp_magic.render.statistics import summarise
from tests.render.test_statistics import metrics


def turn(*events):
    made = Turn("a", "A", "hello", "/")
    for event in events:
        made.add(event)
    return made


def busy_turn():
    return turn(
        ev.Ready(at=1),
        ev.Thought("hm", at=2),
        ev.Text("I will", at=3),
        ev.ToolUpdate("t", {"status": "pending"}, at=4),
        ev.PermissionRequest(1, "t", at=4),
        ev.Decision("t", True, "user", at=7),
        ev.ToolUpdate("t", {"status": "completed"}, at=9),
        ev.FormRequest(2, None, at=10),
        ev.Notice("Answered", at=12),
        ev.Text("Do", at=13),
        ev.Text("ne", at=14),
        ev.Ended("ok", at=15),
        ev.Text(" (late)", at=20),
    )


def test_a_turn_is_split_into_what_it_was_doing():
    assert phases(busy_turn()) == [
        ("start-up", 0, 1),
        ("thinking", 1, 3),
        ("writing", 3, 4),
        ("waiting", 4, 7),
        ("tools", 7, 9),
        ("thinking", 9, 10),
        ("waiting", 10, 12),
        ("thinking", 12, 13),
        ("writing", 13, 15),
    ]


def test_a_warm_turn_has_no_start_up_and_a_denied_call_takes_no_time():
    warm = turn(
        ev.ToolUpdate("t", {}, at=1),
        ev.PermissionRequest(1, "t", at=1),
        ev.Decision("t", False, "user", at=2),
        ev.Ended("ok", at=3),
    )
    assert phases(warm) == [("thinking", 0, 1), ("waiting", 1, 2), ("thinking", 2, 3)]


def test_the_timeline_has_a_labelled_bar_for_each_agent():
    figure = timeline({"a:$x^$": busy_turn(), "b": turn(ev.Ended("failed", at=2)), "c": turn()})
    (axes,) = figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["a:$x^$", "b", "c"]
    assert [text.get_text() for text in axes.texts][:2] == ["15.0 s", "2.0 s, failed"]
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("targets", "notes"),
    [
        ({"a": "+ - E", "b": "+ + +", "c": "C C C"}, ["100%", "33%", "0%"]),
        ({"a": "? ?", "b": "E E"}, ["10.0 s", "no answer"]),
    ],
)
def test_a_summary_is_drawn_with_its_verdict(targets, notes):
    summary = summarise(metrics(**targets))
    figure = pass_rates(summary)
    assert [text.get_text() for text in figure.axes[0].texts] == notes
    assert figure.get_suptitle().split() == summary.attrs["verdict"].split()
    assert figure._repr_png_()[0].startswith(b"\x89PNG")


def test_a_chart_shows_once_with_or_without_the_inline_backend(kernel, pytestconfig):
    kernel.run(f"import sys; sys.path.append({str(pytestconfig.rootpath)!r})")
    assert not kernel.run("from tests.render.test_plots import *").error
    for before in ("pass", "%matplotlib inline"):
        assert not kernel.run(before).error
        for chart in ("timeline({'a': busy_turn()})", "pass_rates(summarise(metrics(a='+ -')))"):
            assert ["image/png" in output for output in kernel.run(chart).outputs] == [True]
            assert not kernel.run(f"kept = {chart}").outputs


def test_without_matplotlib_the_error_says_what_to_install():
    code = "import sys; sys.modules['matplotlib'] = None; import acp_magic.render.plots"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'AcpError: Plots need matplotlib. Run: %pip install "acp-magic[plot]"' in failed.stderr


def test_a_chart_reads_on_a_dark_page_and_on_a_light_one():
    for chart in (timeline({"a": busy_turn()}), pass_rates(summarise(metrics(a="+ -")))):
        pixels = np.asarray(Image.open(io.BytesIO(chart._repr_png_()[0])))
        assert (pixels[..., 3] == 0).mean() > 0.5
        brightness = pixels[pixels[..., 3] == 255][:, :3].mean(axis=1)
        assert 60 < brightness.min() <= brightness.max() < 200
