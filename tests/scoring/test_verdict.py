"""What a check function's return value or exception means for an answer."""

import functools
import json
import re

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("fake")


def plain_asserts(reply):
    if not reply.text:
        return
    for digit in reply.text:
        assert digit == "4"


def searches(reply):
    return re.search("4", reply.text)


def returns_only_sometimes(reply):
    assert reply.text
    if reply.text == "4":
        return True
    return None


def returns_either(reply):
    assert reply.text
    return reply.text == "4" or None


def asserts_by_library(reply):
    pd.testing.assert_index_equal(pd.Index([reply.text]), pd.Index(["4"]))


def forgets_to_return(reply):
    reply.text.startswith("4")


class Asserting:
    def __call__(self, reply):
        plain_asserts(reply)


@pytest.mark.parametrize(
    "check",
    [
        plain_asserts,
        searches,
        returns_only_sometimes,
        returns_either,
        asserts_by_library,
        Asserting(),
        Asserting().__call__,
        functools.partial(plain_asserts),
        functools.partial(searches),
        lambda reply: re.search("4", reply.text),
        lambda reply: json.loads(reply.text) == 4,
        lambda reply: eval(reply.text) == 4,
    ],
)
def test_a_right_answer_passes_and_a_wrong_one_fails(session, check):
    verdicts = [session.ask(f"say({text!r})", check=check).passed for text in ("4", "five")]
    assert verdicts == [True, False]


def asserts_elsewhere(reply):
    pd.to_numeric(reply.text)


@pytest.mark.parametrize(
    "check",
    [
        asserts_elsewhere,
        lambda r: pd.testing.assert_index_equal(pd.Index([r.text]), pd.Index(["4"])),
    ],
)
def test_a_library_may_do_the_asserting(session, check):
    verdicts = [session.ask(f"say({text!r})", check=check).passed for text in ("4", "five")]
    assert verdicts == [True, False]


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        (lambda _: misspelled, "NameError"),  # noqa: F821
        (lambda _: __import__("not_installed"), "ModuleNotFoundError"),
        (lambda: True, "takes 0 positional"),
        (lambda reply, expected: reply == expected, "'expected'"),
        (forgets_to_return, "no `return` and no `assert`"),
    ],
)
def test_a_broken_check_says_so(session, check, cause):
    reply = session.ask("say('4')", check=check)
    assert reply.passed is None
    assert "The check itself is broken" in reply.outcome["error"]
    assert cause in reply.outcome["error"]


def test_answers_that_make_the_check_raise_count_as_wrong(client):
    prompts = [f"say({text!r})" for text in ("4", "four", "IV", "It is 4", "4.")]
    summary = client.batch(prompts, "fake", check=lambda reply: int(reply.text) == 4).summary()
    assert summary.loc["fake", ["pass_rate", "wrong"]].tolist() == [0.2, 4]
    assert "The check raised ValueError on 4 answers." in summary.attrs["verdict"]


@pytest.mark.parametrize("check", ["true", lambda _: True])
def test_a_refusal_does_not_pass(client, check):
    for replayed in (False, True):
        with client.recording("../answers.jsonl"):
            reply = client.ask("fake", "say('No.'); end('refusal')", check=check)
        assert (reply.status, reply.passed, reply.replayed) == ("refused", False, replayed)
