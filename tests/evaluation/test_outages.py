"""An agent that could not be reached neither loses nor makes its rival win."""

import time

import pytest

import acp_magic as acp
from acp_magic.sessions import outages
from tests.support.helpers import SCRIPTED

pytestmark = pytest.mark.usefixtures("fake")


@pytest.fixture(autouse=True)
def short_delays(monkeypatch):
    monkeypatch.setattr(outages, "FIRST_DELAY_S", 0.01)


def fails_at_first(tally, times, error="429 Too Many Requests"):
    return f"""
with open({str(tally)!r}, "a") as file: file.write("x")
if os.path.getsize({str(tally)!r}) <= {times}:
    open("half-done", "w"); fail({error!r})
else:
    open("done", "w"); say("fine")
"""


def test_a_rate_limit_is_retried_on_a_fresh_copy_after_a_growing_pause(
    client, tmp_path, monkeypatch
):
    monkeypatch.setattr(outages, "FIRST_DELAY_S", 0.5)
    began = time.monotonic()
    result = client.batch(
        [fails_at_first(tmp_path / "tally", 2)], "fake", isolate=True, add_dir=tmp_path
    )
    assert time.monotonic() - began >= 1.5
    assert result.metrics[["status", "retried", "unavailable"]].values.tolist() == [
        ["ok", 2, False]
    ]
    assert result.replies[0].changes.files == ["done"]


@pytest.mark.parametrize(
    ("error", "retries", "attempts", "unavailable"),
    [
        ("API Error: 529 Overloaded", 1, 2, True),
        ("429 Too Many Requests", 0, 1, True),
        ("429: You exceeded your current quota", 2, 1, True),
        ("The prompt is too long: 500 tokens over", 2, 1, False),
    ],
)
def test_only_what_may_pass_is_retried(client, tmp_path, error, retries, attempts, unavailable):
    prompt = fails_at_first(tmp_path / "tally", 9, error)
    table = client.batch([prompt], "fake", retries=retries).metrics
    assert table[["status", "unavailable"]].values.tolist() == [["failed", unavailable]]
    assert len((tmp_path / "tally").read_text()) == attempts


@pytest.mark.parametrize(
    ("error", "attempts"), [("Authentication required", 1), ("Rate limit reached", 9)]
)
def test_an_agent_that_stays_away_is_given_up_and_gives_no_lead(client, tmp_path, error, attempts):
    client.register_agent(acp.Agent("away", SCRIPTED, env={"AWAY": "1"}))
    prompt = f"""
if os.environ.get("AWAY"):
    with open({str(tmp_path / "tally")!r}, "a") as file: file.write("x")
    fail({error!r})
else:
    say("fine")
"""
    result = client.batch([prompt] * 12, "fake,away", workers=1, check=lambda _: True)
    summary = result.summary()
    assert len((tmp_path / "tally").read_text()) == attempts
    assert summary[["runs", "clear_lead"]].values.tolist() == [[12, False]] * 2
    assert "12 runs never happened, as away was unavailable" in summary.attrs["verdict"]


def test_an_agent_that_is_not_installed_gives_no_lead(client):
    client.register_agent(acp.Agent("absent", ["no-such-program"]))
    summary = client.batch(["say('a')"] * 12, "fake,absent", check=lambda _: True).summary()
    assert not summary.clear_lead.any()
    assert "12 runs never happened" in summary.attrs["verdict"]
