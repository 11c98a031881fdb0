"""What follows `%%acp`: an agent, perhaps with a model, perhaps with others to fall back on."""

from collections.abc import Callable
from typing import Any, NamedTuple

from acp_magic.agents import registry
from acp_magic.core.errors import BadInput
from acp_magic.core.options import checked
from acp_magic.recordings.recording import Recording


class Target(NamedTuple):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent}:{self.model}" if self.model else self.agent


def names_several(text: str) -> bool:
    return "," in text or text.strip().lower() == "all"


def as_recorded(question: str, find_out: Callable[[], Any], **given: object) -> Any:
    """Who is installed differs from machine to machine, so a recording keeps the answer."""
    return Recording.fact({"target": question, **given}, find_out)


def _single(text: str) -> Target:
    name, colon, model = text.strip().partition(":")
    # A recording may hold the answers of an agent that this kernel has never heard of.
    agent = (registry.definition_or_stand_in if Recording.current else registry.definition)(name)
    return Target(agent.id, checked("model", model, f"The model after {name}:") if colon else None)


def parse_target(text: object) -> Target:
    """Of `a|b`, the first that is installed."""
    if not isinstance(text, str):
        raise BadInput(f"Name the agent with a string such as 'claude', not {text!r}.")
    if names_several(text):
        raise BadInput(f"{text} names several agents. To ask them all, use acp.compare().")
    choices = [_single(part) for part in text.split("|")]
    if len(choices) == 1:
        return choices[0]
    ids = [choice.agent for choice in choices]
    found = as_recorded("|".join(ids), lambda: registry.first_installed(ids).id)
    if found not in ids:
        raise BadInput(f"The recording answers {text} with {found!r}. Delete that line of it.")
    return choices[ids.index(found)]
