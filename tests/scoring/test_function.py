"""Check functions run side by side, and one that overruns is stopped."""

import contextlib
import functools
import io
import sys
import threading
import time

import pytest

from tests.support.helpers import eventually

pytestmark = pytest.mark.usefixtures("fake")


def test_eight_workers_run_eight_checks_at_once(client):
    everyone = threading.Barrier(8, timeout=30)
    result = client.batch(["say('a')"] * 8, "fake", workers=8, check=lambda _: everyone.wait() < 8)
    assert result.metrics.passed.tolist() == [True] * 8


def prints(code):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        time.sleep(0.1)
        exec(code)
    return printed.getvalue()


def swaps_the_stream(reply):
    before, sys.stdout = sys.stdout, io.StringIO()
    time.sleep(0.1)
    exec(reply.text)
    printed, sys.stdout = sys.stdout.getvalue(), before
    return printed == "4\n"


class Grader:
    def __call__(self, reply):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            time.sleep(0.1)
            exec(reply.text)
        return printed.getvalue() == "4\n"


@pytest.mark.parametrize(
    "check",
    [
        lambda reply: prints(reply.text) == "4\n",
        lambda reply: all(prints(line) == "4\n" for line in reply.text.splitlines()),
        functools.partial(swaps_the_stream),
        Grader(),
        Grader().__call__,
    ],
)
def test_checks_that_capture_output_take_turns(client, check):
    stdout = sys.stdout
    result = client.batch(["say('print(4)')"] * 4, "fake", workers=4, check=check)
    assert result.metrics.passed.tolist() == [True] * 4
    assert sys.stdout is stdout


def test_a_check_that_runs_alone_may_ask_a_judge_with_such_a_check(client):
    def check(reply):
        with contextlib.chdir("."):
            return client.ask("fake", f"say({reply.text!r})", check=Grader()).passed

    assert client.ask("fake", "say('print(4)')", check=check, check_timeout=20).passed


def test_a_check_may_name_a_variable_that_is_not_set_yet(client):
    reply = client.ask("fake", "say('a')", check=lambda answer: answer.text == "a" or reply)
    assert reply.passed


def test_an_overdue_check_may_clean_up(client):
    cleaned = []

    def check(_):
        try:
            while True:
                pass
        finally:
            time.sleep(0.2)
            cleaned.append(True)

    assert client.ask("fake", "say('a')", check=check, check_timeout=0.1).passed is None
    eventually(lambda: cleaned)


@pytest.mark.parametrize("swallowed", [0, 3])
def test_one_that_passes_its_limit_stops_spinning(client, swallowed, monkeypatch):
    monkeypatch.setattr("acp_magic.scoring.function._RAISE_EVERY_S", 0.05)
    threads = []

    def spin():
        while True:
            pass

    def stubborn(_):
        threads.append(threading.current_thread())
        for _ in range(swallowed):
            try:
                spin()
            except BaseException:
                continue
        spin()

    reply = client.ask("fake", "say('a')", check=stubborn, check_timeout=0.2)
    assert (reply.passed, reply.turn.check.problem) == (None, "It was still running after 0.2 s.")
    eventually(lambda: not threads[0].is_alive())


def test_one_that_is_stuck_in_c_is_abandoned_and_ends_when_it_returns(client):
    gate, threads = threading.Lock(), []
    gate.acquire()

    def stuck(_):
        threads.append(threading.current_thread())
        gate.acquire()
        while True:
            pass

    assert client.ask("fake", "say('a')", check=stuck, check_timeout=0.2).passed is None
    assert threads[0].is_alive()
    gate.release()
    eventually(lambda: not threads[0].is_alive())


def test_cancelling_the_turn_stops_its_check(session):
    threads = []

    def spin(_):
        threads.append(threading.current_thread())
        session.cancel()
        while True:
            pass

    reply = session.ask("say('a')", check=spin)
    assert (reply.status, reply.turn.check.problem) == ("ok", "The check was stopped.")
    eventually(lambda: not threads[0].is_alive())


@pytest.mark.parametrize("limit", [float("inf"), 1e18])
@pytest.mark.parametrize("check", [lambda _: time.sleep(0.1) or True, "sleep 0.1"])
def test_a_limit_may_be_endless(client, check, limit):
    limits = dict.fromkeys(("check_timeout", "timeout", "stall_timeout"), limit)
    for replayed in (False, True):
        with client.recording("answers.jsonl"):
            reply = client.ask("fake", "say('a')", check=check, **limits)
        assert (reply.passed, reply.replayed) == (True, replayed)
